"""Input at each stated limit is taken, and input past it is refused."""

import numpy as np
import pytest
from rdkit import Chem

from benchmarks.refusals import chain_as_sdf
from graphormer.data.molecules import featurise
from graphormer.data.tables.labelled import read_table

from .toy_table import train


def test_the_largest_molecule_fits_however_it_is_written(tmp_path):
    molecule = Chem.AddHs(Chem.MolFromSmiles("C" * 1024))
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    (tmp_path / "a.sdf").write_text(chain_as_sdf(1024))
    spellings = [
        molecule,
        Chem.MolToSmiles(molecule),
        *read_table(tmp_path / "a.sdf", "", []).smiles,
    ]
    graphs, rejected, _ = featurise(spellings, canonical=True)
    assert (np.diff(graphs.node_offsets).tolist(), rejected) == ([1024] * 3, {})


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("C" * 1025, "1,025 atoms, over the limit of 1,024"),
        ("*1**1" * 9000, "27,000 atoms, over the limit"),
        ("C" * 50_001, "50,001 characters, over the limit of 50,000"),
        ("(" * 2**20, "1,048,576 characters"),
    ],
    ids=range(4),
)
def test_a_smiles_past_a_limit_is_refused(smiles, reason):
    assert reason in featurise([smiles]).rejected[0]


@pytest.mark.parametrize("atoms", [1025, 100_000])
def test_a_huge_structure_spoils_only_its_own_row(tmp_path, atoms):
    (tmp_path / "a.sdf").write_text(chain_as_sdf(atoms) + chain_as_sdf(2))
    found = read_table(tmp_path / "a.sdf", "", []).smiles
    assert found == ["(a structure over the limit of 1,024 atoms)", "CC"]


def test_training_splits_a_batch_by_its_pairs(data, tmp_path):
    run = train(data, tmp_path, "--batch-size", 96, "--max-pairs", 1000, "--log-interval", 1)
    sizes, tokens = np.array([run.each_update("bsz"), run.each_update("wpb")])
    assert sizes.sum() == 96
    assert (tokens**2 / sizes <= 1000).all()  # the fewest pairs that so many tokens can make
