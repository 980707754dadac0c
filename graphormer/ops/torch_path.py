"""The attention operator in plain PyTorch: the CPU's path, and the GPU's without the kernel.

Adjacent graphs of one size form a dense block, so nothing is padded, and a batch that is sorted by
size takes one round of calls for each size. It drops the same weights as the kernel.
"""

from itertools import groupby, pairwise
from typing import NamedTuple

import torch
from torch import Tensor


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


def forward(
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    queries, keys, values = _precise(qkv).unbind(1)
    out, log_sum = queries.new_empty(queries.shape), queries.new_empty(*queries.shape[:2], 1)
    kept = None if seed is None else dropout_scales(seed, dropout, bias.shape, out.dtype)
    with torch.autocast(qkv.device.type, enabled=False):
        for block in _blocks(token_offsets, pair_offsets, len(qkv), len(bias)):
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


def backward(
    grad_out: Tensor,
    out: Tensor,
    log_sum: Tensor,
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    grad_out, parts, log_sum = _precise(grad_out), _precise(qkv).unbind(1), log_sum.unsqueeze(-1)
    grad_qkv, grad_bias = grad_out.new_empty(qkv.shape), bias.new_empty(bias.shape)
    grad_queries, grad_keys, grad_values = grad_qkv.unbind(1)
    scale = qkv.shape[-1] ** -0.5
    # The softmax's gradient needs Σ_j weight_ij grad_weight_ij, which equals grad_out_i · out_i.
    expected = (grad_out * out).sum(-1, keepdim=True)
    kept = None if seed is None else dropout_scales(seed, dropout, bias.shape, grad_out.dtype)
    with torch.autocast(qkv.device.type, enabled=False):
        for block in _blocks(token_offsets, pair_offsets, len(qkv), len(bias)):
            q, k, v, grad = (block.tokens(x).contiguous() for x in (*parts, grad_out))
            weights = _scores(q, k, block.pairs(bias)).sub_(block.tokens(log_sum)).exp_()
            dropped = weights if kept is None else weights * block.pairs(kept)
            grad_scores = (grad @ v.mT).mul_(dropped)
            grad_scores.addcmul_(weights, block.tokens(expected), value=-1)
            block.pairs(grad_bias).copy_(grad_scores)
            block.tokens(grad_values).copy_(dropped.mT @ grad)
            torch.mul(grad_scores @ k, scale, out=block.tokens(grad_queries))
            torch.mul(grad_scores.mT @ q, scale, out=block.tokens(grad_keys))
    return grad_qkv.to(qkv.dtype), grad_bias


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


def _precise(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _scores(q: Tensor, k: Tensor, bias: Tensor) -> Tensor:
    return (q @ k.mT).mul_(q.shape[-1] ** -0.5).add_(bias)


def _blocks(token_offsets: Tensor, pair_offsets: Tensor, tokens: int, pairs: int) -> list[_Block]:
    sizes = [stop - start for start, stop in pairwise(token_offsets.tolist())]
    pair_counts = [stop - start for start, stop in pairwise(pair_offsets.tolist())]
    if pair_counts != [size**2 for size in sizes] or (tokens, pairs) != (
        sum(sizes),
        sum(pair_counts),
    ):
        raise ValueError("the offsets do not describe these tokens and pairs")
    blocks, token, pair = [], 0, 0
    for size, run in groupby(filter(None, sizes)):
        graphs = len(list(run))
        blocks.append(_Block(graphs, size, token, pair))
        token, pair = token + graphs * size, pair + graphs * size**2
    return blocks
