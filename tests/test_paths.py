"""The Cython paths and packing, against networkx and against the rule for ties as it is worded."""

from dataclasses import replace
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphormer.data.batch import UNREACHABLE, VIRTUAL, Needs, pack

from .helpers import batch_from_smiles, graphs_from, random_digraph
from .reference import shortest_paths


@st.composite
def graph_dicts(draw):
    """Any edges at all: none, self-loops, repeats, both directions."""
    n = draw(st.integers(1, 19))
    node, category = st.integers(0, n - 1), st.integers(0, 2)
    edges = draw(st.lists(st.tuples(node, node, category, category), max_size=3 * n))
    edges = np.array(edges, int).reshape(-1, 4)
    features = draw(st.lists(st.integers(0, 255), min_size=n, max_size=n))
    return {
        "node_feat": np.array(features)[:, None],
        "edge_index": edges[:, :2].T,
        "edge_feat": edges[:, 2:],
    }


def to_networkx(graph, directed):
    result = nx.empty_graph(len(graph["node_feat"]), nx.DiGraph if directed else nx.Graph)
    for (i, j), features in zip(graph["edge_index"].T, graph["edge_feat"], strict=True):
        result.add_edge(int(i), int(j), features=features.tolist())
    return result.to_directed()


def unpack(batch, position):
    """The tokens, distances and paths of the graph that was asked for at ``position``."""
    slot = batch.token_offsets.tolist().index(batch.virtual_tokens[position])
    tokens, pairs = (slice(*x[slot : slot + 2]) for x in (batch.token_offsets, batch.pair_offsets))
    size = int(tokens.stop - tokens.start)
    return tokens, batch.distances[pairs].view(size, size), batch.paths[pairs].view(size, size, -1)


@given(st.lists(graph_dicts(), min_size=1, max_size=4), st.booleans(), st.integers(1, 7), st.data())
def test_batches_agree_with_networkx(dicts, directed, hops, data):
    rows = data.draw(st.lists(st.integers(0, len(dicts) - 1), min_size=1, max_size=5))
    batch = pack(graphs_from(dicts, directed), rows, Needs(hops))
    kinds = batch.kind_features.tolist()

    for position, row in enumerate(rows):
        graph = to_networkx(dicts[row], directed)
        tokens, distances, paths = unpack(batch, position)
        assert batch.node_features[tokens][1:].tolist() == dicts[row]["node_feat"].tolist()
        assert batch.in_degrees[tokens].tolist() == [0, *dict(graph.in_degree).values()]
        assert batch.out_degrees[tokens].tolist() == [0, *dict(graph.out_degree).values()]
        assert set(distances[0].tolist() + distances[:, 0].tolist()) == {VIRTUAL}
        assert not paths[0].any()
        assert not paths[:, 0].any()

        lengths = dict(nx.all_pairs_shortest_path_length(graph))
        chosen = shortest_paths(len(graph), graph.edges)
        distances, paths = distances[1:, 1:].tolist(), paths[1:, 1:].tolist()
        for i, j in product(graph, graph):
            assert distances[i][j] == lengths[i].get(j, UNREACHABLE)
            steps = list(pairwise(chosen.get((i, j), [])))
            assert len(steps) == lengths[i].get(j, 0)
            expected = [1 + kinds.index(graph.edges[step]["features"]) for step in steps]
            assert paths[i][j] == (expected + [0] * hops)[:hops]


def test_a_batch_of_single_atoms():
    batch = batch_from_smiles(["C", "[Na+]"])
    assert batch.distances.tolist() == [VIRTUAL, VIRTUAL, VIRTUAL, 0] * 2
    assert not batch.paths.any()


def test_a_salt_has_unreachable_pairs_that_cost_no_more_than_others():
    batch = batch_from_smiles(["C" * 59 + ".[Na+]"])
    _, distances, paths = unpack(batch, 0)
    assert distances[60, 1:].tolist() == [UNREACHABLE] * 59 + [0]
    assert not paths[60].any()
    assert batch.paths.nbytes == 61 * 61 * 5


def test_the_longest_chain():
    _, distances, _ = unpack(batch_from_smiles(["C" * 1024]), 0)
    atoms = torch.arange(1024)
    assert torch.equal(distances[1:, 1:], (atoms[:, None] - atoms).abs().short())


TRIANGLE = graphs_from(
    [
        {
            "node_feat": np.zeros((3, 1), int),
            "edge_index": np.array([[0, 1, 2], [1, 2, 0]]),
            "edge_feat": np.zeros((3, 1), int),
        }
    ]
)


@pytest.mark.parametrize(
    "damage",
    [
        {"edges": np.array([[0, 1], [1, 3], [2, 0]], np.uint16)},
        {"edge_kinds": np.array([0, 1, 0], np.uint8)},
        {"edge_kinds": np.array([0], np.uint8)},
        {"node_offsets": np.array([0, 4])},
        {"node_offsets": np.array([-1, 2])},
        {"edge_offsets": np.array([0, 4])},
        {"node_offsets": np.array([0, 1025]), "node_features": np.zeros((1025, 1), np.uint8)},
    ],
)
def test_indices_are_checked_before_they_are_used(damage):
    with pytest.raises(ValueError, match="graph 0 has"):
        pack(replace(TRIANGLE, **damage), [0], Needs())


@pytest.mark.parametrize("row", [-1, 1])
def test_a_row_that_is_not_there(row):
    with pytest.raises(IndexError):
        pack(TRIANGLE, [row], Needs())


def test_a_batch_packed_by_several_threads_is_the_same(monkeypatch):
    random = np.random.default_rng(0)
    graphs = graphs_from([random_digraph(random, n) for n in random.integers(0, 12, 30)])
    rows = random.choice(30, 50)
    whole = pack(graphs, rows, Needs())
    monkeypatch.setattr("graphormer.data.batch._GRAPHS_PER_PIECE", 7)
    for found, expected in zip(pack(graphs, rows, Needs()), whole, strict=True):
        assert found.dtype == expected.dtype
        assert found.equal(expected)
