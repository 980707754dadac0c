"""Opening whichever kind of data set the flags name."""

import csv
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from graphormer.data import pyg_source
from graphormer.data.arrays import store_from_arrays
from graphormer.data.file_source import FileSource
from graphormer.data.flags import CHOICES, DataFlags
from graphormer.data.graphs import CUSTOM, FEATURISATION, MAX_NODES
from graphormer.data.ogb_source import ogb_names, ogb_source
from graphormer.data.prepare import Source, prepare
from graphormer.data.registry import NO_DGL, REGISTERED, import_folder
from graphormer.data.splits import SPLIT_NAMES, shuffled_split
from graphormer.data.store import Store
from graphormer.data.zinc_source import open_zinc_tables
from graphormer.errors import InputError, quote
from graphormer.flags import flag

logger = logging.getLogger(__name__)

_ZINC_12K = "zinc12k"
_REGISTERED_KEYS = ("dataset", "train_idx", "valid_idx", "test_idx")
_REGISTERED_EXTRAS = ("source", "target_names", "featurisation")


def open_data(flags: DataFlags) -> Store:
    if flags.user_data_dir and flags.dataset_source != "file":
        import_folder(Path(flags.user_data_dir).expanduser())
    store = _open(flags)
    if too_large := (np.diff(store.graphs.node_offsets) > flags.max_nodes).sum():
        logger.warning(
            "keeping %d graphs that are over --max-nodes, which leaves out only a table's rows",
            too_large,
        )
    return store


def _open(flags: DataFlags) -> Store:
    kind, name, data_dir = _kind(flags), flags.dataset_name, Path(flags.data_dir).expanduser()
    if kind == "registered":
        return _open_registered(flags)
    if kind == _ZINC_12K:
        if (data_dir / _ZINC_12K).is_dir():
            return open_zinc_tables(data_dir / _ZINC_12K)
        name, kind = "zinc:subset=true", "pyg"
    if kind == "pyg":
        return pyg_source.open_pyg(name, data_dir, flags.seed)
    return prepare(smiles_source(flags), flags.cache_path)


def is_unpickled(flags: DataFlags) -> bool:
    """Whether PyTorch Geometric would read ``--data-dir``, which can run code from it."""
    name = flags.dataset_name.lower()
    if flags.dataset_source == "file":
        return False
    if name == _ZINC_12K:
        return not (Path(flags.data_dir).expanduser() / _ZINC_12K).is_dir()
    return pyg_source.is_pyg_name(name)


def smiles_source(flags: DataFlags) -> Source:
    if (kind := _kind(flags)) == "ogb":
        return ogb_source(flags.dataset_name, Path(flags.data_dir).expanduser())
    if kind != "file":
        raise InputError(f"{flags.dataset_name} has no SMILES; a table or one of OGB's sets has")
    return file_source(flags)


def file_source(flags: DataFlags) -> FileSource:
    if not flags.target_columns:
        raise InputError("--dataset-source file needs --target-columns")
    if not 1 <= flags.max_nodes <= MAX_NODES:
        raise InputError(f"--max-nodes must be between 1 and {MAX_NODES}")
    for name, choices in CHOICES.items():
        if getattr(flags, name) not in choices:
            raise InputError(f"{flag(name)} must be {' or '.join(choices)}")
    if not 0 <= flags.split_seed < 2**32:
        raise InputError("--split-seed must be between 0 and 4294967295")
    # Read as a line of CSV, so that a name with a comma in it can be given in double quotes.
    names = next(csv.reader([flags.target_columns], skipinitialspace=True))
    return FileSource(
        path=Path(flags.dataset_name).expanduser(),
        smiles_column=flags.smiles_column,
        target_columns=tuple(name.strip() for name in names),
        split_column=flags.split_column or None,
        split_method=flags.split_method,
        split_seed=flags.split_seed,
        max_nodes=flags.max_nodes,
        skip_censored=flags.censored == "skip",
        skip_unlabelled=flags.unlabelled == "skip",
        canonical=flags.atom_order == "canonical",
        descriptors=flags.descriptors == "on",
    )


def _kind(flags: DataFlags) -> str:
    name, source = flags.dataset_name, flags.dataset_source
    if not name:
        raise InputError("--dataset-name is required")
    if source == "file":
        return source
    if name not in REGISTERED and source not in ("auto", "ogb", "pyg"):
        raise InputError(
            NO_DGL if source == "dgl" else f"--dataset-source is ogb, pyg or file, not {source}"
        )
    if flags.target_columns or flags.split_column:
        raise InputError("--target-columns and --split-column need --dataset-source file")
    if flags.descriptors == "on":
        raise InputError("descriptors need a table, with --dataset-source file")
    if name in REGISTERED:
        return "registered"
    if name.lower() == _ZINC_12K:
        return _ZINC_12K
    if name.lower() in ogb_names():
        return "ogb"
    if pyg_source.is_pyg_name(name):
        return "pyg"
    known = [*REGISTERED, *ogb_names(), _ZINC_12K, *pyg_source.NAMES]
    raise InputError(
        f"there is no data set {quote(name)}. A table needs --dataset-source file. A set of your "
        "own needs --user-data-dir in each command, since that is never taken from a checkpoint. "
        f"The names are {', '.join(known)}"
    )


def _open_registered(flags: DataFlags) -> Store:
    made = REGISTERED[flags.dataset_name]()
    try:
        if not isinstance(made, Mapping) or "dataset" not in made:
            raise InputError(f"its function must return a dict of {', '.join(_REGISTERED_KEYS)}")
        if unknown := [key for key in made if key not in _REGISTERED_KEYS + _REGISTERED_EXTRAS]:
            raise InputError(f"{unknown[0]!r} is not one of {', '.join(_REGISTERED_KEYS)}")
        if made.get("source") == "dgl":
            raise InputError(NO_DGL)
        if (featurisation := made.get("featurisation", CUSTOM)) not in (FEATURISATION, CUSTOM):
            raise InputError(f"its featurisation must be {FEATURISATION!r} or {CUSTOM!r}")
        graphs = made["dataset"]
        splits = {s: rows for s in SPLIT_NAMES if (rows := made.get(f"{s}_idx")) is not None}
        return store_from_arrays(
            (graphs[index] for index in range(len(graphs))),
            splits or shuffled_split(len(graphs), flags.seed),
            made.get("target_names"),
            featurisation,
        )
    except InputError as error:
        raise InputError(f"{flags.dataset_name}: {error}") from None
