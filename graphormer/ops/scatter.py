"""Sums over edges, or over a graph's nodes."""

import torch
from torch import Tensor


def sum_at(places: Tensor, values: Tensor, size: int) -> Tensor:
    """``out_p = Σ values_n`` over the ``n`` with ``places_n = p``, added up in at least fp32."""
    precise = values.to(torch.promote_types(values.dtype, torch.float32))
    total = precise.new_zeros(size, *values.shape[1:]).index_add_(0, places, precise)
    return total.to(values.dtype)
