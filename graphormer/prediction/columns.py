"""Predictions as the columns of a table."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from graphormer.prediction.predictor import Prediction
from graphormer.targets import Targets


def prediction_columns(targets: Targets, prediction: Prediction) -> dict[str, list[str]]:
    """A multiclass target has its likeliest class, and then each class's probability."""
    found: dict[str, list[str]] = {}
    for task, target in enumerate(targets.names):
        name, values = f"pred_{target}", prediction.value[:, task]
        if targets.kind != "multiclass":
            found[name] = as_cells(values)
            for part, array in prediction._asdict().items():
                if part != "value" and array is not None:
                    found[f"{name}_{part}"] = as_cells(array[:, task])
            continue
        classes = targets.classes_of(task)
        likeliest = values[:, : len(classes)].argmax(1)
        found[name] = np.where(np.isnan(values[:, 0]), "", np.array(classes)[likeliest]).tolist()
        if prediction.spread is not None:
            spread = prediction.spread[np.arange(len(values)), task, likeliest]
            found[f"{name}_spread"] = as_cells(spread)
        found |= {f"{name}={label}": as_cells(values[:, at]) for at, label in enumerate(classes)}
    return found


def label_cells(targets: Targets, task: int, labels: Iterable[float]) -> list[str]:
    if targets.kind == "regression":
        return as_cells(labels)
    classes = targets.classes_of(task)
    return ["" if label != label else classes[int(label)] for label in labels]


def as_cells(values: Iterable[float]) -> list[str]:
    """With the digits that fp32 has, and empty for NaN."""
    return ["" if value != value else f"{value:.7g}" for value in map(float, values)]


def beside(own: Sequence[str], added: Sequence[str]) -> Iterator[str]:
    """A header of both. A column that has the name of an added one, such as an earlier prediction,
    gets ``_input`` after it."""
    for name in own:
        new = name
        while new in added or (new != name and new in own):
            new += "_input"
        yield new
    yield from added
