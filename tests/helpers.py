"""Small graphs and models for the tests."""

from dataclasses import replace

import numpy as np
import torch

from graphormer import PRESETS, Graphormer, Targets
from graphormer.data.batch import Needs, pack
from graphormer.data.graphs import Graphs
from graphormer.data.inputs import graphs_from as read_inputs
from graphormer.nn.model import Baseline
from graphormer.nn.presets import BASELINES

SWITCHES = [
    {"centrality_encoding": "off", "spatial_encoding": "off", "edge_encoding": "off"},
    {"spatial_encoding": "off"},
    {"spatial_encoding": "adjacency"},
    {"spatial_pos_max": 3},
    {"edge_encoding": "bonds"},
    {"edge_encoding": "nodes"},
    {"edge_encoding": "values", "spatial_pos_max": 2},
    {"edge_encoding": "values", "spatial_encoding": "off"},
]


def graphs_from(dicts, directed=True):
    """From the dicts that ogb uses, which list both directions of a bond."""
    return Graphs.from_arrays(
        node_counts=[len(g["node_feat"]) for g in dicts],
        edge_counts=[len(g["edge_feat"]) for g in dicts],
        node_features=np.concatenate([g["node_feat"] for g in dicts]),
        edges=np.concatenate([g["edge_index"].T for g in dicts]),
        edge_features=np.concatenate([g["edge_feat"] for g in dicts]),
        directed=directed,
    )


def batch_from_smiles(smiles):
    graphs = read_inputs(smiles)
    return pack(graphs, range(len(graphs)), Needs())


def as_dicts(graphs):
    """The inverse, for undirected graphs."""
    for g in range(len(graphs)):
        nodes, bonds = (
            slice(*graphs.node_offsets[g : g + 2]),
            slice(*graphs.edge_offsets[g : g + 2]),
        )
        edges = graphs.edges[bonds]
        yield {
            "node_feat": graphs.node_features[nodes],
            "edge_index": np.hstack([edges, edges[:, ::-1]]).reshape(-1, 2).T,
            "edge_feat": graphs.kind_features[graphs.edge_kinds[bonds]].repeat(2, 0),
        }


def same_graph(a, b):
    return all(np.array_equal(a[key], b[key]) for key in ("node_feat", "edge_index", "edge_feat"))


def random_digraph(random, nodes, density=0.2):
    edges = np.argwhere((random.random((nodes, nodes)) < density) & ~np.eye(nodes, dtype=bool))
    return {
        "node_feat": random.integers(0, 5, (nodes, 9)),
        "edge_index": edges.T,
        "edge_feat": random.integers(0, 3, (len(edges), 3)),
    }


def with_floats(random, graph):
    nodes, edges = len(graph["node_feat"]), len(graph["edge_feat"])
    return graph | {
        "node_feat": random.standard_normal((nodes, 4), np.float32),
        "edge_feat": random.standard_normal((edges, 2), np.float32),
    }


def as_arrays(graph):
    """One of ogb's dicts, as a user would give it."""
    return {
        "x": graph["node_feat"],
        "edge_index": graph["edge_index"],
        "edge_attr": graph["edge_feat"],
    }


def randomised(model):
    """Weights large enough that every term moves the output."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    if descriptors := getattr(model, "descriptors", None):
        # So many inputs would give outputs near 40, where fp32's rounding alone comes to 1e-5.
        descriptors.layers[1].weight.data /= model.config.descriptors
    return model.eval()


def tiny_model(preset="graphormer_paper_slim", targets=None, **changes):
    if preset in BASELINES:
        config = replace(
            BASELINES[preset], **{"encoder_layers": 3, "encoder_embed_dim": 8} | changes
        )
        return Baseline(config, targets or Targets(("y",)))
    shape = {
        "encoder_layers": 2,
        "encoder_embed_dim": 20,
        "encoder_ffn_embed_dim": 12,
        "encoder_attention_heads": 2,
    }
    return Graphormer(replace(PRESETS[preset], **shape | changes), targets or Targets(("y",)))


def squared_error(model, batch, labels):
    return (model(batch) - labels.nan_to_num()).square().masked_fill(labels.isnan(), 0).sum()


def losses_of_a_short_training(device):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    sizes = [3, 9, 1, 6, 12, 4]
    batch = pack(graphs_from([random_digraph(random, n) for n in sizes]), range(6), Needs()).to(
        device
    )
    labels = torch.tensor(sizes, device=device)[:, None] / 10
    model = tiny_model().to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    losses = []
    for _ in range(20):
        loss = (model(batch) - labels).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def read_scores(printed):
    """The rows of the table that the ``graphormer`` command prints."""
    lines = [line.strip("|").split("|") for line in printed.splitlines() if line.startswith("| ")]
    header, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]
