"""Attention with a bias over packed graphs, as the torch operator ``graphormer::attention``."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from graphormer.ops.backend import attention_path
from graphormer.ops.dropout import draw_seed


class SharedBias:
    """The attention bias of one batch, which any number of layers attend with.

    Args:
        values: ``[pairs, heads]``, each graph's pairs row by row. ``-inf`` masks a pair, and a
            token whose pairs are all masked gets zeros.
        token_offsets: ``[graphs + 1]``, int64, from 0. Tokens past the last are filler: they get
            zeros, and pass no gradient on.
        pair_offsets: ``[graphs + 1]``, int64, from 0. Pairs past the last are not read.

    Offsets that do not fit the arrays are refused. The CUDA kernels cannot do that without waiting
    for the GPU: they stay within bounds, but their results for such graphs are undefined.
    """

    def __init__(self, values: Tensor, token_offsets: Tensor, pair_offsets: Tensor) -> None:
        self.values, self.offsets = values, (token_offsets, pair_offsets)
        self._link = values  # see _Linked
        self._laid_out: Tensor | None = None

    def attend(self, qkv: Tensor, dropout: float = 0.0) -> Tensor:
        """``out_i = Σ_j dropout(softmax_j(q_i·k_j / √d + bias_ij)) v_j``, for each graph and head.

        ``qkv`` is ``[tokens, 3, heads, d]``, and the result ``[tokens, heads, d]``.
        """
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and less than 1, not {dropout}")
        seed = draw_seed(qkv.device) if dropout else None
        if torch.compiler.is_compiling():  # a compiler cannot follow _Linked's sum in place
            return attention_op(qkv, self.values.to(qkv.dtype), *self.offsets, seed, dropout)[0]
        bias = self._lay_out(qkv)
        out, self._link = _Linked.apply(self._link, qkv, bias, *self.offsets, seed, dropout)
        return out

    def log_sums(self, qkv: Tensor) -> Tensor:
        """``log Σ_j exp(q_i·k_j / √d + bias_ij)``, as ``[tokens, heads]``; undefined for filler."""
        return _LogSums.apply(self.values, qkv, self._lay_out(qkv), *self.offsets)

    def _lay_out(self, qkv: Tensor) -> Tensor:
        if self._laid_out is None:
            self._laid_out = attention_path(qkv).lay_out(self.values.detach().to(qkv.dtype))
        return self._laid_out


class _Linked(torch.autograd.Function):
    """Attention, where the bias's gradient is one fp32 tensor that each layer adds to.

    Each call takes a link from the call before it and gives one to the next; the first link is the
    bias. The later ones hold no values. They only make autograd hand the sum back along the chain.
    """

    @staticmethod
    def forward(
        ctx: Any, link: Tensor, qkv: Tensor, bias: Tensor, *rest: Any
    ) -> tuple[Tensor, ...]:
        out, log_sum = attention_op(qkv, bias, *rest)
        _save(ctx, (qkv, bias, *rest), (out, log_sum))
        return out, log_sum.new_empty(()).expand(bias.shape)

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor | None, total: Tensor | None) -> tuple[Any, ...]:
        grad_qkv, total = (
            (None, total) if grad_out is None else _add_gradients(ctx, grad_out, total)
        )
        return total, grad_qkv, None, None, None, None, None


class _LogSums(torch.autograd.Function):
    """A score's gradient is ``weight_ij·grad_i``, which attention's own backward pass can give.

    Let every value be 1, and let one more key, whose value is 0, take half of each token's weight.
    Then the output is ½, and a score's gradient is ``weight_ij·grad_out_i / 4``.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, qkv: Tensor, bias: Tensor, *offsets: Any) -> Tensor:
        log_sum = attention_op(qkv, bias, offsets[0], offsets[1], None, 0.0)[1]
        ctx.save_for_backward(log_sum, qkv, bias, *offsets)
        return log_sum

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        log_sum, qkv, bias, *offsets = ctx.saved_tensors
        qkv = F.pad(qkv[:, :2], (0, 0, 0, 0, 0, 1), value=1)
        out, total = qkv[:, 2] / 2, torch.zeros_like(bias, dtype=log_sum.dtype)
        grad_out = F.pad(4 * grad.to(qkv.dtype)[..., None], (0, qkv.shape[-1] - 1))
        grad_qkv = attention_backward_op(
            total, grad_out, out, log_sum + math.log(2), qkv, bias, *offsets, None, 0.0
        )
        grad_qkv[:, 2].zero_()
        return total, grad_qkv, None, None, None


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
    return attention_path(qkv).attention(qkv, bias, token_offsets, pair_offsets, seed, dropout)


@torch.library.custom_op("graphormer::attention_backward", mutates_args=("grad_bias",))
def attention_backward_op(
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
    """The gradient of ``qkv``. The bias's is added to ``grad_bias``, which is laid out alike."""
    return attention_path(qkv).attention_backward(
        grad_bias, grad_out, out, log_sum, qkv, bias, token_offsets, pair_offsets, seed, dropout
    )


@attention_op.register_fake
def _forward_shapes(qkv: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    tokens, _three, heads, head_size = qkv.shape
    precise = torch.promote_types(qkv.dtype, torch.float32)
    return qkv.new_empty(tokens, heads, head_size), qkv.new_empty(tokens, heads, dtype=precise)


@attention_backward_op.register_fake
def _backward_shape(
    grad_bias: Tensor, grad_out: Tensor, out: Tensor, log_sum: Tensor, qkv: Tensor, *_: Any
) -> Tensor:
    return qkv.new_empty(qkv.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.dropout = inputs
    ctx.save_for_backward(*output, *tensors)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _add_gradients(ctx: Any, grad_out: Tensor, total: Tensor | None) -> tuple[Tensor, Tensor]:
    out, log_sum, qkv, bias, *rest = ctx.saved_tensors
    if total is None:
        total = torch.zeros_like(bias, dtype=log_sum.dtype)
    return attention_backward_op(
        total, grad_out, out, log_sum, qkv, bias, *rest, ctx.dropout
    ), total


def _differentiate(ctx: Any, grad_out: Tensor, _: None) -> tuple[Tensor | None, ...]:
    return *_add_gradients(ctx, grad_out, None), None, None, None, None


attention_op.register_autograd(_differentiate, setup_context=_save)
