"""Attention with a bias over packed graphs, as the torch operator ``graphormer::attention``."""

from typing import Any

import torch
from torch import Tensor

from graphormer.ops.backend import path_for


def attention(
    qkv: Tensor, bias: Tensor, token_offsets: Tensor, pair_offsets: Tensor, dropout: float = 0.0
) -> Tensor:
    """``out_i = Σ_j dropout(softmax_j(q_i·k_j / √d + bias_ij)) v_j``, for each graph and head.

    Args:
        qkv: ``[tokens, 3, heads, d]`` queries, keys and values.
        bias: ``[pairs, heads]``, each graph's pairs row by row. ``-inf`` masks a pair, and a token
            whose pairs are all masked gets zeros.
        token_offsets: ``[graphs + 1]``, int64, from 0 to ``tokens``.
        pair_offsets: ``[graphs + 1]``, int64, from 0 to ``pairs``.
        dropout: the probability of dropping each attention weight.

    Returns:
        ``[tokens, heads, d]``

    The PyTorch path refuses offsets that do not tile the arrays. The kernel cannot without waiting
    for the GPU: it stays within bounds, but its results for such graphs are undefined.
    """
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout must be at least 0 and less than 1, not {dropout}")
    # Drawn on the device, so that the host never waits for it.
    seed = torch.randint(2**31, (1,), dtype=torch.int32, device=qkv.device) if dropout else None
    return attention_op(qkv, bias.to(qkv.dtype), token_offsets, pair_offsets, seed, dropout)[0]


@torch.library.custom_op("graphormer::attention", mutates_args=())
def attention_op(
    qkv: Tensor,
    bias: Tensor,
    token_offsets: Tensor,
    pair_offsets: Tensor,
    seed: Tensor | None,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    """The output, and the log of each softmax's denominator, from which backward rebuilds it."""
    return path_for(qkv).forward(qkv, bias, token_offsets, pair_offsets, seed, dropout)


@torch.library.custom_op("graphormer::attention_backward", mutates_args=())
def attention_backward_op(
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
    """The gradients of ``qkv`` and ``bias``."""
    return path_for(qkv).backward(
        grad_out, out, log_sum, qkv, bias, token_offsets, pair_offsets, seed, dropout
    )


@attention_op.register_fake
def _forward_shapes(qkv: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    tokens, _three, heads, head_size = qkv.shape
    precise = torch.promote_types(qkv.dtype, torch.float32)
    return qkv.new_empty(tokens, heads, head_size), qkv.new_empty(tokens, heads, dtype=precise)


@attention_backward_op.register_fake
def _backward_shapes(
    grad_out: Tensor, out: Tensor, log_sum: Tensor, qkv: Tensor, bias: Tensor, *_: Any
) -> tuple[Tensor, Tensor]:
    return qkv.new_empty(qkv.shape), bias.new_empty(bias.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.dropout = inputs
    ctx.save_for_backward(*output, *tensors)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, grad_out: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *attention_backward_op(grad_out, *ctx.saved_tensors, ctx.dropout), None, None, None, None


attention_op.register_autograd(_differentiate, setup_context=_save)
