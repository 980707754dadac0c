"""The Open Graph Benchmark's molecule sets, read from their official folders.

ogb's own data set classes are not used: they hold a Python object for each graph, and fail to
reload their caches on current torch. A benchmark keeps every row, so a bad one is an error.
"""

import csv
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphormer.data.download import download_folder
from graphormer.data.graphs import MAX_NODES, Graphs
from graphormer.data.split_dict import read_split_dict
from graphormer.data.splits import SPLIT_NAMES, Splits
from graphormer.data.store import Store, StoreWriter
from graphormer.data.tables.labelled import read_table
from graphormer.errors import InputError, listing
from graphormer.targets import numbered_names

PCQM_URL = "https://dgl-data.s3-accelerate.amazonaws.com/dataset/OGB-LSC/{folder}.zip"
_PCQM_FOLDERS = {"pcqm4m": "pcqm4m_kddcup2021", "pcqm4mv2": "pcqm4m-v2"}
_RAW_FILES = ("num-node-list", "num-edge-list", "node-feat", "edge", "edge-feat", "graph-label")


def ogb_source(name: str, data_dir: Path) -> "GraphSet | Pcqm":
    if (key := name.lower()) in _PCQM_FOLDERS:
        return Pcqm(key, data_dir / _PCQM_FOLDERS[key])
    return GraphSet(key, data_dir / key.replace("-", "_"), *_catalogue()[key])


def ogb_names() -> list[str]:
    return [*_PCQM_FOLDERS, *_catalogue()]


def _catalogue() -> dict[str, tuple[str, str]]:
    """Each molecule set's address, and its folder in the archive, from the ogb package's table."""
    package = find_spec("ogb")  # importing it would start a version check over the network
    assert package is not None, "ogb is a dependency"
    with (Path(str(package.origin)).parent / "graphproppred/master.csv").open() as file:
        facts = {row[0]: row[1:] for row in csv.reader(file)}
    sets = zip(facts[""], facts["data type"], facts["url"], facts["download_name"], strict=True)
    return {name: (url, inner) for name, kind, url, inner in sets if kind == "mol"}


@dataclass(frozen=True)
class GraphSet:
    """An ``ogbg-mol*`` set: OGB's own graphs if ``raw/`` is there, or else its SMILES."""

    name: str
    folder: Path
    url: str
    inner_folder: str

    @property
    def _mapping(self) -> Path:
        return self.folder / "mapping/mol.csv.gz"

    def _raw_files(self) -> list[Path]:
        raw = self.folder / "raw"
        return [raw / f"{name}.csv.gz" for name in _RAW_FILES] if raw.is_dir() else []

    def _split_files(self) -> dict[str, Path]:
        return {name: self.folder / f"split/scaffold/{name}.csv.gz" for name in SPLIT_NAMES}

    def files(self) -> list[Path]:
        download_folder(self.url, self.inner_folder, self.folder)
        has_mapping = self._mapping.exists() or not self._raw_files()
        return [*self._raw_files(), *self._split_files().values(), *[self._mapping] * has_mapping]

    def options(self) -> dict[str, object]:
        return {}

    def write(self, writer: StoreWriter) -> None:
        splits = {name: _read_array(path).ravel() for name, path in self._split_files().items()}
        if self._raw_files():
            self._write_raw(writer, splits)
        else:
            _write_smiles(writer, self._mapping, self._target_names(), splits)

    def smiles(self, store: Store) -> list[str]:
        smiles = read_table(self._mapping, "smiles", self._target_names()[:1]).smiles
        if len(smiles) != len(store.graphs):
            raise InputError(f"{self._mapping} does not have a row for each graph")
        return smiles

    def _target_names(self) -> list[str]:
        columns = _read_csv(self._mapping, nrows=0).columns
        return [name for name in columns if name not in ("smiles", "mol_id")]

    def _write_raw(self, writer: StoreWriter, splits: Splits) -> None:
        *graph_files, label_file = self._raw_files()
        node_counts, edge_counts, node_features, edges, edge_features = (
            _read_array(path, np.int32) for path in graph_files
        )
        too_large = [
            f"row {index + 1}: {node_counts[index, 0]:,} atoms, over the limit of {MAX_NODES:,}"
            for index in np.flatnonzero(node_counts > MAX_NODES)
        ]
        _keep_every_row(graph_files[0], too_large)
        labels = _read_array(label_file, np.float32)
        names = self._target_names() if self._mapping.exists() else numbered_names(labels.shape[1])
        try:
            writer.add(
                Graphs.from_arrays(
                    node_counts=node_counts,
                    edge_counts=edge_counts,
                    node_features=node_features,
                    edges=edges,
                    edge_features=edge_features,
                )
            )
            rows = np.arange(len(labels)) + 1
            writer.finish(labels=labels, row_numbers=rows, splits=splits, target_names=names)
        except InputError as error:
            raise InputError(f"{self.folder}: {error}") from None


@dataclass(frozen=True)
class Pcqm:
    """PCQM4M or PCQM4Mv2."""

    name: str
    folder: Path

    def files(self) -> list[Path]:
        download_folder(PCQM_URL.format(folder=self.folder.name), self.folder.name, self.folder)
        return [self.folder / "raw/data.csv.gz", self.folder / "split_dict.pt"]

    def options(self) -> dict[str, object]:
        return {}

    def write(self, writer: StoreWriter) -> None:
        table, split_file = self.files()
        _write_smiles(writer, table, ["homolumogap"], read_split_dict(split_file))

    def smiles(self, store: Store) -> list[str]:
        return read_table(self.files()[0], "smiles", store.target_names).smiles


def _write_smiles(writer: StoreWriter, path: Path, targets: Sequence[str], splits: Splits) -> None:
    from graphormer.data.journal import featurise_resumably  # imports RDKit

    table = read_table(path, "smiles", targets)
    for chunk in featurise_resumably(table.smiles, writer.journal, any_valence=True):
        faults = [f"row {table.row_numbers[index]}: {why}" for index, why in chunk.rejected.items()]
        _keep_every_row(path, faults)
        writer.add(chunk.graphs)
    try:
        writer.finish(
            labels=table.labels, row_numbers=table.row_numbers, splits=splits, target_names=targets
        )
    except InputError as error:
        raise InputError(f"{path} does not fit its split file: {error}") from None


def _keep_every_row(path: Path, faults: Sequence[str]) -> None:
    if faults:
        raise InputError(f"{path}: a benchmark must keep every row, but:{listing(faults)}")


def _read_csv(path: Path, **options: Any) -> Any:
    import pandas as pd  # slow to import, and not needed once the store exists

    try:
        return pd.read_csv(path, **options)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _read_array(path: Path, dtype: type = np.int64) -> NDArray:
    # A blank line is a missing label. Skipping it would pair later graphs with the wrong labels.
    columns = _read_csv(path, header=None, nrows=1).columns
    return _read_csv(path, names=columns, dtype=dtype, skip_blank_lines=False).to_numpy()
