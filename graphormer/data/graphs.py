"""A collection of graphs, as a few flat arrays of small integers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphormer.errors import InputError

FEATURISATION = "ogb"  # OGB's atom and bond categories, with atoms in the order written
MAX_NODES = 1024
MAX_EDGE_KINDS = 255  # a hop of a path is one byte, and 0 means "no hop"


@dataclass(frozen=True)
class Graphs:
    """``G`` graphs with ``N`` nodes and ``E`` edges between them, in memory or memory-mapped.

    Edges with equal features are of one *kind*. Molecules have at most 60 kinds, so the model can
    embed each kind once instead of each edge of each path.
    """

    node_offsets: NDArray[np.int64]  # [G + 1] where each graph's nodes start
    edge_offsets: NDArray[np.int64]  # [G + 1] where each graph's edges start
    node_features: NDArray[np.uint8]  # [N, node columns] categories
    edges: NDArray[np.uint16]  # [E, 2] source and destination, numbered within the graph
    edge_kinds: NDArray[np.uint8]  # [E] rows of kind_features
    kind_features: NDArray[np.uint8]  # [K, edge columns] categories
    directed: bool  # if not, each edge is listed once and leads both ways

    @classmethod
    def from_arrays(
        cls,
        *,
        node_counts: ArrayLike,
        edge_counts: ArrayLike,
        node_features: NDArray[np.integer],
        edges: NDArray[np.integer],
        edge_features: NDArray[np.integer],
        directed: bool = False,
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
        if (edges >= nodes_in_reach[:, None]).any():
            raise InputError("an edge leads to a node that is not in its graph")
        kind_features, edge_kinds = np.unique(edge_features, axis=0, return_inverse=True)
        check_kind_count(len(kind_features))
        return cls(
            node_offsets=node_offsets,
            edge_offsets=edge_offsets,
            node_features=_narrow(node_features, np.uint8, "node features"),
            edges=_narrow(edges, np.uint16, "node numbers"),
            edge_kinds=edge_kinds.ravel().astype(np.uint8),
            kind_features=_narrow(kind_features, np.uint8, "edge features"),
            directed=directed,
        )

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    def node_counts(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.node_offsets[rows + 1] - self.node_offsets[rows]


def offsets_of(counts: ArrayLike) -> NDArray[np.int64]:
    """Where each of some consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def check_kind_count(kinds: int) -> None:
    if kinds > MAX_EDGE_KINDS:
        raise InputError(f"there are {kinds} kinds of edge; the limit is {MAX_EDGE_KINDS}")


def _narrow(values: NDArray[np.integer], dtype: type[np.integer], what: str) -> NDArray:
    limit = np.iinfo(dtype).max
    if values.size and not 0 <= values.min() <= values.max() <= limit:
        raise InputError(f"{what} must be between 0 and {limit}")
    return np.ascontiguousarray(values, dtype=dtype)
