"""Checking that offsets describe a batch, on the paths that can read them without waiting."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor


def graph_sizes(
    qkv: Tensor, bias: Tensor, token_offsets: Tensor, pair_offsets: Tensor
) -> NDArray[np.int64]:
    """Tokens in each graph. The arrays may go on past the last graph, as filler."""
    tokens, pairs = token_offsets.numpy(force=True), pair_offsets.numpy(force=True)
    if qkv.dim() != 4 or qkv.shape[1] != 3 or bias.shape[1:] != qkv.shape[2:3]:
        raise ValueError("qkv must be [tokens, 3, heads, head size], and bias [pairs, heads]")
    if not (
        tokens[0] == pairs[0] == tokens.min() == 0
        and tokens.max() <= len(qkv)
        and pairs.max() <= len(bias)
        and (sizes := np.diff(tokens)).min(initial=0) == 0
        and np.array_equal(np.diff(pairs), sizes**2)
    ):
        raise ValueError("the offsets do not describe these tokens and pairs")
    return sizes
