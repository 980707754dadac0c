"""Comparing a CUDA kernel with the PyTorch path, forward and backward, before trusting it."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from graphormer.ops import torch_path
from graphormer.ops.build import KernelError

PLEASE_REPORT = "Please report this, with your GPU and your versions of torch and CUDA"


def check_attention(path: Any, device: torch.device, dtype: torch.dtype, head_size: int) -> None:
    sizes, filler, heads = [37, 1, 2, 0, 9, 16], 19, 11
    tokens, random = sum(sizes) + filler, _random_source(device, dtype)
    token_offsets, pair_offsets = (
        torch.tensor([0, *accumulate(size**power for size in sizes)], device=device)
        for power in (1, 2)
    )
    qkv, grad_out = random(tokens, 3, heads, head_size), random(tokens, heads, head_size)
    bias = path.lay_out(random(int(pair_offsets[-1]) + filler, heads))
    seed = torch.tensor([12345], dtype=torch.int32, device=device)
    problem = (qkv, bias, token_offsets, pair_offsets, seed, 0.25)

    def results(path: Any) -> tuple[Tensor, ...]:
        out, log_sum = path.attention(*problem)
        grad_bias = torch.ones_like(bias, dtype=torch.float32)
        grad_qkv = path.attention_backward(grad_bias, grad_out, out, log_sum, *problem)
        return out, log_sum[:-filler], *grad_qkv.unbind(1), grad_bias - 1

    _compare(results, path, dtype)


def check_lookup(path: Any, device: torch.device, dtype: torch.dtype) -> None:
    items, terms, columns, first_row, rows_per_term = 389, 3, 37, 2, 5
    random = _random_source(device, dtype)
    table, grad_out = random(first_row + terms * rows_per_term, columns), random(items, columns)
    indices = random(items, terms).abs().mul(2).clamp(max=rows_per_term - 1).short()

    def results(path: Any) -> tuple[Tensor, ...]:
        return (
            path.lookup(table, indices, first_row, rows_per_term),
            path.lookup_backward(grad_out, indices, len(table), first_row, rows_per_term),
        )

    _compare(results, path, dtype)


def _random_source(device: torch.device, dtype: torch.dtype) -> Callable[..., Tensor]:
    generator = torch.Generator().manual_seed(0)  # leaves the user's random stream alone
    return lambda *shape: torch.randn(shape, generator=generator).to(device, dtype)


def _compare(results: Callable[[Any], tuple[Tensor, ...]], path: Any, dtype: torch.dtype) -> None:
    # The floor leaves room for TF32, in case the user allows it in the PyTorch path's products.
    tolerance = max(4 * torch.finfo(dtype).eps, 4e-3)
    try:
        found = results(path)
    except RuntimeError as error:
        raise KernelError(f"it does not run ({error}). {PLEASE_REPORT}") from error
    for ours, plain in zip(found, results(torch_path), strict=True):
        if not (ours - plain).abs().max() <= tolerance * plain.abs().max():
            raise KernelError(f"its results differ from the PyTorch path's. {PLEASE_REPORT}")
