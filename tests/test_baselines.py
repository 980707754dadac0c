"""GCN and GIN, against PyTorch Geometric's layers and torch's own BatchNorm."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import data as pyg
from torch_geometric.nn import GINEConv, global_add_pool, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from graphormer import load_checkpoint
from graphormer.nn.message_passing import Gin

from . import tape
from .helpers import as_arrays, random_digraph, randomised, tiny_model
from .toy_table import FLAT, train, validate, weights

SMALL = ["--encoder-layers", 2, "--encoder-embed-dim", 16, "--dropout", 0]


def embed(table, features, first_row):
    return table.weight[features + 512 * torch.arange(features.shape[1]) + first_row].sum(1)


def norm(module, x):
    return nn.BatchNorm1d.forward(module, x)


def mlp(module, x):
    return module.out(norm(module.norm, module.hidden(x)).relu())


def convolve(module, h, edge_index, e):
    if isinstance(module, Gin):
        return mlp(module.mlp, GINEConv(nn.Identity())(h, edge_index, e) + module.epsilon * h)
    x = module.linear(h)
    (j, i), scales = gcn_norm(edge_index, num_nodes=len(x), dtype=x.dtype)  # adds loops at the end
    e = torch.cat([e, module.root.expand_as(x)])
    return torch.zeros_like(x).index_add(0, i, scales[:, None] * (x[j] + e).relu())


def reference(model, graphs):
    tensors = ({key: torch.tensor(value) for key, value in graph.items()} for graph in graphs)
    batch = pyg.Batch.from_data_list([pyg.Data(**graph) for graph in tensors])
    node_input = model.encoder.node_input
    h, v = embed(node_input.atom, batch.x, 2), node_input.virtual_node.weight.repeat(len(graphs), 1)
    if degrees := node_input.centrality:
        outs, ins = (ends.bincount(minlength=len(h)) for ends in batch.edge_index)
        h = h + degrees.z_in.weight[ins + 1] + degrees.z_out.weight[outs + 1]
    for layer in model.encoder.layers:
        before, e = h + v[batch.batch], embed(layer.edge, batch.edge_attr, 3)
        h = norm(layer.norm, convolve(layer.convolution, before, batch.edge_index, e))
        if layer is not model.encoder.layers[-1]:
            pooled = global_add_pool(before, batch.batch) + v
            h, v = h.relu(), norm(layer.virtual_norm, mlp(layer.virtual_mlp, pooled)).relu()
    return model.head(global_mean_pool(h, batch.batch))


@pytest.mark.parametrize("degrees", ["off", "on"])
@pytest.mark.parametrize("preset", ["gcn_virtual", "gin_virtual"])
def test_outputs_gradients_and_running_statistics(preset, degrees):
    random = np.random.default_rng(0)
    graphs = [as_arrays(random_digraph(random, n, 0.3)) for n in (4, 11, 1, 7)]
    ours = randomised(tiny_model(preset, dropout=0.0, centrality_encoding=degrees)).double()
    theirs = deepcopy(ours)
    for training in (True, False):
        found = ours.train(training)(ours.batch(graphs))
        expected = reference(theirs.train(training), graphs)
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-6)
        torch.testing.assert_close(
            torch.autograd.grad(found.square().sum(), [*ours.parameters()]),
            torch.autograd.grad(expected.square().sum(), [*theirs.parameters()]),
            atol=1e-5,
            rtol=1e-5,
        )


@pytest.mark.parametrize("arch", ["gcn_virtual", "gin_virtual"])
def test_a_baseline_learns_validates_and_fine_tunes(data, tmp_path, arch):
    options = {"targets": "count N", "arch": [arch, *SMALL, "--centrality-encoding", "on"]}
    last = train(data, tmp_path, *FLAT, "--max-epoch", 10, **options).stats("valid")[-1]
    assert last["mae"] < 0.6 * last["baseline_mae"]
    checkpoint = tmp_path / "checkpoint_last.pt"
    assert validate(checkpoint).stats("valid")[0]["mae"] == pytest.approx(last["mae"], rel=1e-4)

    start = ["--pretrained-model-name", checkpoint]
    train(data, tmp_path / "tuned", *start, arch=["message_passing"])
    tuned = load_checkpoint(tmp_path / "tuned/checkpoint_last.pt")
    assert tuned.config == load_checkpoint(checkpoint).config
    assert tuned.predict(["CCO"]).shape == (1, 2)
    assert "another kind of network" in train(data, tmp_path / "no", *start, status=1).log


def test_neither_filler_nor_trial_batches_reach_the_running_statistics(data, tmp_path):
    extra, arch = [*FLAT, "--adam-eps", 1e-2], ["gin_virtual", *SMALL]
    train(data, tmp_path / "plain", *extra, arch=arch)
    recorded = [*extra, "--cuda-graphs", "on", "--compile-layers", "on"]
    log = train(data, tmp_path / "recorded", *recorded, arch=arch, prepare=tape.install).log
    assert "recorded the step" in log
    found, expected = (weights(tmp_path / n / "checkpoint_last.pt") for n in ("recorded", "plain"))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
