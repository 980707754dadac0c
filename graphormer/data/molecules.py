"""SMILES to graphs, with a reason for each SMILES that cannot be used."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rdkit import Chem, rdBase
from rdkit.Chem import rdqueries
from rdkit.Chem.Scaffolds import MurckoScaffold

from graphormer.data.descriptors import as_table, descriptors_of
from graphormer.data.features import describe, ogb_graphs
from graphormer.data.graphs import CANONICAL, FEATURISATION, MAX_NODES, Graphs
from graphormer.errors import InputError, quote

MAX_SMILES_LENGTH = 50_000  # room for the most atoms, with every hydrogen written and mapped


class Featurised(NamedTuple):
    graphs: Graphs  # of the molecules that were not rejected, in order
    rejected: dict[int, str]  # index of a SMILES, and why
    scaffolds: list[str]  # one for each graph, if asked for


def featurise(
    smiles: Sequence[str | Chem.Mol],
    *,
    canonical: bool = False,
    max_nodes: int = MAX_NODES,
    any_valence: bool = False,
    scaffolds: bool = False,
    descriptors: bool = False,
) -> Featurised:
    """Featurise molecules on one core, with atoms as written or in ``canonical`` order.

    ``any_valence`` accepts molecules that fail RDKit's valence check. The check has tightened since
    OGB's sets were made, and a benchmark score has to cover all their rows.
    """
    described, computed, found_scaffolds, rejected = [], [], [], {}
    with rdBase.BlockLogs():
        for index, text in enumerate(smiles):
            try:
                molecule = parse(text, max_nodes, any_valence, canonical)
            except InputError as error:
                rejected[index] = str(error)
                continue
            described.append(describe(molecule))
            if descriptors:
                computed.append(descriptors_of(molecule))
            if scaffolds:
                found_scaffolds.append(
                    MurckoScaffold.MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
                )
    graphs = replace(
        ogb_graphs(described),
        featurisation=CANONICAL if canonical else FEATURISATION,
        descriptors=as_table(computed) if descriptors else None,
    )
    return Featurised(graphs, rejected, found_scaffolds)


def is_molecule(smiles: str) -> bool:
    with rdBase.BlockLogs(), suppress(InputError):
        parse(smiles)
        return True
    return False


def _parser_options(*, sanitise: bool) -> Chem.SmilesParserParams:
    options = Chem.SmilesParserParams()
    options.sanitize = options.removeHs = sanitise
    options.parseName = False  # or "CC O" would pass for ethane
    return options


_SANITISED = _parser_options(sanitise=True)
_AS_WRITTEN = _parser_options(sanitise=False)
_HYDROGEN = rdqueries.AtomNumEqualsQueryAtom(1)
# RDKit keeps the hydrogen of [H]/N=C, which any drawing with explicit hydrogens has.
_EVEN_OF_IMINES = Chem.RemoveHsParameters()
_EVEN_OF_IMINES.removeDefiningBondStereo = True


def parse(
    smiles: str | Chem.Mol,
    max_nodes: int = MAX_NODES,
    any_valence: bool = False,
    canonical: bool = False,
) -> Chem.Mol:
    """A ``canonical`` molecule is read back from its canonical SMILES. That fixes the order of its
    atoms and of its bonds, and with them each chiral tag and each tie between shortest paths."""
    molecule = _parse(smiles, max_nodes, any_valence)
    return _parse(_canonical_smiles(molecule), max_nodes, any_valence) if canonical else molecule


def _canonical_smiles(molecule: Chem.Mol) -> str:
    smiles = Chem.MolToSmiles(molecule)
    if ":" not in smiles and "[H]" not in smiles:
        return smiles
    molecule = Chem.RemoveHs(molecule, _EVEN_OF_IMINES, sanitize=False)
    for atom in molecule.GetAtoms():  # atom maps would decide the order
        atom.SetAtomMapNum(0)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return Chem.MolToSmiles(molecule)


def _parse(smiles: str | Chem.Mol, max_nodes: int, any_valence: bool) -> Chem.Mol:
    if isinstance(smiles, Chem.Mol):
        _check_size("(an RDKit molecule)", atoms_to_count(smiles), max_nodes)
        smiles = Chem.MolToSmiles(smiles)  # with canonical=False, it can mirror an inositol
    if not isinstance(smiles, str):  # such as pandas' NaN for an empty cell
        raise InputError(f"a {type(smiles).__name__} is not a SMILES")
    if not (smiles := smiles.strip()):
        raise InputError("the SMILES is empty")
    if len(smiles) > MAX_SMILES_LENGTH:
        raise InputError(
            f"{quote(smiles)} has {len(smiles):,} characters, "
            f"over the limit of {MAX_SMILES_LENGTH:,}"
        )
    if not (smiles.isascii() and smiles.isprintable()):  # RDKit would stop reading there
        raise InputError(f"{quote(smiles)} has a character that SMILES does not use")
    if len(smiles) > max_nodes:  # count first: finding the rings of a huge molecule is slow
        _check_size(smiles, atoms_to_count(_parse_as_written(smiles)), max_nodes)
    molecule = Chem.MolFromSmiles(smiles, _SANITISED)
    if molecule is None:
        molecule = _sanitise(smiles, any_valence)
    _check_size(smiles, molecule.GetNumAtoms(), max_nodes)
    return molecule


def _parse_as_written(smiles: str) -> Chem.Mol:
    molecule = Chem.MolFromSmiles(smiles, _AS_WRITTEN)
    if molecule is None:
        raise InputError(f"{quote(smiles)} is not valid SMILES")
    return molecule


def _sanitise(smiles: str, any_valence: bool) -> Chem.Mol:
    """Take the parser's steps one by one, to skip the valence check or learn what failed."""
    molecule = _parse_as_written(smiles)
    steps = Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES if any_valence else Chem.SANITIZE_ALL
    try:
        molecule = Chem.RemoveHs(molecule, updateExplicitCount=True, sanitize=False)
        Chem.SanitizeMol(molecule, steps)
    except Chem.MolSanitizeException as error:
        raise InputError(f"{quote(smiles)} is not a valid molecule: {str(error).strip()}") from None
    except RuntimeError:  # such as for an atom with over 127 bonds
        raise InputError(f"{quote(smiles)} is not a molecule that RDKit can check") from None
    Chem.AssignStereochemistry(molecule, cleanIt=True)
    return molecule


def atoms_to_count(molecule: Chem.Mol) -> int:
    """All but the hydrogens that could be implicit, which are at most four to an atom."""
    atoms = molecule.GetNumAtoms()
    return max(atoms - len(molecule.GetAtomsMatchingQuery(_HYDROGEN)), atoms // 5)


def _check_size(smiles: str, atoms: int, max_nodes: int) -> None:
    if atoms > max_nodes:
        raise InputError(f"{quote(smiles)} has {atoms:,} atoms, over the limit of {max_nodes:,}")
