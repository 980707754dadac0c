"""The fast step against plain autograd. A GPU replays CUDA graphs, and the CPU the tape."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters

from graphormer.data.batch import Needs, pack
from graphormer.data.bundle import bundle, unbundle
from graphormer.data.capacity import Capacity, fill
from graphormer.ops import attention
from graphormer.step import fusion
from graphormer.step import step as step_module
from graphormer.step.flat import FlatParameters
from graphormer.step.step import Step

from .helpers import graphs_from, random_digraph, squared_error, tiny_model
from .paths import GPU
from .tape import TapeRecorder

RANDOM = np.random.default_rng(0)
GRAPHS = graphs_from([random_digraph(RANDOM, n) for n in (3, 17, 1, 8, 8, 30)])
SMALL, LARGE = Capacity(4, 32, 600), Capacity(4, 56, 600)
NO_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0}


@pytest.fixture(params=["cpu", *["gpu"] * GPU])
def device(request, monkeypatch, caplog):
    caplog.set_level("INFO", "graphormer.step")
    torch.manual_seed(0)
    if request.param == "cpu":
        monkeypatch.setattr(step_module, "CudaRecorder", TapeRecorder)
    return torch.device("cuda" if request.param == "gpu" else "cpu")


def sample(rows, device, capacity=None, graphs=GRAPHS, needs=None):
    real = pack(graphs, rows, needs or Needs()), torch.tensor(rows)[:, None] / 5
    data, layout = bundle(*(fill(*real, capacity) if capacity else real))
    return data.to(device), layout


def make_step(device, dtype=torch.float32, loss=squared_error, record=True, **changes):
    model = tiny_model(**changes).to(device)
    flat = FlatParameters(model.parameters())
    step = Step(model, flat, loss, dtype)
    if record:
        step.record([sample([0, 3], device, capacity) for capacity in (SMALL, LARGE)])
    return model, flat, step


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_replays_follow_the_batch_the_weights_and_the_loss_scale(device, dtype, caplog):
    model, flat, step = make_step(device, dtype, **NO_DROPOUT)
    assert "recorded the step as 2 CUDA graphs" in caplog.text
    assert not flat.grads.any()
    tolerance = max(8 * torch.finfo(dtype).eps, 1e-4)
    batches = [([1, 2], SMALL), ([4, 1, 0, 3], LARGE), ([3], SMALL), ([5, 1], None)]
    for scale, (rows, capacity) in enumerate(batches, 1):
        plain = deepcopy(model)
        plain.zero_grad()
        expected = squared_error(plain, *unbundle(*sample(rows, device)))
        (2 * scale * expected).backward()

        flat.grads.zero_()
        for _ in range(2):  # gradients add up
            found = step(*sample(rows, device, capacity), loss_scale=scale)
        assert found == pytest.approx(expected.item(), rel=tolerance)
        ours, theirs = (
            torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (model, plain)
        )
        assert ours.dtype == torch.float32
        assert (ours - theirs).norm() < tolerance * theirs.norm()
        flat.values -= 0.01 * flat.grads.sign()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_plus_preset_with_descriptors_is_recorded_too(device, dtype, caplog):
    model = tiny_model("graphormer_plus_slim", descriptors=3, **NO_DROPOUT).to(device)
    model.descriptors.layers[0] = torch.nn.Identity()  # its dropout
    graphs = replace(GRAPHS, descriptors=RANDOM.normal(size=(len(GRAPHS), 3)).astype("f4"))

    def of(rows):
        return sample(rows, device, SMALL, graphs, model.config.needs)

    step = Step(model, FlatParameters(model.parameters()), squared_error, dtype)
    step.record([of([0, 3])])
    assert "recorded the step" in caplog.text
    expected = squared_error(model, *unbundle(*of([1, 2]))).item()
    assert step(*of([1, 2])) == pytest.approx(expected, max(8 * torch.finfo(dtype).eps, 1e-4))


@pytest.mark.parametrize("name", ["attention_dropout", "dropout", "act_dropout", "input_dropout"])
def test_dropout_masks_differ_between_replays_and_follow_the_seed(device, name, monkeypatch):
    _, _, step = make_step(device, **NO_DROPOUT | {name: 0.5})
    monkeypatch.setattr(step, "_run", None)  # only a replay can work now

    def three_replays():
        torch.manual_seed(5)
        return [step(*sample([1, 3], device, SMALL)) for _ in range(3)]

    losses = three_replays()
    assert len(set(losses)) == 3
    assert three_replays() == losses


def test_recording_leaves_the_random_stream_alone(device):
    _, _, step = make_step(device, record=False)
    torch.manual_seed(3)
    step.record([sample([0], device, SMALL)])
    found = torch.rand(4, device=device)
    torch.manual_seed(3)
    assert torch.equal(found, torch.rand(4, device=device))


def test_a_recording_that_froze_its_dropout_is_caught_and_not_used(device, monkeypatch, caplog):
    def seed_from_the_host(device):
        return torch.full([1], torch.initial_seed(), dtype=torch.int32, device=device)

    monkeypatch.setattr(attention, "draw_seed", seed_from_the_host)
    _, _, step = make_step(device, attention_dropout=0.5)
    assert "not using CUDA graphs: the gradients differ" in caplog.text
    assert step._recordings == {}


def test_a_loss_that_reads_a_value_is_run_without_recording(device, caplog):
    def reading_loss(model, batch, labels):
        return squared_error(model, batch, labels) / labels.isfinite().sum().item()

    model, _, step = make_step(device, loss=reading_loss, **NO_DROPOUT)
    assert "not using CUDA graphs" in caplog.text
    expected = reading_loss(model, *unbundle(*sample([0, 1, 2], device)))
    assert step(*sample([0, 1, 2], device, LARGE)) == pytest.approx(expected.item(), rel=1e-4)


def test_the_evaluator_has_the_latest_weights_and_no_dropout(device):
    model, flat, step = make_step(device, torch.bfloat16, record=False)
    flat.values *= 3
    batch, _ = unbundle(*sample([1, 3], device))
    assert torch.equal(step.evaluator()(batch), deepcopy(model).bfloat16().eval()(batch))


def test_frozen_parameters_stay_out_of_the_flat_buffer(device):
    model = tiny_model(**NO_DROPOUT).to(device)
    model.encoder.requires_grad_(False)
    flat = FlatParameters(model.head.parameters())
    loss = Step(model, flat, squared_error, torch.bfloat16)(*sample([3, 4], device))
    assert loss == pytest.approx(
        squared_error(model, *unbundle(*sample([3, 4], device))).item(), 0.05
    )
    assert flat.grads.any()


@pytest.mark.parametrize("preset", ["graphormer_slim", *["graphormer_paper_slim"] * GPU])
def test_fused_layers_compile_once_and_drop_what_plain_ones_drop(device, preset, caplog):
    torch.compiler.reset()
    counters.clear()
    model, flat, fused = make_step(device, record=False, preset=preset, dropout=0.2)
    plain = Step(model, flat, squared_error, torch.float32)
    fused.fuse(sample([0, 3], device))
    compiled = counters["stats"]["unique_graphs"]

    def results(step, rows):
        torch.manual_seed(1)
        flat.grads.zero_()
        return step(*sample(rows, device)), flat.grads.clone()

    for rows in ([1, 2], [5, 4, 3]):
        torch.testing.assert_close(results(fused, rows), results(plain, rows), atol=1e-4, rtol=1e-3)
    assert "not compiling" not in caplog.text
    assert 1 <= compiled == counters["stats"]["unique_graphs"] <= 2  # before and after attention


def fail(_):
    raise RuntimeError("no compiler\n\nand a page of advice")


def miscompile(model):
    model.encoder.layers[1].dropout.p = 0.0


@pytest.mark.parametrize(("compiler", "reason"), [(fail, "no compiler"), (miscompile, "differ")])
def test_layers_that_do_not_compile_correctly_stay_plain(
    device, monkeypatch, caplog, compiler, reason
):
    monkeypatch.setattr(fusion, "fuse_layers", compiler)
    _, _, step = make_step(device, record=False)
    plain = step._model
    step.fuse(sample([0, 3], device))
    assert step._model is plain
    assert "not compiling the layers" in caplog.messages[-1]
    assert reason in caplog.messages[-1]
    assert "advice" not in caplog.text
