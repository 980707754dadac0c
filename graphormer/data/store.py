"""The store: a featurised data set on disk, as memory-mapped arrays and a manifest."""

import json
import math
import operator
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphormer.atomic import flush_to_disk
from graphormer.checksums import matches_checksum, with_checksum
from graphormer.data.graphs import Graphs, check_kind_count, no_numbers
from graphormer.data.splits import Splits
from graphormer.data.store_checks import check_graphs, check_labels, check_split
from graphormer.errors import InputError

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
SKIPPED_FILE = "skipped.txt"
_GRAPH_ARRAYS = (
    "node_offsets",
    "edge_offsets",
    "node_features",
    "edges",
    "edge_kinds",
    "kind_features",
)


@dataclass(frozen=True)
class Store:
    """Labelled graphs and their splits. Those that a program supplies stay in memory."""

    graphs: Graphs
    labels: NDArray[np.float32]  # [G, targets]; NaN where missing
    row_numbers: NDArray[np.int64]  # [G] the line of its source file that holds each graph's labels
    splits: Splits
    target_names: tuple[str, ...]
    skipped: tuple[str, ...] = ()  # the source's rows that have no graph, each with the reason
    class_names: tuple[tuple[str, ...], ...] = ()  # as in ``Targets``


class StoreWriter:
    """Fills an empty folder with graphs, a chunk at a time, and then with their labels."""

    def __init__(self, path: Path, journal: Path) -> None:
        self._path = path
        self.journal = journal  # a folder for the source's own use, which outlasts an interruption
        self._arrays: dict[str, dict[str, Any]] = {}
        self._kinds: dict[tuple[int, ...], int] = {}
        self._append("node_offsets", np.zeros(1, np.int64))
        self._append("edge_offsets", np.zeros(1, np.int64))

    def add(self, graphs: Graphs) -> None:
        kinds = [
            self._kinds.setdefault(tuple(features), len(self._kinds))
            for features in graphs.kind_features.tolist()
        ]
        check_kind_count(len(self._kinds))
        self._append("node_offsets", graphs.node_offsets[1:] + self._length("node_features"))
        self._append("edge_offsets", graphs.edge_offsets[1:] + self._length("edges"))
        self._append("node_features", graphs.node_features)
        self._append("edges", graphs.edges)
        self._append("edge_kinds", np.array(kinds, np.uint8)[graphs.edge_kinds])
        if graphs.descriptors is not None:
            self._append("descriptors", graphs.descriptors)
        self._edge_columns, self._directed = graphs.kind_features.shape[1], graphs.directed
        self._kind_type, self._featurisation = graphs.kind_features.dtype, graphs.featurisation

    def finish(
        self,
        *,
        labels: NDArray[np.float32],
        row_numbers: NDArray[np.int64],
        splits: Splits,
        target_names: Sequence[str],
        skipped: Sequence[str] = (),
        class_names: Sequence[Sequence[str]] = (),
    ) -> None:
        count = self._length("node_offsets") - 1
        if labels.shape != (count, len(target_names)):
            raise InputError(
                f"there are {count:,} graphs and {len(target_names)} targets, "
                f"but {len(labels):,} rows of {labels.shape[1]} labels"
            )
        for name, rows in splits.items():
            check_split(name, rows, count)
            self._append(f"split_{name}", rows)
        kind_features = np.array(list(self._kinds), self._kind_type).reshape(-1, self._edge_columns)
        self._append("kind_features", kind_features)
        self._append("labels", labels)
        self._append("row_numbers", row_numbers)
        manifest = {
            "format_version": FORMAT_VERSION,
            "featurisation": self._featurisation,
            "directed": self._directed,
            "target_names": list(target_names),
            "class_names": class_names,
            "splits": list(splits),
            "arrays": self._arrays,
        }
        (self._path / SKIPPED_FILE).write_text("".join(f"{line}\n" for line in skipped), "utf-8")
        (self._path / _MANIFEST).write_text(json.dumps(with_checksum(manifest), indent=1), "utf-8")
        for path in self._path.iterdir():
            flush_to_disk(path)

    def _length(self, name: str) -> int:
        return self._arrays[name]["shape"][0] if name in self._arrays else 0

    def _append(self, name: str, values: NDArray) -> None:
        with (self._path / f"{name}.bin").open("ab") as file:
            file.write(contents := values.tobytes())
        crc = zlib.crc32(contents, self._arrays.get(name, {}).get("crc32", 0))
        shape = [self._length(name) + len(values), *values.shape[1:]]
        self._arrays[name] = {"dtype": values.dtype.str, "shape": shape, "crc32": crc}


def open_store(path: Path) -> Store:
    """Each array is checked whole, which takes a few seconds for a gigabyte."""
    try:
        manifest = json.loads((path / _MANIFEST).read_text("utf-8"))
        if manifest["format_version"] <= FORMAT_VERSION:
            return _open(path, manifest)
    except (InputError, OSError) as error:
        fault = str(error)
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        fault = f"{_MANIFEST} cannot be read"
    else:
        raise InputError(f"the store {path} is from a newer Graphormer; upgrade to read it")
    raise InputError(f"the store {path} is damaged ({fault}); delete it, and it will be made again")


def _open(path: Path, manifest: dict[str, Any]) -> Store:
    def mapped(name: str) -> NDArray:
        return _mapped(path / f"{name}.bin", manifest["arrays"][name])

    if not matches_checksum(manifest):
        raise InputError(f"{_MANIFEST} does not match its checksum")
    arrays: dict[str, Any] = {name: mapped(name) for name in _GRAPH_ARRAYS}
    graphs = Graphs(
        **arrays,
        node_numbers=no_numbers(len(arrays["node_features"])),
        edge_numbers=no_numbers(len(arrays["edges"])),
        directed=bool(manifest["directed"]),
        featurisation=manifest["featurisation"],
        descriptors=mapped("descriptors") if "descriptors" in manifest["arrays"] else None,
    )
    check_graphs(graphs)
    store = Store(
        graphs=graphs,
        labels=mapped("labels"),
        row_numbers=mapped("row_numbers"),
        splits={name: mapped(f"split_{name}") for name in manifest["splits"]},
        target_names=tuple(map(str, manifest["target_names"])),
        skipped=tuple((path / SKIPPED_FILE).read_text("utf-8", "replace").splitlines()),
        class_names=tuple(tuple(map(str, names)) for names in manifest.get("class_names", ())),
    )
    check_labels(store.labels, store.row_numbers, len(graphs), len(store.target_names))
    for name, rows in store.splits.items():
        check_split(name, rows, len(graphs))
    return store


def _mapped(file: Path, layout: dict[str, Any]) -> NDArray:
    dtype, shape = np.dtype(layout["dtype"]), tuple(map(operator.index, layout["shape"]))
    if dtype.kind in "iuf" and file.stat().st_size == math.prod(shape) * dtype.itemsize:
        # An empty file cannot be mapped.
        array = np.empty(shape, dtype) if 0 in shape else np.memmap(file, dtype, "r", shape=shape)
        if "crc32" not in layout or zlib.crc32(array.data) == layout["crc32"]:
            return np.asarray(array)
    raise InputError(f"{file.name} does not match {_MANIFEST}")
