"""Scores over a whole split, as OGB defines them: for each task over its labelled rows, then the
mean over the tasks. A task on which a score is undefined is left out of that mean."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

Metric = Callable[[NDArray, NDArray], float]  # of one task's outputs and labels


def score(metric: Metric, outputs: NDArray, labels: NDArray) -> float:
    """The mean of ``metric`` over the columns of ``[rows, tasks]`` labels; NaN is missing."""
    scores = []
    for task, labelled in enumerate(~np.isnan(labels.T)):
        task_outputs = outputs[labelled, task].astype(np.float64)
        if np.isnan(task_outputs).any():  # a diverged model must not get a score
            return math.nan
        if labelled.any():
            scores.append(metric(task_outputs, labels[labelled, task]))
    defined = [value for value in scores if not math.isnan(value)]
    return fmean(defined) if defined else math.nan


def as_outputs(predictions: NDArray, kind: str) -> NDArray:
    """Probabilities as the metrics take them: as with a logit, the sign tells the class."""
    return predictions - 0.5 if kind == "binary" else predictions


def mae(predictions: NDArray, labels: NDArray) -> float:
    return float(np.abs(predictions - labels).mean())


def rmse(predictions: NDArray, labels: NDArray) -> float:
    return math.sqrt(np.square(predictions - labels).mean())


def r2(predictions: NDArray, labels: NDArray) -> float:
    """The share of the labels' variance that is explained."""
    variance = float(labels.var(dtype=np.float64))
    return 1 - rmse(predictions, labels) ** 2 / variance if variance else math.nan


def accuracy(logits: NDArray, labels: NDArray) -> float:
    """From one logit for each row, or one for each row and class."""
    return float(((logits > 0 if logits.ndim == 1 else logits.argmax(1)) == labels).mean())


def auc(logits: NDArray, labels: NDArray) -> float:
    """The area under the ROC curve."""
    true, false = counts_at_thresholds(logits, labels)
    if not (true[-1] and false[-1]):
        return math.nan
    return float(np.trapezoid(true / true[-1], false / false[-1]))


def average_precision(logits: NDArray, labels: NDArray) -> float:
    """The precision at each threshold, weighted by the recall gained there."""
    true, false = counts_at_thresholds(logits, labels)
    if not (true[-1] and false[-1]):
        return math.nan
    return float((np.diff(true) / true[-1]) @ (true[1:] / (true[1:] + false[1:])))


# What is reported for each kind of target. Higher is better, except in regression.
METRICS: dict[str, dict[str, Metric]] = {
    "regression": {"mae": mae, "rmse": rmse},
    "binary": {"auc": auc, "ap": average_precision, "accuracy": accuracy},
    "multiclass": {"accuracy": accuracy},
}


def counts_at_thresholds(logits: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """True and false positives, as the threshold falls from above all logits through each one."""
    _, ranks, tied = np.unique(-logits, return_inverse=True, return_counts=True)
    positives = np.bincount(ranks, weights=labels)
    return np.append(0, positives.cumsum()), np.append(0, (tied - positives).cumsum())
