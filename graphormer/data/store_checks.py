"""What a store's arrays must be like, so that no index in them leads out of bounds."""

import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import CANONICAL, FEATURISATION, MAX_EDGE_KINDS, MAX_NODES, Graphs
from graphormer.errors import InputError, quote

_GRAPHS_AT_ONCE = 2**16


def check_graphs(graphs: Graphs) -> None:
    for name in ("node_features", "kind_features"):
        values = getattr(graphs, name)
        is_table = _is(values, 2, np.uint8, np.int16) and values.shape[1]
        _require(name, is_table and values.min(initial=0) >= 0)
    edges, kinds, kind_count = graphs.edges, graphs.edge_kinds, len(graphs.kind_features)
    _require("kind_features", kind_count <= MAX_EDGE_KINDS)
    _require("edges", _is(edges, 2, np.uint16) and edges.shape[1] == 2)
    _require("edge_kinds", _is(kinds, 1, np.uint8) and len(kinds) == len(edges))
    _require("edge_kinds", not len(kinds) or kinds.max() < kind_count)
    nodes = _counts("node_offsets", graphs.node_offsets, len(graphs.node_features))
    counts = _counts("edge_offsets", graphs.edge_offsets, len(edges))
    _require("node_offsets", len(nodes) == len(counts) and nodes.max(initial=0) <= MAX_NODES)
    for start in range(0, len(nodes), _GRAPHS_AT_ONCE):
        in_reach = nodes[start:][:_GRAPHS_AT_ONCE].repeat(counts[start:][:_GRAPHS_AT_ONCE])
        ends = edges[graphs.edge_offsets[start] :][: len(in_reach)]
        _require("edges", (np.maximum(*ends.T) < in_reach).all())
    if (values := graphs.descriptors) is not None:
        _require("descriptors", _is(values, 2, np.float32) and len(values) == len(nodes))
    if graphs.featurisation not in (FEATURISATION, CANONICAL):
        raise InputError("its featurisation is unknown")


def check_labels(labels: NDArray, row_numbers: NDArray, graphs: int, targets: int) -> None:
    _require("labels", _is(labels, 2, np.float32) and labels.shape == (graphs, targets))
    _require("labels", targets and not np.isinf(labels).any())
    _require("row_numbers", _is(row_numbers, 1, np.int64) and len(row_numbers) == graphs)


def check_split(name: str, rows: NDArray, graphs: int) -> None:
    if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):  # it names a file
        raise InputError(f"{quote(str(name))} is not a name for a split")
    if not _is(rows, 1, np.int64) or ((rows < 0) | (rows >= graphs)).any():
        raise InputError(f"the {name} split names a row beyond the {graphs:,} graphs")


def _counts(name: str, offsets: NDArray, total: int) -> NDArray[np.int64]:
    _require(name, _is(offsets, 1, np.int64) and len(offsets))
    _require(name, offsets[0] == 0 and offsets[-1] == total and (offsets[:-1] <= offsets[1:]).all())
    return np.diff(offsets)


def _is(array: NDArray, dimensions: int, *dtypes: type) -> bool:
    return array.ndim == dimensions and array.dtype in dtypes


def _require(name: str, holds: object) -> None:
    if not holds:
        raise InputError(f"{name}.bin holds impossible values")
