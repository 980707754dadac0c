"""From a file and little else to data that can be trained on: its targets, their kind, a split."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.data.flags import DataFlags
from graphormer.data.sources import file_source
from graphormer.data.splits import SPLIT_NAMES
from graphormer.data.store import Store
from graphormer.data.tables.sheet import open_sheet
from graphormer.errors import names_of, quote
from graphormer.labels import infer_targets
from graphormer.targets import TargetKind, Targets
from graphormer.training.notes import notes_on_labels, notes_on_molecules
from graphormer.training.split_choice import asked_split, first_good_split
from graphormer.training.target_choice import checked_kind, only_choice

Rows = NDArray[np.int64]

SMALL_SET = 4000  # labelled rows; up to here, descriptors and a Gaussian process cost little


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
        target_columns=_as_flag(targets or only_choice(sheet)),
        split_method=asked.split_method or "scaffold",
        unlabelled="skip",
        descriptors=asked.descriptors or "off",
    )
    table = file_source(flags).read()
    kind = checked_kind(table, kind)
    if not asked.descriptors and np.isfinite(table.labels).any(1).sum() <= SMALL_SET:
        flags.descriptors = "on"
    if asked.split_method or asked.split_column:
        flags, store, remarks = asked_split(flags, kind, table)
    else:
        flags, store, remarks = first_good_split(flags, kind, table)
    notes = (*notes_on_labels(table, kind), *remarks, *notes_on_molecules(store))
    found = infer_targets(store, store.splits["train"], kind, None)
    at = table.row_numbers.searchsorted(store.row_numbers)
    smiles = np.array(table.smiles, object)[at]
    return Dataset(flags, store, smiles, sheet.header[sheet.smiles_at], found, notes)


def _as_flag(names: Sequence[str]) -> str:
    csv.writer(text := io.StringIO()).writerow(names)
    return text.getvalue().rstrip("\r\n")
