"""Opening whichever kind of data set the flags name."""

import csv
from collections.abc import Mapping
from pathlib import Path

from graphormer.data import pyg_source
from graphormer.data.arrays import store_from_arrays
from graphormer.data.file_source import FileSource
from graphormer.data.flags import DataFlags
from graphormer.data.graphs import MAX_NODES
from graphormer.data.ogb_source import ogb_names, ogb_source
from graphormer.data.prepare import Source, prepare
from graphormer.data.registry import REGISTERED, import_folder
from graphormer.data.splits import SPLIT_NAMES, shuffled_split
from graphormer.data.store import Store
from graphormer.data.zinc_source import open_zinc_tables
from graphormer.errors import InputError, quote

_ZINC_12K = "zinc12k"
_NO_DGL = "DGL's data sets are not supported. Give PyTorch Geometric's, or dicts of arrays"


def open_data(flags: DataFlags) -> Store:
    name, data_dir = flags.dataset_name, Path(flags.data_dir).expanduser()
    kind = _kind(flags)
    if kind == "registered":
        return _open_registered(flags)
    if kind == _ZINC_12K:
        if (data_dir / _ZINC_12K).is_dir():
            return open_zinc_tables(data_dir / _ZINC_12K, flags.max_nodes)
        name, kind = "zinc:subset=true", "pyg"
    if kind == "pyg":
        return pyg_source.open_pyg(name, data_dir, flags.seed, flags.max_nodes)
    cache_dir = Path(flags.cache_dir).expanduser() if flags.cache_dir else None
    return prepare(smiles_source(flags), cache_dir)


def smiles_source(flags: DataFlags) -> Source:
    if (kind := _kind(flags)) == "ogb":
        return ogb_source(flags.dataset_name, Path(flags.data_dir).expanduser(), flags.max_nodes)
    if kind != "file":
        raise InputError(f"{flags.dataset_name} has no SMILES; a table or one of OGB's sets has")
    if not flags.target_columns:
        raise InputError("--dataset-source file needs --target-columns")
    if flags.split_method not in ("scaffold", "random"):
        raise InputError("--split-method must be scaffold or random")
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
    )


def _kind(flags: DataFlags) -> str:
    name, source = flags.dataset_name, flags.dataset_source
    if not name:
        raise InputError("--dataset-name is required")
    if not 1 <= flags.max_nodes <= MAX_NODES:
        raise InputError(f"--max-nodes must be between 1 and {MAX_NODES}")
    if source == "file":
        return source
    if flags.user_data_dir:
        import_folder(Path(flags.user_data_dir).expanduser())
    if name not in REGISTERED and source not in ("auto", "ogb", "pyg"):
        raise InputError(
            _NO_DGL if source == "dgl" else f"--dataset-source is ogb, pyg or file, not {source}"
        )
    if flags.target_columns or flags.split_column:
        raise InputError("--target-columns and --split-column need --dataset-source file")
    if name in REGISTERED:
        return "registered"
    if name.lower() == _ZINC_12K:
        return _ZINC_12K
    if source != "pyg" and name.lower() in ogb_names():
        return "ogb"
    if source != "ogb" and pyg_source.is_pyg_name(name):
        return "pyg"
    raise InputError(
        f"there is no data set {quote(name)} with --dataset-source {source}.\n"
        f"  ogb has {', '.join(ogb_names())}\n"
        f"  pyg has {', '.join([_ZINC_12K, *pyg_source.NAMES])}\n"
        "  file takes the path of a table\n"
        f"  --user-data-dir, which no checkpoint passes on, has {', '.join(REGISTERED) or 'none'}"
    )


def _open_registered(flags: DataFlags) -> Store:
    made = REGISTERED[flags.dataset_name]()
    try:
        if not isinstance(made, Mapping) or "dataset" not in made:
            raise InputError("its function must return a dict with the key 'dataset'")
        if made.get("source") == "dgl":
            raise InputError(_NO_DGL)
        graphs = made["dataset"]
        splits = {s: rows for s in SPLIT_NAMES if (rows := made.get(f"{s}_idx")) is not None}
        return store_from_arrays(
            (graphs[index] for index in range(len(graphs))),
            splits or shuffled_split(len(graphs), flags.seed),
            flags.max_nodes,
            made.get("target_names"),
        )
    except InputError as error:
        raise InputError(f"{flags.dataset_name}: {error}") from None
