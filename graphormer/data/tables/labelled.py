"""A whole table of SMILES, labels and split names."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.data.tables.cells import LabelColumn, starts_as_number
from graphormer.data.tables.sheet import Sheet, open_sheet
from graphormer.errors import InputError, quote

_SAMPLE_ROWS = 5000
# ChEMBL and others keep the > of >10000 in a column of its own.
_RELATION, _BOUND = re.compile("relation|qualifier", re.IGNORECASE), re.compile("'?[<>]")
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Table:
    smiles: list[str]
    labels: NDArray[np.float32]  # [rows, targets]; NaN where missing
    row_numbers: NDArray[np.int64]  # as an editor shows them: the file's first line is 1
    split_names: list[str]  # empty without a split column
    target_names: tuple[str, ...]  # as the header spells them
    class_names: tuple[tuple[str, ...], ...]  # of each target; empty where its labels are numbers
    notes: tuple[str, ...]  # what the user should know of the labels


def read_table(
    path: Path,
    smiles_column: str,
    target_columns: Sequence[str],
    split_column: str | None = None,
    *,
    skip_censored: bool = False,
    class_names: Sequence[Sequence[str]] = (),
) -> Table:
    """Any cell of these columns that cannot be read is an error, except a SMILES."""
    sheet = open_sheet(path, smiles_column)
    positions = [*map(sheet.position, target_columns)]
    if len({sheet.smiles_at, *positions}) <= len(positions):
        raise InputError(f"{path}: each target must be a column of its own, and not the SMILES")
    columns = {
        at: LabelColumn(sheet.header[at], sheet.separator, skip_censored) for at in positions
    }
    split_at = None if split_column is None else sheet.position(split_column)

    relations = [at for at, name in enumerate(sheet.header) if _RELATION.search(name)]

    smiles: list[str] = []
    split_names, row_numbers, bounds = [], array("q"), array("q")
    for row, cells in sheet.records:
        if len(cells) < len(sheet.header) or sheet.surplus(cells):
            raise InputError(
                f"{path}: row {row} has {len(cells)} cells, but the header has "
                f"{len(sheet.header)}. Check its separators and quotation marks"
            )
        for at, column in columns.items():
            # A row without a molecule, such as one of totals, must not decide what the labels are.
            column.add(row, cells[at] if cells[sheet.smiles_at] else "")
        if split_at is not None:
            split_names.append(_read_split(sheet, row, cells, split_at))
        if relations and any(_BOUND.match(cells[at]) for at in relations):
            bounds.append(len(smiles))
        smiles.append(cells[sheet.smiles_at])
        row_numbers.append(row)
    if not smiles:
        raise InputError(f"{path} has no rows below its header")

    labels, found = np.empty((len(smiles), len(columns)), np.float32), []
    for task, column in enumerate(columns.values()):
        try:
            labels[:, task], names = column.finish(class_names[task] if class_names else ())
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        found.append(names)
    censored = sum(column.censored for column in columns.values())
    bounded = int(np.isfinite(labels[np.array(bounds)]).sum())
    if skip_censored:
        labels[np.array(bounds)] = np.nan
        censored, bounded = censored + bounded, 0
    return Table(
        smiles=smiles,
        labels=labels,
        row_numbers=np.array(row_numbers),
        split_names=split_names,
        target_names=tuple(column.name for column in columns.values()),
        class_names=tuple(found) if any(found) else (),
        notes=tuple(_notes(censored, bounded)),
    )


def _notes(censored: int, bounded: int) -> Iterator[str]:
    if censored:
        yield f"Censored labels, left out: {censored:,}."
    if bounded:
        yield (
            f"Labels with < or > as their relation: {bounded:,}. They are read as exact values; "
            "--censored skip leaves them out."
        )


def label_columns(sheet: Sheet) -> dict[str, bool]:
    """The columns that could be targets, by their first rows, and whether each is binary."""
    top = islice(sheet.records, _SAMPLE_ROWS)
    records, found = [(row, sheet.fitted(cells)) for row, cells in top if sheet.smiles(cells)], {}
    for at, name in enumerate(sheet.header):
        if at == sheet.smiles_at:
            continue
        column = LabelColumn(name, sheet.separator, skip_censored=True)
        for row, cells in records:
            column.add(row, cells[at])
        try:
            labels, classes = column.finish()
        except InputError:
            # Numbers with a fault among them still count, or an id would be the only choice.
            filled = [cells[at] for _, cells in records if cells[at]]
            if 2 * sum(map(starts_as_number, filled)) > len(filled):
                found[name] = False
            continue
        is_split = classes and all(label.casefold() in _SPLITS for label in classes)
        if len(np.unique(labels[~np.isnan(labels)])) > 1 and not is_split:
            found[name] = is_binary(labels)
    return found


def is_binary(labels: NDArray) -> bool:
    return bool(np.isin(labels[~np.isnan(labels)], (0, 1)).all())


def _read_split(sheet: Sheet, row: int, cells: Sequence[str], at: int) -> str:
    if (name := cells[at].casefold()) not in _SPLITS:
        raise InputError(
            f"{sheet.path}: row {row}: {quote(cells[at])} in column {quote(sheet.header[at])} "
            "is not train, valid or test"
        )
    return _SPLITS[name]
