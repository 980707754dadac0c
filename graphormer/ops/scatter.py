"""Moving values along edges, or between a graph and its nodes.

Every sum, of gradients too, is made in at least fp32. A GPU adds in an order that changes from run
to run, and in 16 bits that would show.
"""

from torch import Tensor

from graphormer.ops.precision import at_least_fp32


def sum_at(places: Tensor, values: Tensor, size: int) -> Tensor:
    """``out_p = Σ values_n`` over the ``n`` with ``places_n = p``."""
    precise = at_least_fp32(values)
    total = precise.new_zeros(size, *values.shape[1:]).index_add_(0, places, precise)
    return total.to(values.dtype)


def take(values: Tensor, places: Tensor) -> Tensor:
    """``out_n = values[places_n]``"""
    return at_least_fp32(values).index_select(0, places).to(values.dtype)
