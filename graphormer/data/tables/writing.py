"""Writing delimited text that is safe to open in a spreadsheet."""

import csv
import gzip
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from graphormer.atomic import writing_whole
from graphormer.data.tables.cells import is_number
from graphormer.data.tables.formats import format_of

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_FORMULA_STARTS = ("=", "+", "-", "@")
_COULD_SPLIT = re.compile(r"[,;\t\r]")  # a spreadsheet may split at any, and so start a formula


@contextmanager
def writing_table(path: Path | None) -> Iterator[Callable[[Iterable[str]], object]]:
    """A function that writes a row, to a file that appears whole or else to standard output."""
    with ExitStack() as stack:
        file: Any = sys.stdout
        if path:
            file = stack.enter_context(writing_whole(path))
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
            file = io.TextIOWrapper(file, "utf-8", newline="")
            stack.callback(file.detach)
        separator = "\t" if path and format_of(path) == ".tsv" else ","
        plain = csv.writer(file, delimiter=separator, lineterminator="\n")
        quoted = csv.writer(file, plain.dialect, quoting=csv.QUOTE_ALL)

        def write(cells: Iterable[str]) -> None:
            cells = [*map(_as_text, cells)]
            (quoted if _COULD_SPLIT.search("".join(cells)) else plain).writerow(cells)

        yield write


def _as_text(cell: str) -> str:
    """A spreadsheet would run ``=1+1``, but shows ``'=1+1``."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) and not is_number(cell) else cell
