"""Packed batches: graphs laid end to end, with no padding."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphormer.data import _packing, _structure
from graphormer.data._packing import UNREACHABLE, VIRTUAL
from graphormer.data._structure import LARGEST_RING
from graphormer.data.gather import list_edges, node_numbers, path_numbers
from graphormer.data.graphs import MAX_NODES, Graphs, no_numbers, offsets_of
from graphormer.data.laplacian import eigenvectors

__all__ = ["LARGEST_RING", "UNREACHABLE", "VIRTUAL", "Batch", "Needs", "pack"]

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

    # Without columns, unless the graphs have features that are numbers.
    node_numbers: Tensor  # [T, numbers] zeros for a virtual node
    path_numbers: Tensor  # [P, hops, numbers] of the edges in ``paths``
    descriptors: Tensor  # [G, descriptors] in the order that was asked for

    # Empty, unless the model ``Needs`` them. An undirected edge is listed in both directions.
    edges: Tensor  # [E, 2] source and destination token
    edge_pairs: Tensor  # [E] the pair that those two are
    edge_kinds: Tensor  # [E] 1 + the kind
    edge_numbers: Tensor  # [E, numbers]
    eigenvectors: Tensor  # [T, eigenvectors] of its graph's Laplacian
    returns: Tensor  # [T, steps] the probability that a random walk is back after 1, 2, … steps
    reaches: Tensor  # [P, steps] and that one from the first token is at the second
    node_rings: Tensor  # [T, 2] the sizes of its smallest and its largest ring, or 0
    pair_rings: Tensor  # [P, 1] the size of the smallest ring that has both, or 0
    closeness: Tensor  # [P, 1] 1 / (1 + their resistance distance)

    def to(self, device: torch.device | str) -> "Batch":
        return Batch._make(x.to(device) for x in self)

    def graph_of_tokens(self) -> Tensor:
        """``[T]`` places in ``token_offsets``. Filler counts as part of the last graph."""
        tokens = torch.arange(len(self.node_features), device=self.token_offsets.device)
        return torch.searchsorted(self.token_offsets[1:-1], tokens, right=True)

    def is_node(self) -> Tensor:
        """``[T]``, and false for virtual nodes and filler."""
        tokens = torch.arange(len(self.node_features), device=self.token_offsets.device)
        return (tokens < self.token_offsets[-1]).index_fill(0, self.virtual_tokens, False)


class Needs(NamedTuple):
    """What a model wants worked out for each batch."""

    hops: int = 5  # edges to keep of each path
    shortest_paths: bool = True  # if not, all but neighbours are UNREACHABLE
    edges: bool = False
    eigenvectors: int = 0
    node_steps: int = 0  # of random walks
    pair_steps: int = 0
    rings: bool = False
    resistance: bool = False


def pack(graphs: Graphs, rows: ArrayLike, needs: Needs) -> Batch:
    """Some ``rows`` of ``graphs``, with what a model needs to know of their structure."""
    rows = np.asarray(rows, dtype=np.int64)
    descriptors = no_numbers(len(rows)) if graphs.descriptors is None else graphs.descriptors[rows]
    order = np.argsort(-graphs.node_counts(rows), kind="stable")
    rows = rows[order]
    arrays = _pack_in_pieces(graphs, rows, needs)
    offsets = arrays["token_offsets"], arrays["pair_offsets"]
    arrays["virtual_tokens"] = offsets[0][np.argsort(order)]
    arrays["descriptors"] = descriptors
    arrays["kind_features"] = np.array(graphs.kind_features)
    arrays["node_numbers"] = node_numbers(graphs, rows, offsets[0])
    arrays["path_numbers"] = path_numbers(graphs, rows, arrays["paths"], arrays.pop("steps"))
    arrays |= list_edges(graphs, rows if needs.edges else rows[:0])
    arrays["eigenvectors"] = eigenvectors(arrays["distances"], *offsets, needs.eigenvectors)
    return Batch(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def _pack_in_pieces(graphs: Graphs, rows: NDArray[np.int64], needs: Needs) -> dict[str, NDArray]:
    """Threads share a large batch, because one core packs no faster than a GPU predicts."""

    def pack_piece(rows: NDArray[np.int64]) -> dict[str, NDArray]:
        arrays = _packing.pack(graphs, rows, needs.hops, needs.shortest_paths, MAX_NODES)
        return arrays | _structure_of(arrays["distances"], arrays["token_offsets"], needs)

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


def _structure_of(distances: NDArray, offsets: NDArray, needs: Needs) -> dict[str, NDArray]:
    tokens, pairs = offsets[-1], len(distances)
    returns, reaches, closeness = no_numbers(tokens), no_numbers(pairs), no_numbers(pairs)
    node_rings, pair_rings = np.empty((tokens, 0), np.uint8), np.empty((pairs, 0), np.uint8)
    if needs.node_steps or needs.pair_steps:
        returns, reaches = _structure.walks(distances, offsets, needs.node_steps, needs.pair_steps)
    if needs.rings:
        node_rings, pair_rings = _structure.rings(distances, offsets)
    if needs.resistance:
        closeness = _structure.closeness(distances, offsets)
    return {
        "returns": returns,
        "reaches": reaches,
        "node_rings": node_rings,
        "pair_rings": pair_rings,
        "closeness": closeness,
    }
