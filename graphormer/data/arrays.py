"""Graphs that a program supplies: PyTorch Geometric's ``Data``, or dicts with the same keys."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphormer.data.graphs import CUSTOM, MAX_NODES, Graphs, both_ways, no_numbers
from graphormer.data.splits import Splits
from graphormer.data.store import Store
from graphormer.errors import InputError
from graphormer.targets import numbered_names

logger = logging.getLogger(__name__)

_KEYS = ("x", "edge_index", "edge_attr", "y", "num_nodes", "directed")


class _Graph(NamedTuple):
    nodes: NDArray  # [nodes, columns]
    ends: NDArray  # [edges, 2]
    edges: NDArray  # [edges, columns]
    labels: NDArray[np.float32]


def is_graph(item: Any) -> bool:
    """A PyTorch Geometric data set passes its graphs' attributes on, but has no ``keys``."""
    return isinstance(item, Mapping) or (hasattr(item, "keys") and hasattr(item, "edge_index"))


def graphs_from_arrays(items: Iterable[Any]) -> Graphs:
    return _join(_read_all(items), CUSTOM)


def store_from_arrays(
    items: Iterable[Any],
    splits: Mapping[str, ArrayLike],
    target_names: Sequence[str] | None = None,
    featurisation: str = CUSTOM,
) -> Store:
    each = _read_all(items)
    tasks = len(each[0].labels)
    for index, graph in enumerate(each):
        if not tasks or len(graph.labels) != tasks:
            raise InputError(
                f"graph {index} has {len(graph.labels)} labels in y. Each graph needs the same "
                "number, with NaN for a missing one"
            )
    names = tuple(map(str, target_names or numbered_names(tasks)))
    if len(names) != tasks:
        raise InputError(f"there are {len(names)} target_names, but {tasks} labels in y")
    return Store(
        graphs=_join(each, featurisation),
        labels=np.stack([graph.labels for graph in each]),
        row_numbers=np.arange(len(each)),
        splits=_checked_splits(splits, len(each)),
        target_names=names,
    )


def _read_all(items: Iterable[Any]) -> list[_Graph]:
    each = []
    for index, item in enumerate(items):
        try:
            each.append(_read(item))
        except (ValueError, TypeError) as error:
            raise InputError(f"graph {index}: {error}") from None
    if not each:
        raise InputError("there are no graphs")
    return each


def _read(item: Any) -> _Graph:
    if not is_graph(item):
        raise InputError(f"a {type(item).__name__} is not a Data of PyTorch Geometric, or a dict")
    if isinstance(item, Mapping) and (unknown := [key for key in item if key not in _KEYS]):
        raise InputError(f"it has the key {unknown[0]!r}; the keys are {', '.join(_KEYS)}")
    if "ptr" in item:
        raise InputError("it is a Batch of several graphs. Give its to_data_list()")
    given: list[Any] = [item.get(key) for key in _KEYS]
    x, edge_index, edge_attr, y, num_nodes, directed = given
    if x is None and num_nodes is None:
        raise InputError("it needs x, or else num_nodes")
    if (count := int(num_nodes) if x is None else len(x)) > MAX_NODES:
        raise InputError(f"it has {count:,} nodes, over the limit of {MAX_NODES:,}")

    ends = np.asarray([] if edge_index is None else edge_index)
    ends = ends if ends.size else np.empty((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError("edge_index must be integers in two rows: sources, then destinations")
    if ends.size and not 0 <= ends.min() <= ends.max() < count:
        raise InputError(f"edge_index names a node that is not among its {count}")
    ends, edges = ends.T.astype(np.int64), _features(edge_attr, ends.shape[1], "edge_attr")
    if directed is not None and not directed:
        ends, edges = both_ways(ends), edges.repeat(2, 0)

    labels = np.asarray([] if y is None else y, np.float32).ravel()
    if np.isinf(labels).any():
        raise InputError("y is infinite")
    return _Graph(_features(x, count, "x"), ends, edges, labels)


def _features(values: ArrayLike | None, rows: int, name: str) -> NDArray:
    table = np.empty((rows, 0), np.int64) if values is None else np.asarray(values)
    if table.ndim not in (1, 2) or len(table) != rows or table.dtype.kind not in "biuf":
        raise InputError(f"{name} must be {rows} rows of integers or of floats")
    if table.dtype.kind == "f" and not np.isfinite(table := table.astype(np.float32)).all():
        raise InputError(f"{name} has a NaN or an infinity")
    return table[:, None] if table.ndim == 1 else table


def _join(each: Sequence[_Graph], featurisation: str) -> Graphs:
    node_features, node_numbers = _columns([graph.nodes for graph in each], "x")
    edge_features, edge_numbers = _columns([graph.edges for graph in each], "edge_attr")
    return Graphs.from_arrays(
        node_counts=[len(graph.nodes) for graph in each],
        edge_counts=[len(graph.ends) for graph in each],
        node_features=node_features,
        edges=np.concatenate([graph.ends for graph in each]),
        edge_features=edge_features,
        node_numbers=node_numbers,
        edge_numbers=edge_numbers,
        directed=True,
        featurisation=featurisation,
    )


def _columns(tables: Sequence[NDArray], name: str) -> tuple[NDArray, NDArray[np.float32]]:
    """Categories and numbers. Without categories of their own, all rows are of one."""

    def form(table: NDArray) -> str:
        return f"{table.shape[1]} {'float' if table.dtype.kind == 'f' else 'integer'} columns"

    filled = {index: table for index, table in enumerate(tables) if len(table)} or {0: tables[0]}
    first = min(filled)
    for index, table in filled.items():
        if form(table) != form(filled[first]):
            raise InputError(
                f"{name} has {form(filled[first])} in graph {first}, but {form(table)} in {index}"
            )
    joined = np.concatenate(list(filled.values()))
    if joined.dtype.kind == "f" or not joined.shape[1]:
        return np.zeros((len(joined), 1), np.uint8), joined.astype(np.float32)
    return joined.astype(np.int64), no_numbers(len(joined))


def _checked_splits(splits: Mapping[str, ArrayLike], count: int) -> Splits:
    found = {name: np.asarray(rows) for name, rows in splits.items()}
    for name, rows in found.items():
        numbers = rows.ndim == 1 and rows.dtype.kind in "iu"
        if rows.size and not (numbers and 0 <= rows.min() <= rows.max() < count):
            raise InputError(f"{name}_idx must be a list of graph numbers from 0 to {count - 1}")
    for first, second in combinations(found, 2):
        if shared := len(np.intersect1d(found[first], found[second])):
            logger.warning("%s_idx and %s_idx have %d graphs in common", first, second, shared)
    return {name: rows.astype(np.int64) for name, rows in found.items()}
