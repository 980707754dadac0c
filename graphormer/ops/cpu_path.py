"""The operators on the CPU's compiled kernels, which work in fp32 on torch's threads."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphormer.ops import _cpu
from graphormer.ops.offsets import graph_sizes

name = "compiled kernel"
lay_out = Tensor.contiguous


def attention(qkv: Tensor, *problem: Any) -> tuple[Tensor, Tensor]:
    real_tokens, arguments = _checked(qkv, *problem)
    out = torch.empty(len(qkv), *qkv.shape[2:], dtype=torch.float32)
    log_sum = out.new_zeros(out.shape[:2])
    out[real_tokens:] = 0
    _cpu.attention(*arguments, log_sum=log_sum.numpy(), out=out.numpy())
    return out.to(qkv.dtype), log_sum


def attention_backward(
    grad_bias: Tensor, grad_out: Tensor, out: Tensor, log_sum: Tensor, qkv: Tensor, *problem: Any
) -> Tensor:
    real_tokens, arguments = _checked(qkv, *problem)
    shapes = (grad_bias.shape, grad_out.shape, log_sum.shape)
    if shapes != (problem[0].shape, qkv[:, 0].shape, qkv[:, 0, :, 0].shape):
        raise ValueError("the gradients do not match qkv and the bias")
    grad_qkv, total = torch.empty(qkv.shape, dtype=torch.float32), grad_bias.contiguous()
    grad_qkv[real_tokens:] = 0
    _cpu.attention(
        *arguments,
        log_sum=_fp32(log_sum),
        grad_out=_fp32(grad_out),
        grad_qkv=grad_qkv.numpy(),
        grad_bias=total.numpy(),
    )
    grad_bias.copy_(total)  # nothing to do, unless it lies heads first
    return grad_qkv.to(qkv.dtype)


def lookup(table: Tensor, indices: Tensor, first_row: int, rows_per_term: int) -> Tensor:
    out = torch.zeros(len(indices), table.shape[1], dtype=torch.float32)
    _cpu.lookup(_fp32(table), out.numpy(), _array(indices), first_row, rows_per_term, False)
    return out.to(table.dtype)


def lookup_backward(
    grad_out: Tensor, indices: Tensor, rows: int, first_row: int, rows_per_term: int
) -> Tensor:
    grad = torch.zeros(rows, grad_out.shape[1], dtype=torch.float32)
    _cpu.lookup(grad.numpy(), _fp32(grad_out), _array(indices), first_row, rows_per_term, True)
    return grad.to(grad_out.dtype)


def _checked(
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> tuple[int, tuple[NDArray, NDArray, NDArray, NDArray, int, float, int]]:
    """The number of tokens before the filler, and the arguments that both passes take."""
    real_tokens = int(graph_sizes(qkv, bias, token_offsets, pair_offsets).sum())
    arrays = _fp32(qkv), _fp32(bias), _array(token_offsets), _array(pair_offsets)
    return real_tokens, (
        *arrays,
        0 if seed is None else int(seed),
        dropout,
        torch.get_num_threads(),
    )


def _array(x: Tensor) -> NDArray:
    return x.contiguous().numpy(force=True)


def _fp32(x: Tensor) -> NDArray[np.float32]:
    return _array(x.float())
