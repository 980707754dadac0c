"""A model's scores on labelled molecules, beside those of predicting one value for all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphormer.metrics import METRICS, as_outputs, r2, score
from graphormer.prediction.interval import PERCENT
from graphormer.prediction.predictor import Prediction
from graphormer.targets import Targets

MEAN = "mean over targets"

_TRIVIAL = {
    "regression": "the training mean",
    "binary": "the training share of positives",
    "multiclass": "the commonest class of the scored rows",
}


@dataclass(frozen=True)
class Scores:
    """Of one target, or their mean. A score that the labels leave undefined is NaN."""

    target: str
    labels: int
    model: dict[str, float]
    baseline: dict[str, float]
    coverage: float | None  # the share of labels within the interval


@dataclass(frozen=True)
class Evaluation:
    targets: Targets
    prediction: Prediction
    labels: NDArray[np.float32]  # [rows, targets]; NaN for a row without a prediction too

    @property
    def baseline_name(self) -> str:
        known = self.targets.mean or self.targets.kind == "multiclass"
        return _TRIVIAL[self.targets.kind] if known else "the mean of the scored rows"

    def scores(self) -> list[Scores]:
        """Each target's, and then their mean if there are several."""
        names = self.targets.names
        each = [self._scores(name, slice(task, task + 1)) for task, name in enumerate(names)]
        return each + ([self._scores(MEAN, slice(None))] if len(names) > 1 else [])

    def table(self) -> Iterator[list[str]]:
        """A header, and a row for each of the scores."""
        for number, row in enumerate(self.scores()):
            cells = {"target": row.target, "labels": f"{row.labels:,}"}
            for metric, value in row.model.items():
                cells[f"{metric} (baseline)"] = f"{_short(value)} ({_short(row.baseline[metric])})"
            if row.coverage is not None:
                cells[f"in {PERCENT}% interval"] = _short(row.coverage)
            if number == 0:
                yield [*cells]
            yield [*cells.values()]

    def as_json(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: plain(item) for name, item in value.items()}
            return None if value != value else value

        return {"baseline": self.baseline_name, "scores": [plain(vars(s)) for s in self.scores()]}

    def _scores(self, name: str, tasks: slice) -> Scores:
        kind, labels = self.targets.kind, self.labels[:, tasks]
        metrics = METRICS[kind] | ({"r2": r2} if kind == "regression" else {})

        def of(predictions: NDArray) -> dict[str, float]:
            outputs = as_outputs(predictions, kind)
            return {name: score(metric, outputs, labels) for name, metric in metrics.items()}

        model, baseline = self.prediction.value[:, tasks], self._constant(tasks)
        return Scores(
            target=name,
            labels=int(np.isfinite(labels).sum()),
            model=of(model),
            baseline=of(np.broadcast_to(baseline, model.shape)),
            coverage=self._coverage(tasks),
        )

    def _constant(self, tasks: slice) -> NDArray:
        labels, mean = np.ma.masked_invalid(self.labels[:, tasks]), self.targets.mean[tasks]
        if self.targets.kind == "multiclass":
            return (self.labels[:, tasks, None] == np.arange(self.targets.classes)).sum(0)
        if not mean:
            return labels.mean(0).filled(0)
        return (
            1 / (1 + np.exp(np.negative(mean))) if self.targets.kind == "binary" else np.array(mean)
        )

    def _coverage(self, tasks: slice) -> float | None:
        if self.prediction.lower is None or self.prediction.upper is None:
            return None
        labels = self.labels[:, tasks]
        lower, upper = self.prediction.lower[:, tasks], self.prediction.upper[:, tasks]
        inside = ((lower <= labels) & (labels <= upper))[np.isfinite(labels + lower)]
        return float(inside.mean()) if len(inside) else math.nan


def _short(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e4 else f"{value:.3g}"
