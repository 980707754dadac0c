"""One molecule, one answer, for a model that was trained from a file."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from rdkit import Chem

from graphormer import Predictor
from graphormer.data.descriptors import NAMES
from graphormer.data.tables.labelled import read_table
from graphormer.fingerprints.bits import fingerprints
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.forest import ForestSettings
from graphormer.prediction.chunk import read_chunk

from .helpers import as_dicts, randomised, same_graph, tiny_model

# Each has two free ends. Even rings make shortest paths tie, and a chiral tag follows bond order.
PIECES = [
    *("C", "N", "O", "C(=O)", "C(C#N)", "C([N+](=O)[O-])", "S(=O)(=O)", "C([2H])", "[NH2+]"),
    *("[C@H](F)", "[C@@H](O)", "[C@](F)(Cl)", "C/C=C/C", "C/C=C\\C", "[S@](=O)"),
    *("c1ccc(cc1)", "c1cnc(o1)", "c1c[nH]c(c1)", "c1ccc2cc(ncc2c1)", "C1=CC(C1)", "C1CCC(=CC1)"),
    *("[C@H]1CC[C@@H](CC1)", "C12CCC(CC1)(C=C2)", "C(=N)"),
]
MOLECULES = st.builds(
    lambda pieces, salt: Chem.MolFromSmiles(f"C{''.join(pieces)}Br{salt}"),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=6),
    st.sampled_from(["", ".[Cl-]", ".O"]),
)


def predictor(featurisation, *preset, **changes):
    return Predictor((randomised(tiny_model(*preset, featurisation=featurisation, **changes)),))


@pytest.fixture(scope="module")
def model():
    return predictor("canonical")


def spellings(molecule, random, folder):
    def shuffled(molecule):
        count = molecule.GetNumAtoms()
        return Chem.RenumberAtoms(molecule, random.sample(range(count), count))

    mapped = shuffled(molecule)
    for atom in mapped.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    with Chem.SDWriter(str(folder / "a.sdf")) as writer:
        writer.write(shuffled(molecule))
        writer.write(shuffled(Chem.AddHs(molecule)))
    return [
        Chem.MolToSmiles(shuffled(molecule), canonical=False),
        Chem.MolToSmiles(shuffled(molecule), canonical=False, kekuleSmiles=True),
        Chem.MolToSmiles(shuffled(molecule), canonical=False, allHsExplicit=True),
        Chem.MolToSmiles(shuffled(Chem.AddHs(molecule)), canonical=False),
        Chem.MolToSmiles(mapped),
        *read_table(folder / "a.sdf", "", []).smiles,
        shuffled(molecule),
        Chem.AddHs(molecule),
    ]


@pytest.fixture(scope="module")
def plus_model():
    return predictor("canonical", "graphormer_plus_slim", descriptors=len(NAMES))


@given(molecule=MOLECULES, random=st.randoms(use_true_random=False))
def test_any_spelling_gives_exactly_the_same_inputs(tmp_path_factory, molecule, random):
    assume(molecule is not None)
    spelt = [molecule, *spellings(molecule, random, tmp_path_factory.getbasetemp())]
    graphs, rejected, bits = read_chunk(
        spelt, canonical=True, descriptors=True, with_fingerprints=True
    )
    first, *rest = as_dicts(graphs)
    assert not rejected
    assert all(same_graph(first, other) for other in rest)
    np.testing.assert_array_equal(graphs.descriptors, [graphs.descriptors[0]] * len(spelt))
    np.testing.assert_array_equal(bits, [bits[0]] * len(spelt))


@given(molecule=MOLECULES, random=st.randoms(use_true_random=False))
def test_any_spelling_gives_the_same_prediction(
    model, plus_model, tmp_path_factory, molecule, random
):
    assume(molecule is not None)
    others = spellings(molecule, random, tmp_path_factory.getbasetemp())
    for each in (model, plus_model):
        first, *rest = each.predict([Chem.MolToSmiles(molecule), *others])
        assert np.isfinite(first).all()
        np.testing.assert_allclose(rest, [first] * len(others), rtol=0, atol=1e-5)


@pytest.mark.parametrize("pair", [("C1=CCC1", "C1CC=C1"), ("N[C@@H](C)O", "N[C@H](O)C")])
def test_spellings_that_differ_with_atoms_as_written_do_not_in_canonical_order(model, pair):
    assert np.ptp(predictor("ogb").predict(pair)) > 1e-4
    assert np.ptp(model.predict(pair)) < 1e-5


@pytest.mark.parametrize("pair", [("N[C@@H](C)O", "N[C@H](C)O"), ("C/C=C/F", "C/C=C\\F")])
def test_stereoisomers_stay_apart(model, pair):
    assert np.ptp(model.predict(pair)) > 1e-5


def test_an_rdkit_molecule_of_a_chiral_inositol_is_not_mirrored(model):
    molecule = Chem.MolFromSmiles("O[C@H]1[C@H](O)[C@@H](O)[C@H](O)[C@H](O)[C@H]1O")
    orders = [np.roll(range(12), shift).tolist() for shift in range(12)]
    assert np.ptp(model.predict([Chem.RenumberAtoms(molecule, order) for order in orders])) < 1e-5


def test_the_hydrogen_of_an_imine_does_not_change_a_blend(model):
    pair = ["CC(=N)Br", "[H]/N=C(/C)Br"]
    bits = fingerprints(pair * 5, canonical=False)
    forests = ForestSettings(trees=5).grow_each(bits, np.array([[0.0], [1.0]] * 5), model.targets)
    assert np.ptp(forests.predict(bits[:2], None)) > 0.1
    (network := deepcopy(model.networks[0])).blend = Blend(forests, 0.5)
    assert np.ptp(network.predict(pair)) < 1e-5
    assert np.ptp(replace(model, blend=network.blend).predict(pair)) < 1e-5
