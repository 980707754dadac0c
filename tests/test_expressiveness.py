"""The paper's claims about what a Graphormer layer can express, on the real modules."""

import math

import networkx as nx
import numpy as np
import pytest
import torch

from .helpers import randomised, tiny_model

LADDER = [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]
BRIDGED_TRIANGLES = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)]


def featureless(edges):
    return {"num_nodes": 6, "edge_index": np.array(edges).T, "directed": False}


@torch.no_grad()
def attend_by_distance(edges, by_distance, to_virtual):
    """A layer's attention with ``W_Q = W_K = 0`` and ``W_V = W_O = I``, and what it was given."""
    model = tiny_model(edge_encoding="off").eval()
    encoder, width = model.encoder, model.config.encoder_embed_dim
    attention = encoder.layers[0].attention
    attention.qkv.weight.copy_(torch.cat([torch.zeros(2 * width, width), torch.eye(width)]))
    attention.out.weight.copy_(torch.eye(width))
    for row, bias in enumerate(encoder.spatial_encoding.b.weight):
        bias.fill_(by_distance(row - 1))
    encoder.spatial_encoding.virtual_node.weight.fill_(to_virtual)
    h = torch.randn(7, width, generator=torch.Generator().manual_seed(0))
    return attention(h, encoder.bias(model.batch([featureless(edges)])))[1:], h[1:]


@pytest.mark.parametrize("edges", [LADDER, BRIDGED_TRIANGLES])
def test_a_layer_can_be_mean_aggregation(edges):
    found, h = attend_by_distance(edges, lambda d: 0 if d == 1 else -math.inf, -math.inf)
    expected = [h[list(nx.Graph(edges)[node])].mean(0) for node in range(6)]
    torch.testing.assert_close(found, torch.stack(expected))


def test_a_layer_can_give_every_node_the_mean_readout():
    found, h = attend_by_distance(LADDER, lambda d: 0, -math.inf)
    torch.testing.assert_close(found, h.mean(0).expand(6, -1))


def test_one_wl_cannot_separate_the_pair_though_they_differ():
    pair = [nx.Graph(edges) for edges in (LADDER, BRIDGED_TRIANGLES)]
    assert not nx.is_isomorphic(*pair)
    for graph in pair:
        nx.set_node_attributes(graph, "C", "element")
    hashes = {nx.weisfeiler_lehman_graph_hash(g, node_attr="element", iterations=6) for g in pair}
    assert len(hashes) == 1


@pytest.mark.parametrize(
    ("preset", "switches", "separates"),
    [
        ("gin_virtual", {"centrality_encoding": "on"}, False),
        ("gcn_virtual", {}, False),
        ("graphormer_paper_slim", {"spatial_encoding": "adjacency"}, False),
        ("graphormer_paper_slim", {"edge_encoding": "off"}, True),
        ("graphormer_paper_slim", {}, True),
    ],
    ids=str,
)
def test_only_distances_separate_the_pair(preset, switches, separates):
    model = randomised(tiny_model(preset, **switches)).double()
    (ladder,), (triangles,) = model.predict(map(featureless, (LADDER, BRIDGED_TRIANGLES)))
    assert abs(ladder - triangles) > 1e-6 if separates else abs(ladder - triangles) < 1e-11
