"""Random walks, rings and resistances, against matrix powers, networkx and RDKit."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from graphormer.data.batch import LARGEST_RING, Needs, pack
from graphormer.data.graphs import MAX_NODES
from graphormer.data.inputs import graphs_from as from_smiles

from .helpers import graphs_from, randomised, tiny_model
from .test_paths import graph_dicts, to_networkx

ALL = Needs(node_steps=6, pair_steps=3, rings=True, resistance=True)


def structure(graphs, row=0):
    """Without the virtual node. The batch has other graphs before and after this one."""
    batch = pack(graphs, [row, *range(len(graphs))], ALL)
    slot = batch.token_offsets.tolist().index(batch.virtual_tokens[0])
    tokens, pairs = (slice(*x[slot : slot + 2]) for x in (batch.token_offsets, batch.pair_offsets))
    n = int(tokens.stop - tokens.start)
    of_nodes = [x[tokens].numpy() for x in (batch.returns, batch.node_rings)]
    of_pairs = [batch.reaches, batch.pair_rings, batch.closeness]
    of_pairs = [x[pairs].unflatten(0, (n, n)).numpy() for x in of_pairs]
    assert not any(x[0].any() for x in of_nodes + of_pairs)
    return *(x[1:] for x in of_nodes), *(x[1:, 1:] for x in of_pairs)


def without_loops(graph):
    graph.remove_edges_from([*nx.selfloop_edges(graph)])
    return graph


@given(st.lists(graph_dicts(), min_size=2, max_size=3), st.booleans())
def test_walks_are_powers_of_the_transition_matrix(dicts, directed):
    returns, _, reaches, *_ = structure(graphs_from(dicts, directed), 1)
    adjacent = nx.to_numpy_array(without_loops(to_networkx(dicts[1], directed)))
    step = adjacent / adjacent.sum(1, keepdims=True).clip(min=1)
    powers = np.stack([np.linalg.matrix_power(step, k) for k in range(1, 7)], -1)
    np.testing.assert_allclose(returns, np.diagonal(powers).T, atol=1e-6)
    np.testing.assert_allclose(reaches, powers[..., :3], atol=1e-6)


def assert_rings(rings, of_nodes, of_pairs):
    def sizes(*nodes):
        return [len(ring) for ring in rings if set(nodes) <= set(ring)] or [0]

    nodes = range(len(of_nodes))
    assert of_nodes.tolist() == [[min(sizes(i)), max(sizes(i))] for i in nodes]
    assert of_pairs.ravel().tolist() == [min(sizes(i, j)) for i, j in product(nodes, nodes)]


@given(st.lists(graph_dicts(), min_size=2, max_size=3), st.booleans())
def test_rings_are_the_shortest_cycles_through_each_edge(dicts, directed):
    _, of_nodes, _, of_pairs, _ = structure(graphs_from(dicts, directed), 1)
    graph, rings = without_loops(to_networkx(dicts[1], directed).to_undirected()), []
    for u, v in graph.edges:
        if nx.has_path(rest := nx.restricted_view(graph, [], [(u, v)]), u, v):
            rings += nx.all_shortest_paths(rest, u, v)
    assert_rings(rings, of_nodes, of_pairs)


@pytest.mark.parametrize(
    "smiles",
    [
        *("CCO", "c1ccc2ccccc2c1", "C1CC12CCCC2", "C1C2CC3CC1CC(C2)C3", "C12C3C4C1C5C2C3C45"),
        "CN1CCC23C4C1CC5=C2C(=C(C=C5)O)OC3C(C=C4)O.C1CC1",
    ],
)
def test_in_ordinary_molecules_they_are_rdkits_rings(smiles):
    _, of_nodes, _, of_pairs, _ = structure(from_smiles([smiles]))
    assert_rings(Chem.MolFromSmiles(smiles).GetRingInfo().AtomRings(), of_nodes, of_pairs)


def test_a_huge_ring_counts_as_the_largest():
    assert (structure(from_smiles(["C1" + "C" * 299 + "1"]))[3] == LARGEST_RING).all()


@given(st.lists(graph_dicts(), min_size=2, max_size=3), st.booleans())
def test_closeness_comes_from_networkxs_resistance_distance(dicts, directed):
    found = structure(graphs_from(dicts, directed), 1)[4][..., 0]
    graph = without_loops(to_networkx(dicts[1], directed).to_undirected())
    expected = np.eye(len(graph))
    for part in filter(lambda part: len(part) > 1, nx.connected_components(graph)):
        for i, row in nx.resistance_distance(graph.subgraph(part)).items():
            expected[i, [*row]] = 1 / (1 + np.array([*row.values()]))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_along_the_longest_chain_resistances_add_up():
    found = structure(from_smiles(["C" * MAX_NODES]))[4][0, :, 0]
    np.testing.assert_allclose(found, 1 / np.arange(1, MAX_NODES + 1), rtol=1e-3)


@given(graph_dicts(), st.booleans(), st.data())
def test_neither_the_encodings_nor_the_prediction_depend_on_the_order(graph, directed, data):
    graph["edge_feat"][:] = 0  # or the paper's edge encoding would, where shortest paths tie
    order = np.array(data.draw(st.permutations(range(len(graph["node_feat"])))))
    renumbered = {
        "node_feat": graph["node_feat"][order],
        "edge_index": np.argsort(order)[graph["edge_index"]][:, ::-1],
    }
    graphs = graphs_from([graph, graph | renumbered], directed)
    before, after = structure(graphs, 0), structure(graphs, 1)
    expected = [*(x[order] for x in before[:2]), *(x[order][:, order] for x in before[2:])]
    torch.testing.assert_close(list(after), expected, atol=1e-6, rtol=0)
    model = randomised(tiny_model("graphormer_plus_slim")).double()
    assert np.ptp(model.predict_rows(graphs, np.arange(2))) < 1e-4


@pytest.mark.parametrize(
    "switch", ["node_walk_steps", "pair_walk_steps", "ring_encoding", "resistance_encoding"]
)
def test_each_encoding_tells_apart_what_distances_up_to_one_cannot(switch):
    def gap(**changes):
        model = randomised(tiny_model(spatial_encoding="adjacency", **changes))
        return np.ptp(model.predict(["C1CC1.C1CC1", "C1CCCCC1"]))

    assert gap() < 1e-5 < 1e-4 < gap(**{switch: "on" if switch.endswith("encoding") else 3})


def test_the_gain_is_the_same_as_larger_tables_of_biases():
    model, plain = (randomised(tiny_model("graphormer_plus_slim", bias_gain=x)) for x in (4.0, 1.0))
    plain.load_state_dict(model.state_dict())
    batch = model.batch(["c1ccccc1O", "CC.N"])
    found, expected = (each.encoder.bias(batch).values for each in (model, plain))
    torch.testing.assert_close(found, 4 * expected)
