"""The operators on the CPU's compiled kernels, which work in fp32 on torch's threads."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphormer.ops import _cpu
from graphormer.ops.offsets import graph_sizes

name = "compiled kernel"
heads_first = False


def attention(qkv: Tensor, *problem: Any) -> tuple[Tensor, Tensor]:
    out = torch.empty(len(qkv), *qkv.shape[2:], dtype=torch.float32)
    log_sum = out.new_empty(out.shape[:2])
    _attend(qkv, *problem, results={"out": out, "log_sum": log_sum})
    return out.to(qkv.dtype), log_sum


def attention_backward(
    grad_bias: Tensor, grad_out: Tensor, out: Tensor, log_sum: Tensor, qkv: Tensor, *problem: Any
) -> Tensor:
    shapes = (grad_bias.shape, grad_out.shape, log_sum.shape)
    if shapes != (problem[0].shape, qkv[:, 0].shape, qkv[:, 0, :, 0].shape):
        raise ValueError("the gradients do not match qkv and the bias")
    grad_qkv, total = torch.empty(qkv.shape, dtype=torch.float32), grad_bias.contiguous()
    given = {"grad_bias": total.numpy(), "grad_out": _fp32(grad_out), "log_sum": _fp32(log_sum)}
    _attend(qkv, *problem, results={"grad_qkv": grad_qkv}, **given)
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


def _attend(
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
    results: dict[str, Tensor],
    **given: NDArray[np.float32],
) -> None:
    real_tokens = graph_sizes(qkv, bias, token_offsets, pair_offsets).sum()
    arrays = {name: result.numpy() for name, result in results.items()}
    for array in arrays.values():
        array[real_tokens:] = 0
    _cpu.attention(
        _fp32(qkv),
        _fp32(bias),
        _array(token_offsets),
        _array(pair_offsets),
        0 if seed is None else int(seed),
        dropout,
        torch.get_num_threads(),
        **arrays,
        **given,
    )


def _array(x: Tensor) -> NDArray:
    return x.contiguous().numpy(force=True)


def _fp32(x: Tensor) -> NDArray[np.float32]:
    return _array(x.float())
