"""Finding the molecules in a file: which column holds them, and in which row they start."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

from graphormer.data.tables.cells import is_number
from graphormer.data.tables.formats import Page, Record, read_pages
from graphormer.errors import InputError, names_of, quote

logger = logging.getLogger(__name__)

_TOP_ROWS = 100
_LIKE_SMILES = re.compile(r"(?=.*[A-Za-z])(\[[^\]]*\]|Cl|Br|[BCNOPSFIbcnops\d()=#@/\\.%:*+-])+")
_NUMBERED = re.compile(r"(?:column_)?([1-9]\d{0,3})")

# The header's place among the top rows, or -1 if there is none, and the column of SMILES.
_Layout = tuple[int, int]


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]  # a column without a name is ``column_1``, ``column_2`` and so on
    smiles_at: int
    records: Iterator[Record]  # those below the header; they can be read once
    separator: str

    def position(self, name: str) -> int:
        """Of the column with this name, or else with this number."""
        matches = _named(self.header, name)
        if not matches and (number := _NUMBERED.fullmatch(name)):
            matches = [at for at in [int(number[1]) - 1] if at < len(self.header)]
        if len(matches) > 1:
            raise _repeated(self.path, name)
        if not matches:
            raise InputError(
                f"{self.path} has no column {quote(name)}. Its columns are {names_of(self.header)}"
            )
        return matches[0]

    def surplus(self, cells: Sequence[str]) -> str:
        """What is wrong with a row that reaches past the header, or else nothing."""
        if not any(cells[len(self.header) :]):
            return ""
        return f"it has {len(cells)} cells, but the header has {len(self.header)}"

    def smiles(self, cells: Sequence[str]) -> str:
        """Empty for a row with a surplus, whose cells may have moved."""
        return "" if self.surplus(cells) else _cell(cells, self.smiles_at)

    def fitted(self, cells: list[str]) -> list[str]:
        """As many cells as the header has. Any surplus stays in the last."""
        width = len(self.header)
        if self.surplus(cells):
            return [*cells[: width - 1], (self.separator or " ").join(cells[width - 1 :])]
        return cells[:width] + [""] * (width - len(cells))


def open_sheet(path: Path, smiles_column: str = "") -> Sheet:
    pages = [(page, list(islice(page.records, _TOP_ROWS))) for page in read_pages(path)]
    if not (pages := [(page, top) for page, top in pages if top]):
        raise InputError(f"{path} is empty")
    found = [each for page, top in pages if (each := _find(path, page, top, smiles_column))]
    if not found:
        _, first_row = pages[0][1][0]
        raise InputError(
            f"{path} has no column {quote(smiles_column) if smiles_column else 'of SMILES'}; it "
            f"starts with {names_of(first_row)}. Name the right one with --smiles-column"
        )
    (name, sheet), *others = found
    if others:
        logger.warning("%s has several sheets of molecules. Reading only %s", path, quote(name))
    return sheet


def _find(path: Path, page: Page, top: list[Record], column: str) -> tuple[str, Sheet] | None:
    rows = [cells for _, cells in top]
    if column:
        layout = _as_asked(path, rows, column)
    else:
        layout = _by_name(path, rows) or _by_contents(path, rows)
    if layout is None:
        return None
    start, smiles_at = layout
    names = rows[start] if start >= 0 else []
    # A separator at the end of every line makes no column, but a remark after it does.
    fitting = [row for row in rows[max(start, 0) :] if len(row) <= len(names) or not names]
    width = max(at + 1 for row in fitting for at, cell in enumerate(row) if cell)
    if not page.separator:
        width = max(width, len(names))
    header = [_cell(names, at) or f"column_{at + 1}" for at in range(width)]
    records = chain(top[start + 1 :], page.records)
    return page.name, Sheet(path, header, smiles_at, records, page.separator)


def _as_asked(path: Path, rows: list[list[str]], column: str) -> _Layout | None:
    for start, row in enumerate([] if column.isdecimal() else rows):
        if len(matches := _named(row, column)) > 1:
            raise _repeated(path, column)
        if matches:
            return start, matches[0]
    number = _NUMBERED.fullmatch(column)
    return _above_molecules(rows, int(number[1]) - 1) if number else None


def _by_name(path: Path, rows: list[list[str]]) -> _Layout | None:
    """``Smiles``, or else ``canonical_smiles`` and the like."""
    full = _full_rows(rows)
    exact = ((start, _named(row, "smiles")) for start, row in full.items())
    loose = (
        (start, [at for at, cell in enumerate(row) if "smiles" in cell.casefold()])
        for start, row in full.items()
    )
    for start, matches in chain(exact, loose):
        if not matches:
            continue
        places = [n for n, row in full.items() if _LIKE_SMILES.fullmatch(_cell(row, matches[0]))]
        if places and places[0] < start:
            return None  # this is a remark among the molecules, not a header
        if len(matches) > 1:
            raise _ambiguous(path, [rows[start][at] for at in matches])
        if places or not rows[start][0].startswith("#"):  # or it is a comment
            return start, matches[0]
    return None


def _full_rows(rows: list[list[str]]) -> dict[int, list[str]]:
    """All but titles and the like, which fill few of their cells."""
    usual = median_low(sum(map(bool, row)) for row in rows)
    return {n: row for n, row in enumerate(rows) if 2 * sum(map(bool, row)) > usual}


def _by_contents(path: Path, rows: list[list[str]]) -> _Layout | None:
    """The column in which at least half of the cells are molecules."""
    from graphormer.data.molecules import is_molecule  # imports RDKit

    def holds_molecules(at: int) -> bool:
        cells = [cell for row in rows if (cell := _cell(row, at))]
        molecules = [cell for cell in cells if _LIKE_SMILES.fullmatch(cell) and is_molecule(cell)]
        # Labels such as N and P are molecules too, but seldom in the first column.
        return 2 * len(molecules) >= len(cells) > 0 and (at == 0 or max(map(len, molecules)) > 2)

    columns = [*filter(holds_molecules, range(max(map(len, rows))))]
    if len(columns) > 1:
        raise _ambiguous(path, [f"column_{at + 1}" for at in columns])
    return _above_molecules(rows, columns[0]) if columns else None


def _above_molecules(rows: list[list[str]], at: int) -> _Layout | None:
    """The header is the first full row of words above the molecules. A later one is a bad row."""
    full = _full_rows(rows)
    starts = (n for n, row in full.items() if _LIKE_SMILES.fullmatch(_cell(row, at)))
    if (first := next(starts, None)) is None:
        return None
    for n, row in full.items():
        is_words = not any(map(is_number, row))
        if n < first and is_words and _cell(row, at) and len(row) >= len(rows[first]):
            return n, at
    return -1, at


def _ambiguous(path: Path, columns: Sequence[str]) -> InputError:
    return InputError(f"{path} has SMILES in {names_of(columns)}. Choose with --smiles-column")


def _repeated(path: Path, column: str) -> InputError:
    return InputError(f"{path} has more than one column {quote(column)}. Rename one")


def _named(header: Sequence[str], name: str) -> list[int]:
    """Case counts only if it is all that tells two columns apart."""
    return [at for at, cell in enumerate(header) if cell == name] or [
        at for at, cell in enumerate(header) if cell.casefold() == name.casefold()
    ]


def _cell(row: Sequence[str], at: int) -> str:
    return row[at] if at < len(row) else ""
