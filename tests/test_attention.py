"""The attention operator against float64, on each of its paths that this machine has.

The "host" path is the CUDA source built for the CPU. test_kernel_build.py runs this file with it.
"""

import math
import os
from copy import deepcopy
from itertools import accumulate

import numpy as np
import pytest
import torch

from graphormer.data.batch import pack
from graphormer.ops import backend, torch_path
from graphormer.ops.attention import attention, attention_op

from .helpers import graphs_from, losses_of_a_short_training, random_digraph, tiny_model

PATHS = ["torch-cpu"]
if torch.cuda.is_available():
    PATHS += ["torch-gpu", "kernel-gpu"]
if "GRAPHORMER_HOST_KERNEL" in os.environ:
    torch.ops.load_library(os.environ["GRAPHORMER_HOST_KERNEL"])
    PATHS = ["kernel-host"]
KERNEL_PATHS = [path for path in PATHS if path.startswith("kernel")]

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
AWKWARD_SIZES = [1, 33, 2, 2, 17, 1, 16, 3]


@pytest.fixture(params=PATHS)
def device(request, monkeypatch):
    if request.param == "kernel-host":
        monkeypatch.setattr(backend, "_choose", lambda *_: torch.ops.graphormer_kernel)
    monkeypatch.setattr(backend, "_requested", "cuda" if "kernel" in request.param else "torch")
    torch.manual_seed(0)
    return torch.device("cuda" if request.param.endswith("gpu") else "cpu")


def offsets(sizes, device):
    return [torch.tensor([0, *accumulate(n**p for n in sizes)], device=device) for p in (1, 2)]


def random_inputs(sizes, heads, head_size, dtype, device):
    tokens, pairs = sum(sizes), sum(n * n for n in sizes)
    shapes = [(tokens, 3, heads, head_size), (pairs, heads), (tokens, heads, head_size)]
    return [torch.randn(shape).to(device, dtype) for shape in shapes]


def by_the_equation(qkv, bias, sizes, mask=None):
    outputs = []
    squares = [n * n for n in sizes]
    masks = (torch.ones_like(bias) if mask is None else mask.to(bias.dtype)).split(squares)
    for n, graph, b, m in zip(sizes, qkv.split(sizes), bias.split(squares), masks, strict=True):
        q, k, v = graph.unbind(1)
        scores = torch.einsum("ihd,jhd->ijh", q, k) / math.sqrt(q.shape[-1]) + b.view(n, n, -1)
        outputs.append(torch.einsum("ijh,jhd->ihd", scores.softmax(1) * m.view(n, n, -1), v))
    return torch.cat(outputs)


def with_gradients(function, qkv, bias, grad_out):
    """The output, and the gradients of q, k, v and the bias."""
    qkv, bias = qkv.detach().requires_grad_(), bias.detach().requires_grad_()
    out = function(qkv, bias)
    grad_qkv, grad_bias = torch.autograd.grad(out, (qkv, bias), grad_out)
    return [out.detach(), *grad_qkv.unbind(1), grad_bias]


def operator(sizes, dropout=0.0, seed=7):
    def run(qkv, bias):
        seeds = torch.tensor([seed], dtype=torch.int32, device=qkv.device) if dropout else None
        return attention_op(qkv, bias, *offsets(sizes, qkv.device), seeds, dropout)[0]

    return run


def dropout_mask(sizes, heads, dropout, device, seed=7):
    """Read the forward pass's mask: with equal scores and one-hot values, it is the output."""
    qkv = torch.zeros(sum(sizes), 3, heads, max(sizes), device=device)
    qkv[:, 2] = torch.cat([torch.eye(n, max(sizes)) for n in sizes])[:, None]
    bias = torch.zeros(sum(n * n for n in sizes), heads, device=device)
    out = operator(sizes, dropout, seed)(qkv, bias).split(sizes)
    return torch.cat(
        [n * o[..., :n].mT.reshape(-1, heads) for n, o in zip(sizes, out, strict=True)]
    )


def assert_accurate(sizes, inputs, dropout=0.0, mask=None):
    """The error is at most twice that of plain PyTorch at the same precision, plus rounding."""

    def plain(qkv, bias):
        return by_the_equation(qkv, bias, sizes, mask)

    exact = with_gradients(plain, *(x.double() for x in inputs))
    same_precision = with_gradients(plain, *inputs)
    ours = with_gradients(operator(sizes, dropout), *inputs)
    for name, found, rival, truth in zip("oqkvb", ours, same_precision, exact, strict=True):
        assert (found.dtype, found.shape) == (inputs[0].dtype, truth.shape)
        rounding = max(torch.finfo(found.dtype).eps, 4e-6) * truth.abs().max().clamp(min=1)
        assert (found - truth).abs().max() <= 2 * (rival - truth).abs().max() + rounding, name


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("head_size", [1, 7, 10, 16, 24, 31, 32, 33, 64])
def test_types_and_head_sizes(device, dtype, head_size):
    assert_accurate(AWKWARD_SIZES, random_inputs(AWKWARD_SIZES, 3, head_size, dtype, device))


@pytest.mark.parametrize("heads", [1, 8, 9, 32])
@pytest.mark.parametrize("sizes", [[1], [1] * 40, [15, 16, 17], [65, 5]], ids=lambda s: str(s[:3]))
def test_graph_sizes_and_head_counts(device, sizes, heads):
    assert_accurate(sizes, random_inputs(sizes, heads, 10, torch.float32, device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_the_largest_graph(device, dtype):
    sizes = [2, 1025]  # 1,024 nodes and the virtual one
    assert_accurate(sizes, random_inputs(sizes, 1, 10, dtype, device))


def test_no_graphs(device):
    results = with_gradients(operator([], 0.1), *random_inputs([], 4, 16, torch.float32, device))
    assert [tuple(x.shape) for x in results] == [(0, 4, 16)] * 4 + [(0, 4)]


def test_scores_too_large_for_a_naive_softmax(device):
    qkv, bias, grad_out = random_inputs([9, 4], 2, 16, torch.float32, device)
    for shift in (500, -500):
        found = with_gradients(operator([9, 4]), qkv, bias + shift, grad_out)
        torch.testing.assert_close(
            found, with_gradients(operator([9, 4]), qkv, bias, grad_out), atol=1e-3, rtol=1e-3
        )


def test_minus_infinity_masks_a_pair(device):
    qkv, bias, grad_out = random_inputs([6], 2, 16, torch.float32, device)
    bias.view(6, 6, 2)[:, [0, 1, 4]] = -math.inf
    assert_accurate([6], [qkv, bias, grad_out])


def test_a_token_with_every_pair_masked_gets_zeros(device):
    qkv, bias, grad_out = random_inputs([4], 2, 16, torch.float32, device)
    bias.view(4, 4, 2)[2] = -math.inf
    out, grad_q, *others = with_gradients(operator([4]), qkv, bias, grad_out)
    assert not out[2].any()
    assert not grad_q[2].any()
    assert all(x.isfinite().all() for x in [out, grad_q, *others])


def test_an_overflow_stays_visible_to_loss_scaling(device):
    qkv, bias, grad_out = random_inputs([5], 2, 24, torch.float16, device)
    grad_out[3, 1, 0] = math.inf
    _, *gradients = with_gradients(operator([5]), qkv, bias, grad_out)
    assert not any(gradient.isfinite().all() for gradient in gradients)


def test_strided_and_misaligned_inputs(device):
    qkv, bias, grad_out = random_inputs([5, 3], 2, 24, torch.float16, device)
    expected = with_gradients(operator([5, 3]), qkv, bias, grad_out)
    misaligned = torch.cat([qkv.new_zeros(1), qkv.flatten()])[1:].view_as(qkv)
    strided = [bias.T.contiguous().T, grad_out.mT.contiguous().mT]
    torch.testing.assert_close(with_gradients(operator([5, 3]), misaligned, *strided), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_backward_drops_what_forward_dropped(device, dtype):
    mask = dropout_mask(AWKWARD_SIZES, 9, 0.3, device)
    assert_accurate(AWKWARD_SIZES, random_inputs(AWKWARD_SIZES, 9, 24, dtype, device), 0.3, mask)


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.9])
def test_dropout_is_unbiased_and_independent(device, dropout):
    mask, other_seed = (dropout_mask([64] * 3, 8, dropout, device, seed) for seed in (7, 8))
    torch.testing.assert_close(mask, (mask > 0) / (1 - dropout))
    five_sigma = 5 / math.sqrt(mask.numel())
    assert abs((mask == 0).float().mean() - dropout) < five_sigma * math.sqrt(
        dropout * (1 - dropout)
    )
    # Another seed, the next head, the next key, the next query, the next graph.
    for other in [
        other_seed,
        mask.roll(1, 1),
        mask.roll(1, 0),
        mask.roll(64, 0),
        mask.roll(4096, 0),
    ]:
        assert abs(torch.corrcoef(torch.stack([mask, other]).flatten(1))[0, 1]) < five_sigma


def test_dropout_follows_torchs_seed(device):
    qkv, bias, _ = random_inputs([12], 4, 10, torch.float32, device)

    def two_calls():
        torch.manual_seed(1)
        return [attention(qkv, bias, *offsets([12], device), 0.5) for _ in range(2)]

    first, second = two_calls()
    assert not torch.equal(first, second)
    torch.testing.assert_close(two_calls(), [first, second], atol=0, rtol=0)


def test_results_repeat_exactly(device):
    inputs = random_inputs(AWKWARD_SIZES, 32, 24, torch.float16, device)
    first = with_gradients(operator(AWKWARD_SIZES, 0.1), *inputs)
    for _ in range(200 if device.type == "cuda" else 2):
        again = with_gradients(operator(AWKWARD_SIZES, 0.1), *inputs)
        assert all(map(torch.equal, again, first))


def test_autocast_does_not_reach_inside(device):
    inputs = random_inputs([7, 7], 2, 10, torch.float32, device)
    expected = with_gradients(operator([7, 7]), *inputs)
    with torch.autocast(device.type, torch.float16):
        torch.testing.assert_close(with_gradients(operator([7, 7]), *inputs), expected)


@pytest.mark.parametrize("dropout", [0.0, 0.2])
def test_opcheck(device, dropout):
    qkv, bias, _ = random_inputs([3, 5], 2, 10, torch.float32, device)
    seed = torch.tensor([3], dtype=torch.int32, device=device) if dropout else None
    arguments = (
        qkv.requires_grad_(),
        bias.requires_grad_(),
        *offsets([3, 5], device),
        seed,
        dropout,
    )
    assert set(torch.library.opcheck(attention_op, arguments).values()) == {"SUCCESS"}


def test_offsets_of_the_wrong_length_are_refused(device):
    qkv, bias, _ = random_inputs([3, 5], 2, 10, torch.float32, device)
    token_offsets, pair_offsets = offsets([3, 5], device)
    with pytest.raises((ValueError, RuntimeError), match="offsets"):
        attention(qkv, bias, token_offsets, pair_offsets[:2])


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
    batch, model = pack(graphs, range(len(sizes)), 5), tiny_model("graphormer_slim").eval()
    dtype = torch.float16 if precision == "fp16" else torch.float32
    found = results(deepcopy(model).to(device, dtype), batch.to(device))
    monkeypatch.setattr(backend, "_choose", lambda *_: torch_path)
    for ours, exact in zip(found, results(model.double(), batch), strict=True):
        assert ours.shape == exact.shape
        assert (ours - exact).norm() <= (1e-4 if precision == "fp32" else 2e-2) * exact.norm()


if KERNEL_PATHS:

    @pytest.mark.parametrize("device", KERNEL_PATHS, indirect=True)
    class TestKernel:
        @pytest.mark.parametrize("dtype", DTYPES, ids=str)
        @pytest.mark.parametrize("head_size", [1, 10, 16, 24, 32, 64])
        def test_passes_its_first_use_check(self, device, dtype, head_size):
            kernel = backend.path_for(torch.empty(head_size, dtype=dtype, device=device))
            assert kernel is torch.ops.graphormer_kernel
            backend.check_kernel(kernel, device, dtype, head_size)

        @pytest.mark.parametrize(
            ("token_offsets", "pair_offsets"),
            [([0, 3, 99], [0, 9, 34]), ([0, 3, 8], [0, 10, 34]), ([0, 3, 8], [0, -9, 34])],
        )
        def test_skips_a_graph_that_lies_outside_the_arrays(
            self, device, token_offsets, pair_offsets
        ):
            qkv, bias, grad_out = random_inputs([3, 5], 2, 10, torch.float32, device)
            wrong = [torch.tensor(x, device=device) for x in (token_offsets, pair_offsets)]
            out, *_ = with_gradients(lambda *x: attention(*x, *wrong), qkv, bias, grad_out)
            torch.testing.assert_close(out[:3], by_the_equation(qkv[:3], bias[:9], [3]))

        def test_trains_a_model_as_the_pytorch_path_does(self, device, monkeypatch):
            with_kernel = losses_of_a_short_training(device)
            monkeypatch.setattr(backend, "_choose", lambda *_: torch_path)
            assert with_kernel == pytest.approx(losses_of_a_short_training(device), rel=1e-3)
            assert with_kernel[-1] < with_kernel[0] / 2
