"""Sums of rows from a small table, for indices with very many repeats."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# Elements of the indicator matrix at a time: enough to fill a GPU, or few enough for a CPU's cache.
_CHUNK = {"cuda": 2**25, "cpu": 2**20}


def sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    """``table[rows].sum(1)``, for a ``[R, heads]`` table and ``[pairs, terms]`` int64 rows.

    The rows of one pair must differ from each other. An embedding's backward would sort or
    scatter millions of indices into a few dozen rows; here the gradient is one matrix product.
    """
    return _SumRows.apply(table, rows)


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.table_size = len(table)
        return F.embedding_bag(rows, table.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (rows,) = ctx.saved_tensors
        precise = grad.to(torch.promote_types(grad.dtype, torch.float32))
        grad_table = precise.new_zeros(ctx.table_size, grad.shape[1])
        step = max(1, _CHUNK.get(grad.device.type, _CHUNK["cpu"]) // ctx.table_size)
        for some_rows, some_grad in zip(rows.split(step), precise.split(step), strict=True):
            indicator = precise.new_zeros(len(some_rows), ctx.table_size).scatter_(1, some_rows, 1)
            grad_table.addmm_(indicator.T, some_grad)
        return grad_table.to(grad.dtype), None
