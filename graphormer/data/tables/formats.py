"""Each file format as rows of text. The file's name tells the format."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from graphormer.errors import InputError, gist

Record = tuple[int, list[str]]  # a row's number, as an editor or a spreadsheet shows it; its cells

_SAMPLE_BYTES, _SAMPLE_LINES = 2**18, 50
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_LONGEST_CELL = 2**24  # well past any molecule, so that one absurd SMILES spoils only its own row
_PARQUET_BATCH = 2**12
# CleverCSV would take hours over one very long cell, and needs only the start of each.
_LONG_TEXT = re.compile(r'([^,;\t|"\r\n]{40})[^,;\t|"\r\n]+')


class Page(NamedTuple):
    """A file has one page, and a workbook one for each sheet."""

    records: Iterator[Record]
    separator: str = ""  # of delimited text
    name: str = ""  # of a sheet


def format_of(path: Path) -> str:
    """``.csv`` for both ``a.csv`` and ``A.CSV.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_pages(path: Path) -> list[Page]:
    """Rows are read on demand. Blank ones are left out, and cells have no spaces around them."""
    read = _READERS.get(format_of(path), _delimited)
    return [
        page._replace(records=_tidied(_guarded(path, page.records)))
        for page in _guarded(path, read(path))
    ]


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _guarded(path: Path, items: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from items
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or gist(error)
        raise InputError(f"cannot read {path}: {reason}") from None


def _tidied(records: Iterable[Record]) -> Iterator[Record]:
    for row, cells in records:
        if any(cells := [cell.strip() for cell in cells]):
            yield row, cells


def _lines(path: Path) -> Iterator[str]:
    import chardet

    with open_bytes(path) as file:
        sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLE_LINES))
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    if not found["encoding"]:
        raise InputError("it is not text. Other formats must end in .xlsx, .parquet or .sdf")
    with io.TextIOWrapper(open_bytes(path), found["encoding"], "backslashreplace", "") as text:
        yield from text


def _delimited(path: Path) -> Iterator[Page]:
    import clevercsv

    lines = _lines(path)
    top = list(islice(lines, _SAMPLE_LINES))
    sample = _LONG_TEXT.sub(r"\1", "".join(top).replace("\0", ""))[:_SAMPLE_BYTES]
    dialect = sample and clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    separator = (dialect and dialect.delimiter) or ","
    yield Page(_split(chain(top, lines), separator), separator)


def _split(lines: Iterable[str], separator: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row = 1
    try:
        for cells in reader:
            if reader.line_num > row and _swallows_rows(cells, separator):
                raise csv.Error("a cell runs on into the next row")
            yield row, cells
            row = 1 + reader.line_num
    except csv.Error as error:
        raise InputError(f"row {row}: {error}; check its quotation marks") from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Two stray quotes, such as ditto marks, make one cell of the rows between them."""
    lines = separator.join(cells).splitlines()
    return all(line.count(separator) == len(cells) - 1 for line in lines)


def _smi(path: Path) -> Iterator[Page]:
    """A SMILES starts each line, so what follows it is the separator. With spaces, a name can have
    more of them, and the last column takes the rest of the line."""
    lines = _lines(path)
    top = list(islice(lines, _SAMPLE_LINES))
    filled = [line.strip() for line in top if line.strip() and not line.startswith("#")]
    marks = [found[0] for line in filled if (found := re.search(r" *[\t,;]| ", line))]
    separator = max(marks, key=marks.count, default=" ")[-1]
    if separator != " ":
        yield Page(_split(chain(top, lines), separator), separator)
        return
    columns = min((count for line in filled if (count := len(line.split())) > 1), default=2)
    rows = enumerate(chain(top, lines), 1)
    yield Page((row, line.split(maxsplit=columns - 1)) for row, line in rows)


def _workbook(path: Path) -> Iterator[Page]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_bytes(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield Page(enumerate(([*map(_text, row)] for row in rows), 1), name=name)
    except CalamineError as error:
        raise InputError(f"it is damaged, locked, or not a workbook ({error})") from None


def _parquet(path: Path) -> Iterator[Page]:
    from pyarrow import parquet

    def rows() -> Iterator[list[str]]:
        with open_bytes(path) as file:
            table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=_SAMPLE_BYTES)
            yield table.schema_arrow.names
            for batch in table.iter_batches(_PARQUET_BATCH, use_threads=False):
                columns = (map(_text, column.to_pylist()) for column in batch.columns)
                yield from map(list, zip(*columns, strict=True))

    yield Page(enumerate(rows()))


def _sdf(path: Path) -> Iterator[Page]:
    from graphormer.data.tables.sdf import sdf_rows  # imports RDKit

    yield Page(enumerate(sdf_rows(lambda: _lines(path))))


def _text(value: object) -> str:
    if isinstance(value, float):  # a workbook has no integers
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


_READERS: dict[str, Callable[[Path], Iterator[Page]]] = {
    **dict.fromkeys([".smi", ".smiles", ".ism"], _smi),
    **dict.fromkeys([".sdf", ".sd", ".mol"], _sdf),
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _workbook),
}
