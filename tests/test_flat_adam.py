"""The flat optimiser, driven as fairseq's trainer drives it, against ``torch.optim.AdamW``."""

import io
from copy import deepcopy

import pytest
import torch
from torch import nn

from graphormer.optim.flat_adam import FlatAdam, FlatAdamConfig
from graphormer.step.flat import FlatParameters

SETTINGS = {"adam_betas": "(0.8, 0.95)", "adam_eps": 1e-3, "weight_decay": 0.1, "lr": [0.05]}
SCALING = {"fp16_init_scale": 128, "fp16_scale_window": 3, "min_loss_scale": 1e-4}
SCALING |= {"fp16_scale_tolerance": 0.0, "threshold_loss_scale": None}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 3), nn.Tanh(), nn.Linear(3, 64), nn.Linear(64, 1))


def flat_adam(model, scales_loss=False):
    optimizer = FlatAdam(FlatAdamConfig(ranks=1, **SETTINGS, **SCALING), model.parameters())
    optimizer.scales_loss = scales_loss
    return optimizer


def loss(model, number):
    inputs = torch.randn(8, 5, generator=torch.Generator().manual_seed(number))
    return (model(inputs) - inputs[:, :1]).square().sum()


def update(model, optimizer, number, clip=2.0, factor=1.0):
    optimizer.set_lr(0.05 / (1 + number))
    optimizer.zero_grad()
    for half in (0, 1):  # as with --update-freq 2
        (factor * optimizer.loss_scale * loss(model, 2 * number + half)).backward()
    optimizer.all_reduce_grads(model)
    optimizer.multiply_grads(1 / 16)
    norm = optimizer.clip_grad_norm(clip)
    optimizer.step()
    return norm.item()


@pytest.mark.parametrize("clip", [0.0, 2.0])
@pytest.mark.parametrize("scales_loss", [False, True])
def test_it_makes_adamws_updates(clip, scales_loss):
    ours, theirs = network(), network()
    optimizer = flat_adam(ours, scales_loss)
    adamw = torch.optim.AdamW(theirs.parameters(), betas=(0.8, 0.95), eps=1e-3, weight_decay=0.1)
    norms = []
    for number in range(20):
        adamw.param_groups[0]["lr"] = 0.05 / (1 + number)
        adamw.zero_grad()
        ((loss(theirs, 2 * number) + loss(theirs, 2 * number + 1)) / 16).backward()
        norms.append(nn.utils.clip_grad_norm_(theirs.parameters(), clip or torch.inf).item())
        adamw.step()
        assert update(ours, optimizer, number, clip) == pytest.approx(norms[-1], rel=1e-4)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert min(norms) < 2 < max(norms)  # some updates were clipped, and some not


def test_an_overflow_skips_the_update_and_halves_the_scale_which_then_grows_back():
    model = network()
    optimizer, before = flat_adam(model, scales_loss=True), deepcopy(model.state_dict())
    with pytest.raises(OverflowError):
        update(model, optimizer, 0, factor=torch.inf)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    scales = []
    for number in range(3):
        update(model, optimizer, number)
        scales.append(optimizer.loss_scale)
    assert scales == [64, 64, 128]


def test_it_resumes_exactly_with_its_loss_scale():
    whole, resumed = network(), network()
    optimizer = flat_adam(whole, scales_loss=True)
    for number in range(4):
        update(whole, optimizer, number)
    torch.save([whole.state_dict(), optimizer.state_dict()], file := io.BytesIO())
    weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    resumed.load_state_dict(weights)
    again = flat_adam(resumed, scales_loss=True)
    again.load_state_dict(state)
    for number in range(4, 9):
        assert update(resumed, again, number) == update(whole, optimizer, number)
        assert again.loss_scale == optimizer.loss_scale > 128
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_the_norm_of_47_million_gradients_is_accurate():
    optimizer = flat_adam(nn.ParameterList([torch.zeros(47_000_000)]))
    optimizer.flat.grads.fill_(0.1)
    assert optimizer.clip_grad_norm(0).item() == pytest.approx(0.1 * 47e6**0.5, rel=1e-5)


def test_the_flat_order_which_checkpoints_depend_on():
    sizes = [3, 128, 20, 64, 1, 32]
    flat = FlatParameters(nn.Parameter(torch.full([size], float(size))) for size in sizes)
    assert flat.values.unique_consecutive().tolist() == [128, 64, 32, 20, 3, 1]
