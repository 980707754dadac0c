"""The attention operator against float64, on each of its paths that this machine has."""

import math
from itertools import accumulate
from types import SimpleNamespace

import pytest
import torch

from graphormer.ops import backend, checks, torch_path
from graphormer.ops.attention import SharedBias, attention_backward_op, attention_op
from graphormer.ops.dropout import Dropout, draw_seed

from .paths import KERNEL_PATHS

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
AWKWARD_SIZES = [1, 33, 2, 2, 17, 1, 16, 3]

# Tensor cores take only 16 bits, so each behaviour is tested in both widths.
both_widths = pytest.mark.parametrize("dtype", DTYPES[:2], ids=str)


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


def dropout_mask(sizes, heads, dropout, device, dtype, seed=7):
    """Read the forward pass's mask: with equal scores and one-hot values, it is the output."""
    qkv = torch.zeros(sum(sizes), 3, heads, 32, device=device, dtype=dtype)
    qkv[:, 2] = torch.cat([torch.eye(n, 32) for n in sizes])[:, None]
    bias = qkv.new_zeros(sum(n * n for n in sizes), heads)
    out = operator(sizes, dropout, seed)(qkv, bias).float().split(sizes)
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
        error, bound = (found - truth).abs().max(), 2 * (rival - truth).abs().max() + rounding
        assert error.item() <= bound.item(), name


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("head_size", [1, 2, 7, 10, 16, 24, 31, 32, 33, 64])
def test_types_and_head_sizes(device, dtype, head_size):
    assert_accurate(AWKWARD_SIZES, random_inputs(AWKWARD_SIZES, 3, head_size, dtype, device))


@both_widths
@pytest.mark.parametrize("heads", [1, 8, 9, 32])
@pytest.mark.parametrize("sizes", [[1], [1] * 40, [15, 16, 17], [65, 5]], ids=lambda s: str(s[:3]))
def test_graph_sizes_and_head_counts(device, dtype, sizes, heads):
    assert_accurate(sizes, random_inputs(sizes, heads, 10, dtype, device))


@both_widths
def test_a_bias_that_lies_heads_first(device, dtype):
    qkv, bias, grad_out = random_inputs(AWKWARD_SIZES, 5, 24, dtype, device)
    run = operator(AWKWARD_SIZES, 0.3)
    found = with_gradients(run, qkv, bias.T.contiguous().T, grad_out)
    torch.testing.assert_close(found, with_gradients(run, qkv, bias, grad_out))


@both_widths
@pytest.mark.parametrize("sizes", [[], [0, 0], [5, 0, 18, 0]], ids=str)
@pytest.mark.parametrize("filler", [1, 40])
def test_filler_gets_zeros_and_changes_nothing(device, dtype, sizes, filler):
    inputs = random_inputs(sizes, 3, 10, dtype, device)
    filled = [torch.cat([x, x.new_full((filler, *x.shape[1:]), math.nan)]) for x in inputs]
    run = operator(sizes, 0.2)
    for found, real in zip(with_gradients(run, *filled), with_gradients(run, *inputs), strict=True):
        assert torch.equal(found, torch.cat([real, real.new_zeros(filler, *real.shape[1:])]))


@both_widths
def test_the_largest_graph(device, dtype):
    sizes = [2, 1025]  # 1,024 nodes and the virtual one
    assert_accurate(sizes, random_inputs(sizes, 1, 10, dtype, device))


@both_widths
def test_no_graphs(device, dtype):
    results = with_gradients(operator([], 0.1), *random_inputs([], 4, 16, dtype, device))
    assert [tuple(x.shape) for x in results] == [(0, 4, 16)] * 4 + [(0, 4)]


@both_widths
def test_scores_too_large_for_a_naive_softmax(device, dtype):
    qkv, bias, grad_out = random_inputs([19, 4], 2, 16, dtype, device)
    expected = with_gradients(operator([19, 4]), qkv, bias.round(), grad_out)
    for shift in (500, -500):
        found = with_gradients(operator([19, 4]), qkv, bias.round() + shift, grad_out)
        torch.testing.assert_close(found, expected, atol=3e-3, rtol=3e-3)


@both_widths
def test_minus_infinity_masks_a_pair(device, dtype):
    qkv, bias, grad_out = random_inputs([20], 2, 16, dtype, device)
    bias.view(20, 20, 2)[:, [*range(16), 18]] = -math.inf
    assert_accurate([20], [qkv, bias, grad_out])


@both_widths
def test_a_token_with_every_pair_masked_gets_zeros(device, dtype):
    qkv, bias, grad_out = random_inputs([4], 2, 16, dtype, device)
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
    strided = [bias.repeat(1, 2)[:, :2], grad_out.mT.contiguous().mT]
    torch.testing.assert_close(with_gradients(operator([5, 3]), misaligned, *strided), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_backward_drops_what_forward_dropped(device, dtype):
    sizes = [1, 31, 2, 17, 16, 3]
    mask = (dropout_mask(sizes, 9, 0.3, device, dtype) > 0).double() / 0.7
    assert_accurate(sizes, random_inputs(sizes, 9, 24, dtype, device), 0.3, mask)


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.9])
def test_dropout_is_unbiased_and_independent(device, dropout):
    mask, other_seed = (dropout_mask([32] * 12, 8, dropout, device, torch.half, s) for s in (7, 8))
    torch.testing.assert_close(mask, (mask > 0) / (1 - dropout), atol=0, rtol=1e-3)
    five_sigma = 5 / math.sqrt(mask.numel())
    assert abs((mask == 0).float().mean() - dropout) < five_sigma * math.sqrt(
        dropout * (1 - dropout)
    )
    # Another seed, the next head, the next key, the next query, the next graph.
    for other in [
        other_seed,
        mask.roll(1, 1),
        mask.roll(1, 0),
        mask.roll(32, 0),
        mask.roll(1024, 0),
    ]:
        assert abs(torch.corrcoef(torch.stack([mask, other]).flatten(1))[0, 1]) < five_sigma


def test_dropout_follows_torchs_seed(device):
    qkv, bias, _ = random_inputs([12], 4, 10, torch.float32, device)

    def two_calls():
        torch.manual_seed(1)
        return [SharedBias(bias, *offsets([12], device)).attend(qkv, 0.5) for _ in range(2)]

    first, second = two_calls()
    assert not torch.equal(first, second)
    torch.testing.assert_close(two_calls(), [first, second], atol=0, rtol=0)


def test_dropout_outside_attention_has_the_same_hash():
    x = torch.randn(7, 13, requires_grad=True)
    torch.manual_seed(1)
    scales = torch_path.dropout_scales(draw_seed(x.device), 0.3, x.shape, x.dtype)
    torch.manual_seed(1)
    found = Dropout(0.3)(x)
    found.sum().backward()
    torch.testing.assert_close((found, x.grad), (x * scales, scales))


@both_widths
@pytest.mark.parametrize("used", [[0, 1, 2], [0, 2], [1]], ids=str)
def test_a_shared_bias_gets_the_sum_of_the_layers_gradients(device, dtype, used):
    layers = [random_inputs([18, 4], 3, 10, dtype, device) for _ in range(3)]
    values = layers[0][1].float().requires_grad_()
    bias = SharedBias(values, *offsets([18, 4], device))
    outs = [bias.attend(qkv.requires_grad_()) for qkv, *_ in layers]
    loss = sum((outs[n] * layers[n][2]).sum() for n in used)
    torch.autograd.grad(loss, layers[used[-1]][0], retain_graph=True)  # must leave nothing behind
    (found,) = torch.autograd.grad(loss, values)

    one_by_one = [
        with_gradients(operator([18, 4]), layers[n][0], values.to(dtype), layers[n][2])[-1].float()
        for n in used
    ]
    rounding = 2 * torch.finfo(dtype).eps * found.abs().max().item()
    torch.testing.assert_close(found, sum(one_by_one), atol=rounding, rtol=0)


def test_the_shared_gradient_is_one_buffer_and_is_not_rounded_to_16_bits(device, monkeypatch):
    qkv, values, grad_out = random_inputs([6], 2, 10, torch.bfloat16, device)
    path, sums = backend.attention_path(qkv), []
    spy = SimpleNamespace(attention=path.attention, lay_out=path.lay_out)
    spy.attention_backward = lambda *x: sums.append(x[0]) or path.attention_backward(*x)
    monkeypatch.setattr(backend, "_attention_path", lambda *_: spy)

    def gradient(layers):
        bias = SharedBias(values.requires_grad_(), *offsets([6], device))
        outs = [bias.attend(qkv) for _ in range(layers)]
        return torch.autograd.grad(outs, values, [grad_out] * layers)[0]

    # In bf16 the sum would stop growing at 256 times its addend.
    torch.testing.assert_close(gradient(512), 512 * gradient(1))
    assert len({total.data_ptr() for total in sums[:512]}) == 1


def test_results_repeat_exactly(device):
    inputs = random_inputs(AWKWARD_SIZES, 32, 24, torch.float16, device)
    first = with_gradients(operator(AWKWARD_SIZES, 0.1), *inputs)
    for _ in range(200 if device.type == "cuda" else 3):
        again = with_gradients(operator(AWKWARD_SIZES, 0.1), *inputs)
        assert all(map(torch.equal, again, first))


def test_autocast_does_not_reach_inside(device):
    inputs = random_inputs([7, 7], 2, 10, torch.float32, device)
    expected = with_gradients(operator([7, 7]), *inputs)
    with torch.autocast(device.type, torch.float16):
        torch.testing.assert_close(with_gradients(operator([7, 7]), *inputs), expected)


@both_widths
@pytest.mark.parametrize("dropout", [0.0, 0.2])
def test_opcheck(device, dtype, dropout):
    qkv, bias, grad_out = random_inputs([3, 5], 2, 10, dtype, device)
    seed = torch.tensor([3], dtype=torch.int32, device=device) if dropout else None
    problem = (qkv, bias, *offsets([3, 5], device), seed, dropout)
    backward = (torch.ones_like(bias).float(), grad_out, *attention_op(*problem), *problem)
    assert set(torch.library.opcheck(attention_backward_op, backward).values()) == {"SUCCESS"}
    qkv.requires_grad_(), bias.requires_grad_()
    assert set(torch.library.opcheck(attention_op, problem).values()) == {"SUCCESS"}


def test_offsets_of_the_wrong_length_are_refused(device):
    qkv, bias, _ = random_inputs([3, 5], 2, 10, torch.float32, device)
    token_offsets, pair_offsets = offsets([3, 5], device)
    with pytest.raises((ValueError, RuntimeError), match="offsets"):
        SharedBias(bias, token_offsets, pair_offsets[:2]).attend(qkv)


WRONG_OFFSETS = [([0, 3, 99], [0, 9, 34]), ([0, 3, 8], [0, 10, 34]), ([0, 3, 8], [0, -9, 34])]


@pytest.mark.parametrize("wrong", [*WRONG_OFFSETS, ([0, 5, 0], [0, 25, 50]), ([1, 4], [0, 9])])
def test_the_cpu_refuses_offsets_that_do_not_fit(wrong):
    qkv, bias, _ = random_inputs([3, 5], 2, 10, torch.float32, "cpu")
    with pytest.raises(ValueError, match="offsets"):
        SharedBias(bias, *map(torch.tensor, wrong)).attend(qkv)


if KERNEL_PATHS:

    @pytest.mark.parametrize("device", KERNEL_PATHS, indirect=True)
    class TestKernel:
        @pytest.mark.parametrize("dtype", DTYPES, ids=str)
        @pytest.mark.parametrize("head_size", [1, 10, 16, 24, 32, 64])
        def test_passes_its_first_use_check(self, device, dtype, head_size):
            path = backend.attention_path(torch.empty(head_size, dtype=dtype, device=device))
            assert "CUDA kernel" in path.name
            checks.check_attention(path, device, dtype, head_size)

        @pytest.mark.parametrize("wrong", WRONG_OFFSETS)
        def test_skips_a_graph_that_lies_outside_the_arrays(self, device, wrong):
            qkv, bias, grad_out = random_inputs([3, 5], 2, 10, torch.float16, device)
            wrong = [torch.tensor(x, device=device) for x in wrong]
            out, *_ = with_gradients(
                lambda x, b: SharedBias(b, *wrong).attend(x), qkv, bias, grad_out
            )
            assert torch.equal(out[:3], operator([3])(qkv[:3], bias[:9]))
