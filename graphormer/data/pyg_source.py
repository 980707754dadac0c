"""PyTorch Geometric's data sets, by the names that Microsoft's code gives them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from graphormer.data.arrays import store_from_arrays
from graphormer.data.splits import SPLIT_NAMES, shuffled_split
from graphormer.data.store import Store
from graphormer.errors import InputError, gist, quote

NAMES = ("zinc", "zinc:subset=true", "qm9", "qm7b", "moleculenet:name=NAME")


def is_pyg_name(name: str) -> bool:
    return name.lower() in NAMES or name.lower().startswith("moleculenet:name=")


def open_pyg(name: str, data_dir: Path, seed: int) -> Store:
    """PyTorch Geometric downloads the set, and keeps its own files of it."""
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(data_dir / ".pyg.lock"):  # one rank downloads, while the others wait
            parts = _load(name.lower(), data_dir)
    except OSError as error:
        raise InputError(f"cannot get {name} into {data_dir}: {gist(error)}") from None
    if len(parts) == 1:
        splits = shuffled_split(len(parts[0]), seed)
    else:
        ends = np.cumsum([len(part) for part in parts])
        splits = dict(zip(SPLIT_NAMES, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    return store_from_arrays(chain(*parts), splits)


def _load(name: str, data_dir: Path) -> Sequence[Any]:
    """The whole set, or its own three splits."""
    try:
        from torch_geometric import datasets
    except ModuleNotFoundError:
        raise InputError(f"{name} needs PyTorch Geometric: pip install torch-geometric") from None
    family, _, setting = name.partition(":")
    root = str(data_dir / family)
    if family == "zinc":
        return [datasets.ZINC(root, bool(setting), split) for split in ("train", "val", "test")]
    if family != "moleculenet":
        return [{"qm9": datasets.QM9, "qm7b": datasets.QM7b}[family](root)]
    if (member := setting.removeprefix("name=")) not in (known := datasets.MoleculeNet.names):
        raise InputError(f"{quote(member)} is not one of MoleculeNet's sets: {', '.join(known)}")
    return [datasets.MoleculeNet(root, member)]
