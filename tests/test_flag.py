"""FLAG, against its definition and through the real fairseq-train."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch

from graphormer.data.bundle import bundle
from graphormer.data.capacity import Capacity, fill
from graphormer.step import step as step_module
from graphormer.step.adversarial import Flag
from graphormer.step.flat import FlatParameters
from graphormer.step.step import Step

from . import tape
from .fairseq_runs import TINY
from .helpers import as_arrays, random_digraph, squared_error, tiny_model
from .paths import GPU
from .toy_table import FLAT, NO_DROPOUT, train, train_on_two_ranks, validate, weights

DEVICES = ["cpu", *[pytest.param("cuda", id="gpu")] * GPU]
WITH_FLAG = ["--task", "graph_prediction_with_flag"]


def by_definition(model, batch, labels, m, step, mag):
    """The mean loss, with its gradient left in the model. A hook perturbs the atoms' embeddings."""
    width = model.config.encoder_embed_dim
    uniform = torch.rand(len(batch.node_features), width, device=model.device)
    delta, total = (2 * uniform - 1) * (mag / math.sqrt(width) if mag else step), 0
    is_node = torch.ones_like(uniform).index_fill(0, batch.virtual_tokens, 0)
    for _ in range(m):
        delta = delta.detach().requires_grad_()
        with model.encoder.node_input.register_forward_hook(
            lambda module, inputs, h, delta=delta: h + delta * is_node
        ):
            loss = squared_error(model, batch, labels) / m
        loss.backward()
        total += loss.item()
        delta = delta.detach() + step * delta.grad.sign()
        delta = delta.renorm(p=2, dim=0, maxnorm=mag) if mag else delta
    return total


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("preset", ["graphormer_paper_slim", "gin_virtual"])
@pytest.mark.parametrize("settings", [(1, 0.1, 0), (3, 0.02, 0), (4, 0.02, 0.1)], ids=str)
def test_a_recorded_step_follows_the_definition(monkeypatch, device, preset, settings):
    if device == "cpu":
        monkeypatch.setattr(step_module, "CudaRecorder", tape.TapeRecorder)
    torch.manual_seed(0)
    no_dropout = {"attention_dropout": 0.0} if "graphormer" in preset else {}
    model = tiny_model(preset, dropout=0.0, **no_dropout)
    random = np.random.default_rng(0)
    graphs = [as_arrays(random_digraph(random, n)) for n in (3, 7, 1)]
    real = model.batch(graphs), torch.tensor([[1.0], [-2.0], [0.5]])
    batch, labels = fill(*real, Capacity(4, 24, 100, 24))
    data, layout = bundle(batch, labels)
    plain = deepcopy(model.to(device))
    step = Step(
        model, FlatParameters(model.parameters()), squared_error, torch.float32, Flag(*settings)
    )
    step.record([(data.to(device), layout)])
    monkeypatch.setattr(step, "_run", None)  # only a replay can work now

    torch.manual_seed(1)
    found = step(data.to(device), layout)
    torch.manual_seed(1)
    expected = by_definition(plain, batch.to(device), labels.to(device), *settings)
    assert found == pytest.approx(expected, rel=1e-4)
    ours, theirs = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (model, plain))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("gin_virtual", {}),
        ("gcn_virtual", {}),
        ("graphormer_slim", {"edge_encoding": "values", "laplacian_dim": 2}),
        ("graphormer_slim", {"edge_encoding": "nodes"}),
    ],
    ids=str,
)
def test_a_16_bit_step_is_recorded_and_is_near_fp32(monkeypatch, device, dtype, preset, changes):
    if device == "cpu":
        monkeypatch.setattr(step_module, "CudaRecorder", tape.TapeRecorder)
    torch.manual_seed(0)
    model, random = tiny_model(preset, dropout=0.0, **changes), np.random.default_rng(0)
    batch = model.batch([as_arrays(random_digraph(random, 3 + n % 5)) for n in range(30)])
    data, layout = bundle(*fill(batch, torch.rand(30, 1), Capacity(32, 200, 1200, 200)))
    data, flat = data.to(device), FlatParameters(model.to(device).parameters())

    def gradient(dtype):
        step = Step(model, flat, squared_error, dtype, Flag(2, 0.001, 0))
        step.record([(data, layout)])
        assert step._recordings
        torch.manual_seed(1)
        step(data, layout)
        return flat.grads.clone()

    assert torch.cosine_similarity(gradient(dtype), gradient(torch.float32), 0) > 0.95


def test_each_pass_is_worse_than_the_last_and_within_the_bound():
    torch.manual_seed(0)
    model, losses = tiny_model().eval(), []
    batch = model.batch(["CCO", "c1ccccc1N"])
    for delta in Flag(4, 0.002, 0.02).perturbations(model, batch):
        (loss := model(batch, delta).sum()).backward()
        losses.append(loss.item())
        assert delta.norm(dim=1).max() <= 0.02 + 1e-7
        assert not delta.grad[batch.virtual_tokens].any()
    assert losses == sorted(set(losses))


@pytest.mark.parametrize(
    ("criterion", "targets", "arch"),
    [
        ("l1_loss_with_flag", "mass,oxygens", ["graphormer_slim", *TINY]),
        ("mse_loss", "oxygens", ["gcn_virtual", *TINY[:4]]),
        ("binary_logloss_with_flag", "has N,long", ["graphormer_paper_slim", *TINY]),
        ("multiclass_cross_entropy_with_flag", "count O", ["gin_virtual", *TINY[:4]]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_the_fast_step_and_fairseqs_make_the_same_updates(data, tmp_path, criterion, targets, arch):
    extra = [*WITH_FLAG, "--criterion", criterion, "--flag-mag", 0, "--flag-step-size", 0.01]
    extra += ["--adam-eps", 1e-14, "--lr", 1e-4, "--log-interval", 1]
    plain, fast, unperturbed = (
        train(data, tmp_path / name, *extra, *more, targets=targets, arch=arch).each_update("loss")
        for name, more in [("a", []), ("b", FLAT), ("c", [*FLAT, "--flag-step-size", 0])]
    )
    assert fast == pytest.approx(plain, abs=2e-3)
    assert fast != pytest.approx(unperturbed, abs=1e-4)
    assert validate(tmp_path / "b/checkpoint_last.pt").stats("valid")


@pytest.mark.parametrize("optimizer", ["sgd", "flat_adam"])
def test_passes_without_a_perturbation_add_up_to_one_plain_pass(data, tmp_path, optimizer):
    extra = ["--optimizer", optimizer, "--batch-size", 20, *NO_DROPOUT]
    extra += ["--adam-eps", 1e-2] * (optimizer == "flat_adam")
    train(data, tmp_path / "plain", *extra, "--batch-size", 40)
    train_on_two_ranks(
        data, tmp_path / "flag", *extra, *WITH_FLAG, "--flag-step-size", 0, "--flag-mag", 0
    )
    found, expected = (
        weights(tmp_path / name / "checkpoint_last.pt") for name in ("flag", "plain")
    )
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("wrong", [["--flag-m", 0], ["--flag-mag=-1"], ["--flag-step-size=-1"]])
def test_an_impossible_setting_is_refused(data, tmp_path, wrong):
    assert "error: --flag-" in train(data, tmp_path, *WITH_FLAG, *wrong, status=1).log


def test_the_criterions_alias_alone_is_no_flag_and_says_so(data, tmp_path):
    assert "FLAG is off" in train(data, tmp_path, "--criterion", "l1_loss_with_flag").log
