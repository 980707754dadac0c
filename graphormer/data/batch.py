"""Packed batches: graphs laid end to end, with no padding."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphormer.data import _packing
from graphormer.data._packing import UNREACHABLE, VIRTUAL
from graphormer.data.graphs import MAX_NODES, Graphs, offsets_of
from graphormer.errors import InputError, listing

__all__ = ["UNREACHABLE", "VIRTUAL", "Batch", "batch_from_smiles", "pack", "plan_batches"]

_GRAPHS_PER_PIECE = 1024


class Batch(NamedTuple):
    """``G`` graphs. One of ``n`` nodes has ``n + 1`` tokens, the virtual node first, and
    ``(n + 1)²`` ordered pairs of tokens, row by row. There are ``T`` tokens and ``P`` pairs in all.

    Graphs lie largest first, so that equal sizes are adjacent for the attention operator.
    ``virtual_tokens`` is in the order that was asked for, and so are the model's outputs.
    """

    token_offsets: Tensor  # [G + 1] where each graph's tokens start
    pair_offsets: Tensor  # [G + 1] where each graph's pairs start
    virtual_tokens: Tensor  # [G] each graph's virtual node
    node_features: Tensor  # [T, node columns] categories; zeros for a virtual node
    in_degrees: Tensor  # [T]
    out_degrees: Tensor  # [T]
    distances: Tensor  # [P] edges on a shortest path, UNREACHABLE or VIRTUAL
    paths: Tensor  # [P, hops] 1 + the kind of each of that path's first edges; 0 past its end
    kind_features: Tensor  # [K, edge columns] categories

    def to(self, device: torch.device | str) -> "Batch":
        return Batch._make(x.to(device) for x in self)


def pack(graphs: Graphs, rows: ArrayLike, hops: int) -> Batch:
    """Find the shortest paths in some ``rows`` of ``graphs``, and keep ``hops`` edges of each."""
    rows = np.asarray(rows, dtype=np.int64)
    order = np.argsort(-graphs.node_counts(rows), kind="stable")
    arrays = _pack_in_pieces(graphs, rows[order], hops)
    arrays["virtual_tokens"] = arrays["token_offsets"][np.argsort(order)]
    arrays["kind_features"] = np.array(graphs.kind_features)
    return Batch(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def _pack_in_pieces(graphs: Graphs, rows: NDArray[np.int64], hops: int) -> dict[str, NDArray]:
    """Threads share a large batch, because one core packs no faster than a GPU predicts."""
    pack_piece = partial(_packing.pack, graphs, hops=hops, max_nodes=MAX_NODES)
    if len(rows) <= _GRAPHS_PER_PIECE:
        return pack_piece(rows)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        cuts = range(_GRAPHS_PER_PIECE, len(rows), _GRAPHS_PER_PIECE)
        pieces = list(pool.map(pack_piece, np.split(rows, cuts)))
    return {
        name: offsets_of(np.concatenate([np.diff(piece[name]) for piece in pieces]))
        if name.endswith("offsets")
        else np.concatenate([piece[name] for piece in pieces])
        for name in pieces[0]
    }


def plan_batches(
    tokens: NDArray[np.int64], max_graphs: int | None, max_tokens: int | None
) -> list[slice]:
    """Cut graphs of ``tokens`` tokens each into the longest runs within the limits."""
    if max_graphs is not None and max_graphs < 1:
        raise InputError("--batch-size must be at least 1")
    if max_tokens is not None and tokens.max(initial=0) > max_tokens:
        raise InputError(
            f"--max-tokens {max_tokens} cannot hold the largest graph; "
            f"raise it to at least {tokens.max()}"
        )
    offsets = offsets_of(tokens)
    batches, start = [], 0
    while start < len(tokens):
        stop = min(start + (max_graphs or len(tokens)), len(tokens))
        if max_tokens is not None:
            stop = min(stop, int(offsets.searchsorted(offsets[start] + max_tokens, "right")) - 1)
        batches.append(slice(start, stop))
        start = stop
    return batches


def batch_from_smiles(smiles: Iterable[str], hops: int) -> Batch:
    """Featurise and pack molecules. An unusable one is an error, and is never left out."""
    from graphormer.data.molecules import featurise  # imports RDKit

    if isinstance(smiles, str):
        raise InputError("give a list of SMILES, not one string")
    graphs, rejected, _ = featurise(list(smiles))
    if rejected:
        reasons = [f"index {index}: {reason}" for index, reason in rejected.items()]
        raise InputError(f"some SMILES cannot be used:{listing(reasons)}")
    return pack(graphs, np.arange(len(graphs)), hops)
