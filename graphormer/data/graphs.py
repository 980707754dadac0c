"""A collection of graphs, as a few flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphormer.errors import InputError

FEATURISATION = "ogb"  # OGB's atom and bond categories, with atoms in the order written
CANONICAL = "canonical"  # the same, with atoms in the order of the canonical SMILES
CUSTOM = "custom"  # the user's own features, which cannot be made from a SMILES
MAX_NODES = 1024
MAX_CATEGORY = 2**15 - 1
MAX_EDGE_KINDS = 255  # a hop of a path is one byte, and 0 means "no hop"


@dataclass(frozen=True)
class Graphs:
    """``G`` graphs with ``N`` nodes and ``E`` edges between them, in memory or memory-mapped.

    Edges with equal features are of one *kind*. Molecules have at most 60 kinds, so the model can
    embed each kind once instead of each edge of each path. Features are categories, in one byte
    each if all fit and otherwise in two. A graph that is not a molecule can have numbers as well.
    """

    node_offsets: NDArray[np.int64]  # [G + 1] where each graph's nodes start
    edge_offsets: NDArray[np.int64]  # [G + 1] where each graph's edges start
    node_features: NDArray[np.integer]  # [N, node columns] categories
    edges: NDArray[np.uint16]  # [E, 2] source and destination, numbered within the graph
    edge_kinds: NDArray[np.uint8]  # [E] rows of kind_features
    kind_features: NDArray[np.integer]  # [K, edge columns] categories
    node_numbers: NDArray[np.float32]  # [N, 0 or more]
    edge_numbers: NDArray[np.float32]  # [E, 0 or more]
    directed: bool  # if not, each edge is listed once and leads both ways
    featurisation: str = FEATURISATION
    descriptors: NDArray[np.float32] | None = None  # [G, descriptors] NaN where RDKit has none

    @classmethod
    def from_arrays(
        cls,
        *,
        node_counts: ArrayLike,
        edge_counts: ArrayLike,
        node_features: NDArray[np.integer],
        edges: NDArray[np.integer],
        edge_features: NDArray[np.integer],
        node_numbers: NDArray[np.float32] | None = None,
        edge_numbers: NDArray[np.float32] | None = None,
        directed: bool = False,
        featurisation: str = FEATURISATION,
    ) -> Self:
        """Check and compact the concatenated nodes and edges of some graphs."""
        node_offsets, edge_offsets = offsets_of(node_counts), offsets_of(edge_counts)
        if (
            len(node_offsets) != len(edge_offsets)
            or len(node_features) != node_offsets[-1]
            or not len(edges) == len(edge_features) == edge_offsets[-1]
        ):
            raise InputError("the node and edge counts do not match the features and edges")
        nodes_in_reach = np.repeat(np.diff(node_offsets), np.diff(edge_offsets))
        if ((edges < 0) | (edges >= nodes_in_reach[:, None])).any():
            raise InputError("an edge leads to a node that is not in its graph")
        kind_features, edge_kinds = np.unique(edge_features, axis=0, return_inverse=True)
        check_kind_count(len(kind_features))
        return cls(
            node_offsets=node_offsets,
            edge_offsets=edge_offsets,
            node_features=_categories(node_features, "node"),
            edges=np.ascontiguousarray(edges, np.uint16),
            edge_kinds=edge_kinds.ravel().astype(np.uint8),
            kind_features=_categories(kind_features, "edge"),
            node_numbers=no_numbers(len(node_features)) if node_numbers is None else node_numbers,
            edge_numbers=no_numbers(len(edges)) if edge_numbers is None else edge_numbers,
            directed=directed,
            featurisation=featurisation,
        )

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    def node_counts(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.node_offsets[rows + 1] - self.node_offsets[rows]

    def edge_counts(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.edge_offsets[rows + 1] - self.edge_offsets[rows]

    def identities(self) -> Iterator[int]:
        """A digest of each graph. With canonical atoms, it is the same for the same molecule."""
        for nodes, edges in zip(
            pairwise(self.node_offsets), pairwise(self.edge_offsets), strict=True
        ):
            ends, kinds = self.edges[slice(*edges)], self.edge_kinds[slice(*edges)]
            parts = self.node_features[slice(*nodes)], ends, self.kind_features[kinds]
            yield short_digest(b"".join(part.tobytes() for part in parts))


def short_digest(contents: bytes) -> int:
    """An int64. Among four million, the odds that two are alike are one in two million."""
    return int.from_bytes(blake2b(contents, digest_size=8).digest(), signed=True)


def offsets_of(counts: ArrayLike) -> NDArray[np.int64]:
    """Where each of some consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def runs(starts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """``counts[n]`` consecutive numbers from each ``starts[n]``, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - offsets_of(counts)[:-1], counts)


def both_ways(ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each of ``[E, 2]`` edges, followed by its reverse."""
    return np.hstack([ends, ends[:, ::-1]]).reshape(-1, 2)


def no_numbers(rows: int) -> NDArray[np.float32]:
    return np.empty((rows, 0), np.float32)


def check_kind_count(kinds: int) -> None:
    if kinds > MAX_EDGE_KINDS:
        raise InputError(
            f"there are {kinds} kinds of edge; the limit is {MAX_EDGE_KINDS}. "
            "Edge features that are floats have no such limit"
        )


def _categories(values: NDArray[np.integer], owner: str) -> NDArray[np.integer]:
    largest = values.max(initial=0)
    if values.min(initial=0) < 0 or largest > MAX_CATEGORY:
        row, column = np.argwhere((values < 0) | (values > MAX_CATEGORY))[0]
        raise InputError(
            f"{owner} feature column {column} has the category {values[row, column]}, "
            f"but categories must be between 0 and {MAX_CATEGORY}"
        )
    return np.ascontiguousarray(values, np.uint8 if largest < 2**8 else np.int16)
