"""A split that can be trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphormer.data.flags import DataFlags
from graphormer.data.prepare import open_or_make, store_path
from graphormer.data.sources import file_source
from graphormer.data.splits import SPLIT_NAMES
from graphormer.data.store import Store
from graphormer.data.tables.labelled import Table
from graphormer.errors import InputError
from graphormer.targets import TargetKind

_LEAST_ROWS = 20


class Split(NamedTuple):
    flags: DataFlags
    store: Store
    notes: tuple[str, ...] = ()


def asked_split(flags: DataFlags, kind: TargetKind, table: Table) -> Split:
    if fault := _fault_of(store := _prepared(flags, table), kind):
        raise InputError(f"{fault}. Choose another split, or leave the choice to the default")
    return Split(flags, store)


def first_good_split(flags: DataFlags, kind: TargetKind, table: Table) -> Split:
    """OGB's scaffold split follows the order of the rows, so in a file that is sorted by label it
    would test only the extremes. A single series of compounds has too few scaffolds to split."""
    steps = np.diff(labels := table.labels[:, 0][~np.isnan(table.labels[:, 0])])
    in_order = len(labels) and ((steps >= 0).all() or (steps <= 0).all())
    for seed in [flags.split_seed] if flags.split_seed else [1] if in_order else [0, 1]:
        store = _prepared(tried := replace(flags, split_seed=seed), table)
        if not (fault := _fault_of(store, kind)):
            return Split(tried, store)
    note = f"The split is random, because by scaffold {fault}."
    flags = replace(flags, split_method="random")
    if fault := _fault_of(store := _prepared(flags, table), kind):
        raise InputError(f"{fault}. Add data, or give a split of your own with --split-column")
    return Split(flags, store, (note,))


def _prepared(flags: DataFlags, table: Table) -> Store:
    source = replace(file_source(flags), table=table)
    store = open_or_make(source, store_path(source, flags.cache_path))
    if len(store.graphs) < _LEAST_ROWS:
        raise InputError(
            f"{flags.dataset_name} has {len(store.graphs)} usable molecules with a label, and "
            f"training needs at least {_LEAST_ROWS}"
        )
    return store


def _fault_of(store: Store, kind: TargetKind) -> str:
    """Why a split cannot be trained on. The user's own need not have a test part."""
    for split in SPLIT_NAMES:
        if split == "test" and split not in store.splits:
            continue
        labels = store.labels[store.splits.get(split, slice(0))]
        if len(labels) < 2:
            return f"the {split} split has {'only one row' if len(labels) else 'no rows'}"
        if kind == "binary" and not ((labels == 0).any(0) & (labels == 1).any(0)).any():
            return f"the {split} split has only one class"
    return ""
