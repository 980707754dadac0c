"""The parts of a batch that few models read: its list of edges, and features that are numbers.

``rows`` are graphs in the order of the batch, and ``Batch`` describes the results.
"""

import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import Graphs, both_ways, no_numbers, offsets_of, runs


def list_edges(graphs: Graphs, rows: NDArray[np.int64]) -> dict[str, NDArray]:
    """In the order of their pairs. As in the paths, a repeated edge replaces the earlier one."""
    tokens, counts = graphs.node_counts(rows) + 1, graphs.edge_counts(rows)
    stored, graph = runs(graphs.edge_offsets[rows], counts), np.arange(len(rows)).repeat(counts)
    ends = graphs.edges[stored].astype(np.int64) + 1  # past the virtual node
    if not graphs.directed:
        ends = both_ways(ends)
        stored, graph = stored.repeat(2), graph.repeat(2)
    pairs = offsets_of(tokens**2)[graph] + ends[:, 0] * tokens[graph] + ends[:, 1]
    last = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
    return {
        "edges": ends[last] + offsets_of(tokens)[graph[last], None],
        "edge_pairs": pairs[last],
        "edge_kinds": graphs.edge_kinds[stored[last]] + 1,
        "edge_numbers": graphs.edge_numbers[stored[last]],
    }


def node_numbers(
    graphs: Graphs, rows: NDArray[np.int64], token_offsets: NDArray[np.int64]
) -> NDArray[np.float32]:
    if not (columns := graphs.node_numbers.shape[1]):
        return no_numbers(token_offsets[-1])
    numbers, counts = np.zeros((token_offsets[-1], columns), np.float32), graphs.node_counts(rows)
    stored = runs(graphs.node_offsets[rows], counts)
    numbers[runs(token_offsets[:-1] + 1, counts)] = graphs.node_numbers[stored]
    return numbers


def path_numbers(
    graphs: Graphs, rows: NDArray[np.int64], paths: NDArray[np.uint8], steps: NDArray[np.int32]
) -> NDArray[np.float32]:
    """``steps`` leads from each pair to the pairs that its path's edges join."""
    if not (columns := graphs.edge_numbers.shape[1]):
        return np.empty((*paths.shape, 0), np.float32)
    edges, of_pairs = list_edges(graphs, rows), np.zeros((len(paths), columns), np.float32)
    of_pairs[edges["edge_pairs"]] = edges["edge_numbers"]
    return of_pairs[np.arange(len(paths))[:, None] + steps] * (paths > 0)[..., None]
