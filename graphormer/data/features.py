"""The features of ogb's ``smiles2graph``: RDKit's properties of atoms and bonds, as categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from graphormer.data import _rdkit_binary
from graphormer.data.graphs import Graphs

# A molecule's properties as RDKit's own integers: a row for each atom, and one for each bond.
Description = tuple[NDArray[np.int16], NDArray[np.int16]]


def _members(enum: type, names: str) -> list[int]:
    return [int(getattr(enum, name)) for name in names.split()]


# Each column's getter, and the values that get a category. All others share the next one.
_ATOM_COLUMNS: dict[Any, Sequence[int]] = {
    Chem.Atom.GetAtomicNum: range(1, 119),
    Chem.Atom.GetChiralTag: _members(
        Chem.ChiralType, "CHI_UNSPECIFIED CHI_TETRAHEDRAL_CW CHI_TETRAHEDRAL_CCW CHI_OTHER"
    ),
    Chem.Atom.GetTotalDegree: range(11),
    Chem.Atom.GetFormalCharge: range(-5, 6),
    Chem.Atom.GetTotalNumHs: range(9),
    Chem.Atom.GetNumRadicalElectrons: range(5),
    Chem.Atom.GetHybridization: _members(Chem.HybridizationType, "SP SP2 SP3 SP3D SP3D2"),
    Chem.Atom.GetIsAromatic: range(2),
    Chem.Atom.IsInRing: range(2),
}
_BOND_ENDS = (Chem.Bond.GetBeginAtomIdx, Chem.Bond.GetEndAtomIdx)
_BOND_COLUMNS: dict[Any, Sequence[int]] = {
    Chem.Bond.GetBondType: _members(Chem.BondType, "SINGLE DOUBLE TRIPLE AROMATIC"),
    Chem.Bond.GetStereo: _members(
        Chem.BondStereo, "STEREONONE STEREOZ STEREOE STEREOCIS STEREOTRANS"
    ),
    Chem.Bond.GetIsConjugated: range(2),
}


def describe(molecule: Chem.Mol) -> Description:
    binary = molecule.ToBinary(Chem.PropertyPickleOptions.NoProps)
    return _rdkit_binary.read(binary) or _ask_rdkit(molecule)


def ogb_graphs(molecules: Sequence[Description]) -> Graphs:
    each = [*molecules, _ask_rdkit(Chem.Mol())]  # so that there is something to join
    atoms, bonds = (np.concatenate(rows) for rows in zip(*each, strict=True))
    return Graphs.from_arrays(
        node_counts=[len(atoms) for atoms, _ in molecules],
        edge_counts=[len(bonds) for _, bonds in molecules],
        node_features=_categories(atoms, _ATOM_COLUMNS),
        edges=bonds[:, :2],
        edge_features=_categories(bonds[:, 2:], _BOND_COLUMNS),
    )


def _ask_rdkit(molecule: Chem.Mol) -> Description:
    def table(items: Sequence[Any], getters: Sequence[Any]) -> NDArray[np.int16]:
        return np.array([list(map(getter, items)) for getter in getters], np.int16).T

    # By number, because RDKit's iterators are written in Python and take as long again.
    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    return table(atoms, [*_ATOM_COLUMNS]), table(bonds, [*_BOND_ENDS, *_BOND_COLUMNS])


def _categories(values: NDArray[np.int16], columns: dict[Any, Sequence[int]]) -> NDArray[np.uint8]:
    found = np.empty(values.shape, np.uint8)
    for column, known in enumerate(columns.values()):
        category = np.full(2**16, len(known), np.uint8)  # negative values index from its end
        category[known] = range(len(known))
        found[:, column] = category[values[:, column]]
    return found
