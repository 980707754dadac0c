"""A file's rows, a chunk at a time, each with its molecules made ready for a model."""

import logging
from argparse import Namespace
from collections import deque
from collections.abc import Iterator

from graphormer.data.flags import data_flags
from graphormer.data.tables.formats import Record
from graphormer.data.tables.sheet import Sheet, open_sheet
from graphormer.errors import InputError
from graphormer.parallel import chunks_of
from graphormer.prediction.chunk import Chunk
from graphormer.prediction.predictor import Predictor
from graphormer.progress import progress_bar

logger = logging.getLogger(__name__)


def sheet_for(options: Namespace) -> Sheet:
    return open_sheet(options.file, data_flags(vars(options)).smiles_column)


def read_rows(model: Predictor, sheet: Sheet) -> Iterator[tuple[list[Record], Chunk]]:
    """Each row is fitted to the header. At the end, those that were rejected are reported."""
    waiting: deque[list[Record]] = deque()  # not itertools.tee, which frees its items 57 at a time

    def molecules() -> Iterator[list[str]]:
        for records in chunks_of(sheet.records):
            waiting.append(records)
            yield [sheet.smiles(cells) for _, cells in records]

    rows, bad, first = 0, 0, ""
    with progress_bar("predicting", unit="rows") as bar:
        for chunk in model.read(molecules()):
            records = waiting.popleft()
            for at in chunk.rejected:
                row, cells = records[at]
                chunk.rejected[at] = sheet.surplus(cells) or chunk.rejected[at]
                first = first or f"row {row}: {chunk.rejected[at]}"
            rows, bad = rows + len(records), bad + len(chunk.rejected)
            yield [(row, sheet.fitted(cells)) for row, cells in records], chunk
            bar.update(len(records))
    if not rows:
        raise InputError(f"{sheet.path} has no rows below its header")
    if bad:
        logger.warning("%s of %s rows could not be used, first %s", f"{bad:,}", f"{rows:,}", first)
