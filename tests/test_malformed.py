"""Graphs and bytes of any kind, through all the compiled code. ``test_sanitised`` repeats these."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem

from graphormer import InputError
from graphormer.data import _rdkit_binary
from graphormer.data.arrays import graphs_from_arrays
from graphormer.data.batch import Needs, pack
from graphormer.data.store_checks import check_graphs

from .helpers import tiny_model

NEEDS = st.builds(
    Needs,
    hops=st.integers(1, 7),
    edges=st.just(False),
    eigenvectors=st.just(0),
    **dict.fromkeys(["node_steps", "pair_steps"], st.integers(0, 4)),
    **dict.fromkeys(["shortest_paths", "rings", "resistance"], st.booleans()),
)
INDICES = ["node_offsets", "edge_offsets", "edges", "edge_kinds"]


@st.composite
def graph(draw, spill=0, numbers=False):
    """Empty, disconnected, with self-loops and repeated edges; ids may ``spill`` out of range."""
    nodes = draw(st.integers(0, 20))
    ids = range(-spill, nodes + spill)
    ends = draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), max_size=40)) if ids else []
    return {
        "x": np.arange(nodes) % 3,
        "edge_index": np.array(ends, int).reshape(-1, 2).T,
        "edge_attr": np.arange(len(ends), dtype=float if numbers else int) % 4,
        "directed": draw(st.booleans()),
    }


@given(st.lists(graph(), min_size=1, max_size=4))
def test_any_graphs_train_and_do_not_affect_each_other(graphs):
    torch.manual_seed(0)
    model = tiny_model("graphormer_plus_slim", featurisation="custom", dropout=0.1)
    model(model.batch(graphs)).sum().backward()
    assert all(x.grad is None or x.grad.isfinite().all() for x in model.parameters())
    alone = [model.predict([each])[0] for each in graphs]
    np.testing.assert_allclose(model.predict(graphs), alone, atol=1e-6)


@given(graph(spill=2, numbers=True), NEEDS)
def test_a_graph_is_refused_just_if_an_id_is_out_of_range(item, needs):
    nodes = len(item["x"])
    if np.isin(item["edge_index"], range(nodes)).all():
        assert len(pack(graphs_from_arrays([item]), [0], needs).distances) == (nodes + 1) ** 2
    else:
        with pytest.raises(InputError, match="names a node that is not among"):
            graphs_from_arrays([item])


@settings(max_examples=400)
@given(st.lists(graph(), min_size=1, max_size=3), NEEDS, st.booleans(), st.data())
def test_packing_takes_what_the_checks_pass_and_survives_the_rest(items, needs, directed, data):
    graphs = replace(graphs_from_arrays(items), directed=directed, featurisation="ogb")
    array = getattr(graphs, name := data.draw(st.sampled_from(INDICES)))
    if not array.size or data.draw(st.integers(0, 4)) == 0:
        array = array[:-1].copy()
    else:
        limits = np.iinfo(array.dtype)
        value = st.integers(max(limits.min, -2), 45) | st.sampled_from([limits.min, limits.max])
        array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(value)
    graphs = replace(graphs, **{name: array})
    try:
        batch = pack(graphs, range(len(graphs)), needs)
    except (ValueError, IndexError):
        with pytest.raises(InputError):
            check_graphs(graphs)
    else:
        assert batch.paths.numpy().max(initial=0) <= len(graphs.kind_features)
        assert batch.distances.numpy().max(initial=0) < 60


BINARIES = [
    Chem.MolFromSmiles(smiles).ToBinary(Chem.PropertyPickleOptions.NoProps)
    for smiles in ("C", "F/C=C/[13C@H](N)c1cc[n+]([O-])cc1", "C1CC1" + "C" * 260)
]


@settings(max_examples=500)
@given(st.sampled_from(BINARIES), st.data())
def test_damaged_bytes_of_a_molecule_give_nothing_or_bonds_between_its_atoms(binary, data):
    damaged = bytearray(binary[: len(binary) - data.draw(st.integers(0, 30))])
    for _ in range(data.draw(st.integers(0, 3))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    if (read := _rdkit_binary.read(bytes(damaged))) is not None:
        atoms, bonds = read
        assert np.isin(bonds[:, :2], range(len(atoms))).all()
