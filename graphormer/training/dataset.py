"""From a file and little else to data that can be trained on: its targets, their kind, a split."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.data.flags import DataFlags
from graphormer.data.prepare import open_or_make, store_path
from graphormer.data.sources import file_source
from graphormer.data.splits import SPLIT_NAMES
from graphormer.data.store import Store
from graphormer.data.tables.labelled import Table, label_columns
from graphormer.data.tables.sheet import open_sheet
from graphormer.errors import InputError, names_of, quote
from graphormer.labels import MAX_CLASSES, check_classes, infer_targets
from graphormer.targets import TargetKind, Targets

Rows = NDArray[np.int64]

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Dataset:
    flags: DataFlags  # with which fairseq opens the same store
    store: Store
    smiles: NDArray[np.object_]  # one for each graph
    smiles_column: str
    targets: Targets
    notes: tuple[str, ...]  # what the user should know of the file

    def rows(self, split: str) -> Rows:
        return self.store.splits.get(split, np.empty(0, np.int64))

    def summary(self) -> dict[str, str]:
        targets, flags = self.targets, self.flags
        kind = str(targets.kind)
        if any(targets.class_names) and len(set(targets.class_names)) == 1:
            classes = targets.classes_of(0)
            kind += f", {quote(classes[1])} as 1" if kind == "binary" else f": {names_of(classes)}"
        if flags.split_column:
            how = f"by the column {quote(flags.split_column)}"
        else:
            how = flags.split_method + (f", seed {flags.split_seed}" if flags.split_seed else "")
        sizes = ", ".join(f"{len(self.rows(split)):,} {split}" for split in SPLIT_NAMES)
        return {
            "Data": f"{len(self.smiles):,} molecules, in the column {quote(self.smiles_column)}",
            "Targets": f"{names_of(targets.names, 12)} ({kind})",
            "Split": f"{how}: {sizes}",
        }


def choose_dataset(asked: DataFlags, columns: Sequence[str], kind: TargetKind | None) -> Dataset:
    """What ``asked`` leaves empty is chosen, and so are the ``columns`` and the ``kind``."""
    path = Path(asked.dataset_name)
    sheet = open_sheet(path, asked.smiles_column)
    targets = [sheet.header[sheet.position(name)] for name in columns]
    flags = replace(
        asked,
        dataset_source="file",
        dataset_name=str(path.absolute()),
        target_columns=_as_flag(targets or _only_choice(path, label_columns(sheet))),
        split_method=asked.split_method or "scaffold",
        unlabelled="skip",
    )
    table = file_source(flags).read()
    kind = kind or _kind_of(table)
    check_classes(
        table, Targets(table.target_names, kind, MAX_CLASSES if kind == "multiclass" else 1)
    )
    notes = [*_notes_on_labels(table, kind)]
    if not (asked.split_method or asked.split_column):
        flags, store = _first_good_split(flags, table, kind, notes)
    elif fault := _fault_of(store := _prepared(flags), kind):
        raise InputError(f"{fault}. Choose another split, or leave the choice to the default")
    found = infer_targets(store, store.splits["train"], kind, None)
    at = table.row_numbers.searchsorted(store.row_numbers)
    notes += _notes_on_molecules(store)
    smiles = np.array(table.smiles, object)[at]
    return Dataset(flags, store, smiles, sheet.header[sheet.smiles_at], found, tuple(notes))


def _as_flag(names: Sequence[str]) -> str:
    csv.writer(text := io.StringIO()).writerow(names)
    return text.getvalue().rstrip("\r\n")


def _only_choice(path: Path, candidates: dict[str, NDArray]) -> list[str]:
    """One column of labels, or a panel of binary ones. Anything else could be an id or a weight."""
    if len(candidates) == 1 or (candidates and all(map(_is_binary, candidates.values()))):
        return [*candidates]
    choices = f"Labels could be in {names_of([*candidates])}" if candidates else "None is plain"
    raise InputError(f"name the column of {path} to predict, with --target. {choices}")


def _is_binary(labels: NDArray) -> bool:
    return bool(np.isin(labels[~np.isnan(labels)], (0, 1)).all())


def _kind_of(table: Table) -> TargetKind:
    kinds: dict[TargetKind, str] = {}
    for task, (name, labels) in enumerate(zip(table.target_names, table.labels.T, strict=True)):
        values = np.unique(labels[~np.isnan(labels)])
        if len(values) < 2:
            fault = "the same label in every row" if len(values) else "no labels"
            raise InputError(f"{quote(name)} has {fault}, so there is nothing to learn")
        if _is_binary(values):
            kinds.setdefault("binary", name)
        elif table.class_names and table.class_names[task]:
            kinds.setdefault("multiclass", name)
        elif len(values) == 2:
            raise InputError(
                f"{quote(name)} has only the values {values[0]:g} and {values[1]:g}. If they are "
                "classes, write them as 0 and 1; if not, add --kind regression"
            )
        else:
            kinds.setdefault("regression", name)
    if len(kinds) > 1:
        each = " and ".join(f"{quote(name)} is {kind}" for kind, name in kinds.items())
        raise InputError(f"{each}. Train a model for each kind, or give all one --kind")
    return next(iter(kinds))


def _notes_on_labels(table: Table, kind: TargetKind) -> Iterator[str]:
    for name, classes, labels in zip(
        table.target_names, table.class_names, table.labels.T, strict=False
    ):
        for number, label in enumerate(classes):
            if len(rows := table.row_numbers[labels == number]) == 1:
                raise InputError(
                    f"row {rows[0]}: no other row has the class {quote(label)} in {quote(name)}. "
                    "Correct it, or leave the cell empty"
                )
    values = np.unique(table.labels[~np.isnan(table.labels)])
    if kind == "regression" and len(values) <= 10 and np.array_equal(values, range(len(values))):
        yield f"The labels are 0 to {len(values) - 1}. If those are classes, add --kind multiclass."
    if unlabelled := np.isnan(table.labels).all(1).sum():
        yield f"Rows without a label or a SMILES, left out: {unlabelled:,}."
    yield from table.notes


def _notes_on_molecules(store: Store) -> Iterator[str]:
    if store.skipped:
        yield f"Unusable molecules, left out: {len(store.skipped):,}, first {store.skipped[0]}."
    identities = [*store.graphs.identities()]
    places: dict[bytes, dict[str, int]] = defaultdict(dict)
    for split, rows in store.splits.items():
        for row in rows:
            places[identities[row]].setdefault(split, store.row_numbers[row])
    if straddling := [splits for splits in places.values() if len(splits) > 1]:
        first = " and ".join(f"row {row} ({split})" for split, row in straddling[0].items())
        yield (
            f"Molecules that are in more than one split: {len(straddling):,}, first {first}. They "
            "make the scores too good; a scaffold split keeps duplicates together."
        )


def _first_good_split(
    flags: DataFlags, table: Table, kind: TargetKind, notes: list[str]
) -> tuple[DataFlags, Store]:
    """OGB's scaffold split follows the order of the rows, so in a file that is sorted by label it
    would test only the extremes. A single series of compounds has too few scaffolds to split."""
    steps = np.diff(labels := table.labels[:, 0][~np.isnan(table.labels[:, 0])])
    in_order = len(labels) and ((steps >= 0).all() or (steps <= 0).all())
    seeds = [flags.split_seed] if flags.split_seed else [1] if in_order else [0, 1]
    for seed in seeds:
        if not (
            fault := _fault_of(store := _prepared(tried := replace(flags, split_seed=seed)), kind)
        ):
            return tried, store
    notes.append(f"The split is random, because by scaffold {fault}.")
    flags = replace(flags, split_method="random")
    if fault := _fault_of(store := _prepared(flags), kind):
        raise InputError(f"{fault}. Add data, or give a split of your own with --split-column")
    return flags, store


def _prepared(flags: DataFlags) -> Store:
    source = file_source(flags)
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
