"""The tables that a run leaves: its split, and its predictions for the held-out molecules."""

from pathlib import Path

import numpy as np

from graphormer.data.tables.writing import writing_table
from graphormer.prediction.columns import beside, label_cells, prediction_columns
from graphormer.prediction.predictor import Prediction
from graphormer.training.dataset import Dataset, Rows


def write_split(data: Dataset, path: Path) -> None:
    """It can be trained on as it is, with ``--split-column split``."""
    names = np.empty(len(data.smiles), object)
    for split, rows in data.store.splits.items():
        names[rows] = split
    _write(data, np.arange(len(names)), {"split": names.tolist()}, path)


def write_predictions(data: Dataset, rows: Rows, prediction: Prediction, path: Path) -> None:
    _write(data, rows, prediction_columns(data.targets, prediction), path)


def _write(data: Dataset, rows: Rows, more: dict[str, list[str]], path: Path) -> None:
    added = {"row": [*map(str, data.store.row_numbers[rows])], "smiles": data.smiles[rows], **more}
    labels = enumerate(data.store.labels[rows].T)
    own = [label_cells(data.targets, task, column) for task, column in labels]
    with writing_table(path) as write:
        write(beside(data.targets.names, [*added]))
        for cells in zip(*own, *added.values(), strict=True):
            write(cells)
