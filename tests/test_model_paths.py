"""The whole model on each path that this machine has, against the PyTorch path."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from graphormer.data.batch import Needs, pack
from graphormer.data.capacity import Capacity, fill

from .helpers import (
    as_arrays,
    graphs_from,
    losses_of_a_short_training,
    random_digraph,
    randomised,
    tiny_model,
)
from .paths import use_path


@pytest.mark.parametrize("precision", ["fp32", "fp16", "autocast"])
@pytest.mark.parametrize("sizes", [[], [3, 12, 1, 12]], ids=str)
def test_the_whole_model_agrees_with_float64_on_the_cpu(device, monkeypatch, precision, sizes):
    def results(model, batch):
        with torch.autocast(device.type, torch.float16, enabled=precision == "autocast"):
            outputs = model(batch)
        gradients = torch.autograd.grad(outputs.sum(), [*model.parameters()])
        return outputs.detach().cpu().double(), torch.cat([*map(torch.flatten, gradients)]).cpu()

    random = np.random.default_rng(0)
    graphs = graphs_from([random_digraph(random, n) for n in [*sizes, 5]])
    batch, model = pack(graphs, range(len(sizes)), Needs()), tiny_model("graphormer_slim").eval()
    dtype = torch.float16 if precision == "fp16" else torch.float32
    found = results(deepcopy(model).to(device, dtype), batch.to(device))
    use_path(monkeypatch, "torch")
    for ours, exact in zip(found, results(model.double(), batch), strict=True):
        assert ours.shape == exact.shape
        assert (ours - exact).norm() <= (1e-4 if precision == "fp32" else 2e-2) * exact.norm()


def test_training_goes_as_on_the_pytorch_path(device, monkeypatch):
    losses = losses_of_a_short_training(device)
    use_path(monkeypatch, "torch")
    assert losses == pytest.approx(losses_of_a_short_training(device), rel=1e-3)
    assert losses[-1] < losses[0] / 2


def test_edges_in_values_give_on_every_path_what_they_give_in_float64(device):
    random = np.random.default_rng(0)
    graphs = [as_arrays(random_digraph(random, n)) for n in (5, 1, 7, 5, 2, 6)]
    model = randomised(tiny_model(edge_encoding="values"))
    real = model.batch(graphs), torch.zeros(len(graphs), 1)
    batch, _ = fill(*real, Capacity(7, 48, 300, 64))

    def results(model, batch):
        outputs = model(batch)[: len(graphs)]
        gradients = torch.autograd.grad(outputs.sum(), [*model.parameters()])
        return [x.cpu().double() for x in (outputs, *gradients)]

    found = results(model.to(device), batch.to(device))
    with pytest.MonkeyPatch.context() as patch:
        use_path(patch, "torch")
        expected = results(model.cpu().double(), batch)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=2e-3)
