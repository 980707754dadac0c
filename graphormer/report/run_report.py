"""The report on a run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphormer.data.molecules import parse
from graphormer.prediction.columns import label_cells
from graphormer.prediction.evaluation import Evaluation
from graphormer.report import charts
from graphormer.report.drawing import draw
from graphormer.report.page import write_page
from graphormer.training.dataset import Dataset
from graphormer.training.fairseq_run import Epoch

_MOST_CHARTED, _WORST = 24, 12  # targets, and molecules


def write_report(
    path: Path,
    title: str,
    data: Dataset,
    split: str,
    evaluation: Evaluation,
    summary: Mapping[str, str],
    histories: Sequence[Sequence[Epoch]],
    metric: str,
) -> None:
    targets = evaluation.targets
    write_page(
        "report.html",
        path,
        title=title,
        summary=summary,
        notes=data.notes,
        split=split,
        baseline=evaluation.baseline_name,
        scores=[*evaluation.table()],
        curves={name: charts.learning_curves(histories, name) for name in ("loss", metric)},
        charts=[*_charts(evaluation)],
        uncharted=max(len(targets.names) - _MOST_CHARTED, 0),
        worst=[*_worst(evaluation, data, data.rows(split))],
    )


def _charts(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    targets = evaluation.targets
    for task, name in enumerate(targets.names[:_MOST_CHARTED]):
        known = np.isfinite(evaluation.labels[:, task])
        pair = evaluation.prediction.value[known, task], evaluation.labels[known, task]
        if targets.kind == "regression" and known.any():
            yield name, charts.parity(*pair)
        elif targets.kind == "multiclass" and known.any():
            yield name, charts.confusion(*pair, targets.classes_of(task))
        elif len(np.unique(pair[1])) == 2:
            yield f"{name}: ROC", charts.roc(*pair)
            yield f"{name}: precision and recall", charts.precision_recall(*pair)


def _worst(evaluation: Evaluation, data: Dataset, rows: NDArray) -> Iterator[dict[str, Any]]:
    """The molecules with the largest error in any one target."""
    targets, values, labels = evaluation.targets, evaluation.prediction.value, evaluation.labels
    if targets.kind == "multiclass":  # the probability that was given to the right class
        right = np.nan_to_num(labels).astype(int)[..., None]
        values = np.take_along_axis(values, right, 2)[..., 0]
        errors = np.where(np.isnan(labels), np.nan, 1 - values)
    else:
        errors = np.abs(values - labels) / (targets.std or 1)
    errors = np.nan_to_num(errors, nan=-1)
    for at in np.argsort(-errors.max(1), kind="stable")[:_WORST]:
        task, smiles = errors[at].argmax(), data.smiles[rows[at]]
        if targets.kind == "regression":
            said = f"predicted {values[at, task]:.3g}"
        else:
            of = targets.classes_of(task)[1 if targets.kind == "binary" else int(labels[at, task])]
            said = f"P({of}) = {values[at, task]:.2f}"
        yield {
            "picture": draw(parse(smiles)),
            "smiles": smiles,
            "row": data.store.row_numbers[rows[at]],
            "target": targets.names[task] if len(targets.names) > 1 else "",
            "measured": label_cells(targets, task, [labels[at, task]])[0],
            "said": said,
        }
