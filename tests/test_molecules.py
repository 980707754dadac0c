"""The featuriser, against ogb's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ogb.utils import smiles2graph
from rdkit import Chem, RDConfig

from graphormer import InputError, parallel
from graphormer.data import _rdkit_binary, features, molecules
from graphormer.data.journal import featurise_resumably
from graphormer.data.molecules import featurise

from .helpers import as_dicts, batch_from_smiles, same_graph

UNUSUAL = [
    "C",
    "[H][H]",
    "[2H]C([H])([H])O",
    "[H]/N=C(/C)O",
    "[H][C@](F)(Cl)Br",
    "[H]n1cccc1",
    "[Na+].[Cl-]",
    "*C",
    "[CH2]",
    "[U+6]",
    "[Og]",
    "C/C=C/C=C\\C#N",
    "N[C@@H](C)C(=O)O",
    "F[S](F)(F)(F)(F)F",
    "Cl[Pt@SP1](Cl)([NH3])[NH3]",
    "N->[Cu+2]",
    "[Mo]$[Mo]",
    "CN(=O)=O",
    "[13CH3:7]O",
    "[O-2]",
    "C1CN->[Cu]<-N1",
    "C" * 252 + "1CC1",  # the last size at which RDKit writes an atom's number in one byte
    "C1" + "C" * 300 + "/C=C/C1",
]
OVER_VALENT = "O[Si]123O[Si]3(O1)(O2)O"  # from PCQM4Mv2


@pytest.fixture(scope="module")
def readable():
    lines = Path(RDConfig.RDDataDir, "NCI/first_5K.smi").read_text().splitlines()[::4]
    return UNUSUAL + [s for s in (line.split()[0] for line in lines) if Chem.MolFromSmiles(s)]


def differing_from_ogb(smiles, graphs):
    pairs = zip(smiles, graphs, strict=True)
    return [text for text, graph in pairs if not same_graph(graph, smiles2graph(text))]


def test_features_equal_ogbs_in_order_on_all_cores(readable, monkeypatch, tmp_path):
    monkeypatch.setattr(parallel, "CHUNK_SIZE", 300)
    chunks = list(featurise_resumably([*readable[:700], "?", *readable[700:]], tmp_path))
    assert [index for chunk in chunks for index in chunk.rejected] == [700]
    graphs = [graph for chunk in chunks for graph in as_dicts(chunk.graphs)]
    assert differing_from_ogb(readable, graphs) == []


def test_ordinary_molecules_are_read_from_their_bytes_as_rdkit_describes_them(readable):
    declined = []
    for text in readable:
        molecule = Chem.MolFromSmiles(text)
        if found := _rdkit_binary.read(molecule.ToBinary()):
            assert all(map(np.array_equal, found, features._ask_rdkit(molecule))), text
        else:
            declined.append(text)
    # If this lists everything, RDKit has a new format: check it, and raise LAST_MINOR_VERSION.
    assert declined == ["*C", "[13CH3:7]O"]


def test_an_untested_format_is_left_to_rdkit(readable, monkeypatch):
    binary = Chem.MolFromSmiles("CCO").ToBinary()
    assert _rdkit_binary.read(binary[:12] + b"\x63" + binary[13:]) is None
    monkeypatch.setattr(_rdkit_binary, "read", lambda _: None)
    assert differing_from_ogb(UNUSUAL, as_dicts(featurise(UNUSUAL).graphs)) == []


@given(at=st.integers(0, 150), byte=st.integers(0, 255), length=st.integers(0, 400))
def test_damaged_bytes_never_give_a_bond_outside_the_molecule(at, byte, length):
    binary = bytearray(Chem.MolFromSmiles("C/C=C/c1cc[nH+]cc1[13CH3]").ToBinary())
    binary[at] = byte
    if found := _rdkit_binary.read(bytes(binary[:length])):
        atoms, bonds = found
        assert length > 150
        assert bonds[:, :2].max() < len(atoms)


def test_leaving_out_the_valence_check_changes_nothing_else(readable, monkeypatch):
    monkeypatch.setattr(molecules, "parse", lambda s, *_: molecules._sanitise(s, any_valence=True))
    assert differing_from_ogb(readable, as_dicts(featurise(readable).graphs)) == []


def test_an_over_valent_molecule_is_kept_only_on_request():
    assert "valence" in featurise([OVER_VALENT]).rejected[0]
    (graph,) = as_dicts(featurise([OVER_VALENT], any_valence=True).graphs)
    assert graph["node_feat"][:, 0].tolist() == [7, 13, 7, 13, 7, 7, 7]
    assert graph["node_feat"][:, 2].tolist() == [2, 5, 2, 5, 2, 2, 2]


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("", "empty"),
        (float("nan"), "a float is not a SMILES"),
        ("C1CC", "not valid SMILES"),
        ("CC O", "not valid SMILES"),
        ("CC\N{EN DASH}O", "character"),
        ("CC\nO", "character"),
        ("c1cccc1", "kekulize"),
        ("C" * 11, "11 atoms, over the limit of 10"),
        ("C" * 50_000, "50,000 atoms"),
        ("C" * 100_000, "100,000 characters"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_bad_molecule_is_rejected_with_its_reason(smiles, reason):
    graphs, rejected, _ = featurise(["CCO", smiles, "C" * 10], max_nodes=10)
    assert graphs.node_offsets.tolist() == [0, 3, 13]
    assert list(rejected) == [1]
    assert reason in rejected[1]
    assert len(rejected[1]) < 200


def test_a_batch_is_never_shorter_than_its_smiles():
    with pytest.raises(InputError, match="index 1: 'xyz' is not valid SMILES"):
        batch_from_smiles(["C", "xyz"])


def test_a_molecule_that_breaks_rdkits_own_check_is_one_bad_row():
    assert [*featurise(["C", "[Fe]" + "(C)" * 200, "N"]).rejected] == [1]
