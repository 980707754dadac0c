"""The operators in plain PyTorch: what the kernels are checked against, and stand-ins for them.

Adjacent graphs of one size form a dense block, so nothing is padded, and a batch that is sorted by
size takes one round of calls for each size. It drops the same weights as the kernels.
"""

from functools import reduce
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from graphormer.ops.offsets import graph_sizes
from graphormer.ops.precision import at_least_fp32

name = "PyTorch path"
lay_out = Tensor.contiguous


class _Block(NamedTuple):
    """``graphs`` adjacent graphs of ``size`` tokens each, and heads-first views of them."""

    graphs: int
    size: int
    first_token: int
    first_pair: int

    def tokens(self, x: Tensor) -> Tensor:
        """``[tokens, heads, d]`` as ``[graphs, heads, size, d]``."""
        x = x[self.first_token : self.first_token + self.graphs * self.size]
        return x.view(self.graphs, self.size, *x.shape[1:]).transpose(1, 2)

    def pairs(self, x: Tensor) -> Tensor:
        """``[pairs, heads]`` as ``[graphs, heads, size, size]``."""
        x = x[self.first_pair : self.first_pair + self.graphs * self.size**2]
        return x.view(self.graphs, self.size, self.size, x.shape[1]).permute(0, 3, 1, 2)


def attention(
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    queries, keys, values = at_least_fp32(qkv).unbind(1)
    out, log_sum = queries.new_zeros(queries.shape), queries.new_zeros(*queries.shape[:2], 1)
    kept = None if seed is None else dropout_scales(seed, dropout, bias.shape, out.dtype)
    with torch.autocast(qkv.device.type, enabled=False):
        for block in _blocks(qkv, bias, token_offsets, pair_offsets):
            scores = _scores(block.tokens(queries), block.tokens(keys), block.pairs(bias))
            # The floors keep a fully masked row at zero, where -inf - -inf would be NaN.
            largest = scores.amax(-1, keepdim=True).clamp_min_(torch.finfo(out.dtype).min)
            weights = scores.sub_(largest).exp_()
            total = weights.sum(-1, keepdim=True).clamp_min_(1)
            if kept is not None:
                weights *= block.pairs(kept)
            torch.div(weights @ block.tokens(values), total, out=block.tokens(out))
            torch.add(largest, total.log_(), out=block.tokens(log_sum))
    return out.to(qkv.dtype), log_sum.squeeze(-1)


def attention_backward(
    grad_bias: Tensor,
    grad_out: Tensor,
    out: Tensor,
    log_sum: Tensor,
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> Tensor:
    grad_out, parts, log_sum = (
        at_least_fp32(grad_out),
        at_least_fp32(qkv).unbind(1),
        log_sum.unsqueeze(-1),
    )
    grad_qkv = grad_out.new_zeros(qkv.shape)
    grad_queries, grad_keys, grad_values = grad_qkv.unbind(1)
    scale = qkv.shape[-1] ** -0.5
    # The softmax's gradient needs Σ_j weight_ij grad_weight_ij, which equals grad_out_i · out_i.
    expected = (grad_out * out).sum(-1, keepdim=True)
    kept = None if seed is None else dropout_scales(seed, dropout, bias.shape, grad_out.dtype)
    with torch.autocast(qkv.device.type, enabled=False):
        for block in _blocks(qkv, bias, token_offsets, pair_offsets):
            q, k, v, grad = (block.tokens(x).contiguous() for x in (*parts, grad_out))
            weights = _scores(q, k, block.pairs(bias)).sub_(block.tokens(log_sum)).exp_()
            dropped = weights if kept is None else weights * block.pairs(kept)
            grad_scores = (grad @ v.mT).mul_(dropped)
            grad_scores.addcmul_(weights, block.tokens(expected), value=-1)
            block.pairs(grad_bias).add_(grad_scores)
            block.tokens(grad_values).copy_(dropped.mT @ grad)
            torch.mul(grad_scores @ k, scale, out=block.tokens(grad_queries))
            torch.mul(grad_scores.mT @ q, scale, out=block.tokens(grad_keys))
    return grad_qkv.to(qkv.dtype)


def lookup(table: Tensor, indices: Tensor, first_row: int, rows_per_term: int) -> Tensor:
    precise = at_least_fp32(table)
    terms = (F.embedding(rows, precise) for rows in _rows(indices, first_row, rows_per_term).T)
    return reduce(torch.add, terms).to(table.dtype)


def lookup_backward(
    grad_out: Tensor, indices: Tensor, rows: int, first_row: int, rows_per_term: int
) -> Tensor:
    precise = at_least_fp32(grad_out).contiguous()
    grad = precise.new_zeros(rows, precise.shape[1])
    for of_term in _rows(indices, first_row, rows_per_term).T:
        grad.index_add_(0, of_term, precise)
    return grad.to(grad_out.dtype)


def dropout_scales(seed: Tensor, dropout: float, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """0 for each dropped weight and ``1 / (1 - dropout)`` for the rest, as in ``csrc/dropout.cuh``.

    torch has no unsigned 32-bit arithmetic, so the constants are written as the int32 of the same
    bits, and the shifts are masked.
    """
    bits = torch.arange(shape.numel(), dtype=torch.int32, device=seed.device)
    bits.mul_(0x9E3779B1 - 2**32).bitwise_xor_(seed)
    bits.bitwise_xor_((bits >> 16).bitwise_and_(0xFFFF)).mul_(0x85EBCA6B - 2**32)
    bits.bitwise_xor_((bits >> 13).bitwise_and_(0x7FFFF)).mul_(0xC2B2AE35 - 2**32)
    return bits.ge_(int(dropout * 2**32) - 2**31).to(dtype).div_(1 - dropout).view(shape)


def _scores(q: Tensor, k: Tensor, bias: Tensor) -> Tensor:
    return (q @ k.mT).mul_(q.shape[-1] ** -0.5).add_(bias)


def _blocks(qkv: Tensor, bias: Tensor, *offsets: Tensor) -> list[_Block]:
    blocks, token, pair = [], 0, 0
    for size, run in groupby(filter(None, graph_sizes(qkv, bias, *offsets).tolist())):
        graphs = len(list(run))
        blocks.append(_Block(graphs, size, token, pair))
        token, pair = token + graphs * size, pair + graphs * size**2
    return blocks


def _rows(indices: Tensor, first_row: int, rows_per_term: int) -> Tensor:
    terms = torch.arange(indices.shape[1], device=indices.device)
    return indices + (first_row + rows_per_term * terms)
