"""Reading SMILES, labels and split names from delimited text."""

import csv
import gzip
import math
import re
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.errors import InputError, listing, quote

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 20  # lines
_MISSING = {"", "na", "n/a", "#n/a", "nan", "none", "null"}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LARGEST_LABEL = float(np.finfo(np.float32).max)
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


def read_table(
    path: Path, smiles_column: str, target_columns: Sequence[str], split_column: str | None = None
) -> Table:
    """Read the named columns of a UTF-8 table, gzipped or not. Any unreadable cell is an error."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Bytes that are not UTF-8 do no harm in other columns, and are reported in these.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as lines:
            return _read(lines, smiles_column, target_columns, split_column)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def _read(
    lines: Iterable[str],
    smiles_column: str,
    target_columns: Sequence[str],
    split_column: str | None,
) -> Table:
    lines = iter(lines)
    top = list(islice(lines, _HEADER_WITHIN))
    start, delimiter = _find_header(top, smiles_column)
    records = _records(chain(top[start:], lines), delimiter, first_row=start + 1)
    _, header = next(records)
    smiles_at = _position(header, smiles_column)
    targets = [
        (_position(header, name), _LabelColumn(name, delimiter == ";")) for name in target_columns
    ]
    split_at = None if split_column is None else _position(header, split_column)
    width = max(at + 1 for at, name in enumerate(header) if name)

    smiles, split_names, faults = [], [], []
    labels, row_numbers = array("f"), array("q")
    for row, cells in records:
        if len(cells) < width or any(cells[len(header) :]):
            faults.append(f"row {row}: {len(cells)} cells, but the header has {len(header)}")
            continue
        try:
            labels.extend([column.read(cells[at]) for at, column in targets])
            if split_at is not None:
                split_names.append(_read_split(cells[split_at], header[split_at]))
        except InputError as error:
            faults.append(f"row {row}: {error}")
        smiles.append(cells[smiles_at])
        row_numbers.append(row)
    if faults:
        raise InputError(f"cannot read {len(faults):,} of its rows:{listing(faults)}")
    for _, column in targets:
        column.check_unambiguous()
    if not smiles:
        raise InputError("there are no rows below the header")
    return Table(
        smiles, np.array(labels).reshape(len(smiles), -1), np.array(row_numbers), split_names
    )


def _find_header(top: Sequence[str], column: str) -> tuple[int, str]:
    """The first line that names the SMILES column, and the delimiter that sets that name apart."""
    for (index, line), delimiter in product(enumerate(top), _DELIMITERS):
        for _, cells in _records([line], delimiter, index + 1, strict=False):
            if column.casefold() in map(str.casefold, cells):
                return index, delimiter
    found = f"it starts {quote(top[0].strip(), 200)}" if top else "it is empty"
    raise InputError(
        f"no header has a column {quote(column)} (--smiles-column); {found}. "
        "A table must be CSV or TSV text in UTF-8, with a line of column names"
    )


def _records(
    lines: Iterable[str], delimiter: str, first_row: int, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their numbers. ``strict`` refuses an unclosed quote."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    row = first_row
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield row, cells
            row = first_row + reader.line_num
    except csv.Error as error:
        raise InputError(f"row {row}: {error}; check its quotation marks") from None


def _position(header: Sequence[str], name: str) -> int:
    """Where a column is. Case counts only if it is all that tells two columns apart."""
    matches = [at for at, cell in enumerate(header) if cell == name] or [
        at for at, cell in enumerate(header) if cell.casefold() == name.casefold()
    ]
    if len(matches) != 1:
        fault = "more than one" if matches else "no"
        columns = listing([quote(cell) for cell in header], 50)
        raise InputError(f"there is {fault} column {quote(name)}. The columns are:{columns}")
    return matches[0]


def _read_split(cell: str, column: str) -> str:
    if cell.casefold() not in _SPLITS:
        raise InputError(f"{quote(cell)} in column {quote(column)} is not train, valid or test")
    return _SPLITS[cell.casefold()]


class _LabelColumn:
    """Reads one column's numbers, and refuses a mark that might separate thousands."""

    def __init__(self, name: str, semicolons: bool) -> None:
        self.name = name
        self.semicolons = semicolons  # then the decimal mark may be a comma or a point
        self.decimal_mark = ""
        self.examples: dict[str, str] = {}  # of each form of number that was read

    def read(self, cell: str) -> float:
        if cell.casefold() in _MISSING:
            return math.nan
        number = _NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
        mark = "," if "," in cell else "." if "." in cell else ""
        if number is None:
            fault = "is not a number (leave the cell empty if the label is missing)"
        elif mark == "," and not self.semicolons:
            fault = "has a comma; write a decimal point, and no thousands separator"
        elif mark and self.decimal_mark not in ("", mark):
            fault = f"has {mark!r}, but earlier labels have {self.decimal_mark!r} as decimal mark"
        elif abs(value := float(number[0].replace(",", "."))) > _LARGEST_LABEL:
            fault = "is too large"
        else:
            self.decimal_mark = self.decimal_mark or mark
            form = (
                "thousands" if _THOUSANDS.fullmatch(number[0]) else "decimal" if mark else "whole"
            )
            self.examples.setdefault(form, cell)
            return value
        raise InputError(f"{quote(cell)} in column {quote(self.name)} {fault}")

    def check_unambiguous(self) -> None:
        """Beside 977, and with nothing like 1,5 or 0,125 in the column, 1,014 could be either."""
        if self.semicolons and self.examples.keys() == {"whole", "thousands"}:
            raise InputError(
                f"in column {quote(self.name)}, {quote(self.examples['thousands'])} could have a "
                "decimal mark or a thousands separator. Save it without thousands separators, "
                "or with the same number of decimals in every cell"
            )
