"""Sums of rows from a small table, as the torch operator ``graphormer::lookup``.

All the model's embeddings are of this kind. Their indices repeat very often, which is the worst
case for an embedding's own backward pass, since that sorts them.
"""

from typing import Any

import torch
from torch import Tensor

from graphormer.ops.backend import lookup_path


def lookup(table: Tensor, indices: Tensor, first_row: int = 0, rows_per_term: int = 0) -> Tensor:
    """``out_i = Σ_n table[first_row + n·rows_per_term + indices[i, n]]``

    ``table`` is ``[rows, columns]``, and ``indices`` is ``[items, terms]`` of uint8 or int16.
    A row outside the table is an ``IndexError`` or, from the CUDA kernel, NaN. On a GPU the
    gradient repeats bit for bit only if no two terms share a row.
    """
    return lookup_op(table, indices.short(), first_row, rows_per_term)


@torch.library.custom_op("graphormer::lookup", mutates_args=())
def lookup_op(table: Tensor, indices: Tensor, first_row: int, rows_per_term: int) -> Tensor:
    return lookup_path(table).lookup(table, indices, first_row, rows_per_term)


@torch.library.custom_op("graphormer::lookup_backward", mutates_args=())
def lookup_backward_op(
    grad_out: Tensor, indices: Tensor, rows: int, first_row: int, rows_per_term: int
) -> Tensor:
    """The table's gradient, summed in at least fp32."""
    return lookup_path(grad_out).lookup_backward(grad_out, indices, rows, first_row, rows_per_term)


@lookup_op.register_fake
def _forward_shape(table: Tensor, indices: Tensor, *_: int) -> Tensor:
    return table.new_empty(indices.shape[0], table.shape[1])


@lookup_backward_op.register_fake
def _backward_shape(grad_out: Tensor, indices: Tensor, rows: int, *_: int) -> Tensor:
    return grad_out.new_empty(rows, grad_out.shape[1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    table, indices, *layout = inputs
    ctx.save_for_backward(indices)
    ctx.layout = (table.shape[0], *layout)


def _differentiate(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
    return lookup_backward_op(grad_out, *ctx.saved_tensors, *ctx.layout), None, None, None


lookup_op.register_autograd(_differentiate, setup_context=_save)
