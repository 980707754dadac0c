"""From a file of molecules to a table that can be trained on, with descriptors as its labels."""

import logging
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.atomic import make_once
from graphormer.cache import default_cache_dir
from graphormer.data.descriptors import NAMES
from graphormer.data.flags import DataFlags
from graphormer.data.journal import featurise_resumably
from graphormer.data.prepare import file_digest, journal_of
from graphormer.data.tables.labelled import Table, read_table
from graphormer.data.tables.sheet import open_sheet
from graphormer.data.tables.writing import writing_table
from graphormer.errors import InputError

logger = logging.getLogger(__name__)

SPLIT_COLUMN = "split"

_TABLE = "descriptors.csv"
_LEAST_MOLECULES = 100
_VALID_SHARE, _MOST_VALID = 1 / 20, 2000
_FARTHEST = 4  # from the median, once scaled


def labelled_table(flags: DataFlags) -> tuple[Path, list[str]]:
    """The table, which is kept in the cache, and its columns of labels."""
    path = Path(flags.dataset_name)
    key = f"{file_digest(path)[:16]}-{open_sheet(path, flags.smiles_column).smiles_at}"
    folder = (flags.cache_path or default_cache_dir()) / f"pretraining-{key}"

    def fill(partial: Path) -> None:
        table = read_table(path, flags.smiles_column, [])
        smiles, values = _described(table, journal_of(folder))
        if len(smiles) < _LEAST_MOLECULES:
            raise InputError(
                f"{path} has {len(smiles)} usable molecules; pretraining needs {_LEAST_MOLECULES}"
            )
        _write(smiles, values, partial / _TABLE)

    make_once(folder, fill)
    shutil.rmtree(journal_of(folder), ignore_errors=True)
    return folder / _TABLE, open_sheet(folder / _TABLE).header[2:]


def robustly_scaled(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Distances from the median, in units of half the range of the middle 80%, and cut off. One
    absurd molecule then cannot flatten the rest. If the middle 80% are alike, all are NaN."""
    known = values[~np.isnan(values)]
    low, median, high = np.quantile(known, [0.1, 0.5, 0.9]) if len(known) else (0, 0, 0)
    if high == low:
        return np.full_like(values, np.nan)
    return np.clip(2 * (values - median) / (high - low), -_FARTHEST, _FARTHEST)


def _described(table: Table, journal: Path) -> tuple[list[str], NDArray[np.float32]]:
    parts, rejected = [], {}
    for chunk in featurise_resumably(table.smiles, journal, descriptors=True):
        assert chunk.graphs.descriptors is not None
        parts.append(chunk.graphs.descriptors)
        rejected.update(chunk.rejected)
    for at, why in [*rejected.items()][:1]:
        first = f"row {table.row_numbers[at]}: {why}"
        logger.warning(f"Unusable molecules, left out: {len(rejected):,}, first {first}.")
    return [x for at, x in enumerate(table.smiles) if at not in rejected], np.concatenate(parts)


def _write(smiles: list[str], values: NDArray[np.float32], path: Path) -> None:
    for column in values.T:
        column[:] = robustly_scaled(column)
    varied = np.flatnonzero(~np.isnan(values).all(0))
    valid_count = min(int(len(smiles) * _VALID_SHARE), _MOST_VALID)
    valid = set(np.random.RandomState(0).choice(len(smiles), valid_count, replace=False))
    with writing_table(path) as write:
        write(["smiles", SPLIT_COLUMN, *(f"scaled {NAMES[column]}" for column in varied)])
        for row, text in enumerate(smiles):
            labels = (f"{value:.4g}" for value in values[row, varied].tolist())
            write([text, "valid" if row in valid else "train", *labels])
