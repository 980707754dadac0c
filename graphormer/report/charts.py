"""Charts, as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from graphormer.metrics import counts_at_thresholds

Arguments = ParamSpec("Arguments")

_STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "graphormer",  # the same chart gives the same bytes
    "text.parse_math": False,  # a $ in a column's name is a dollar
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_GUIDE: dict = {"color": "0.6", "linestyle": "--", "linewidth": 1, "zorder": 0}
_MOST_POINTS = 2000


def _chart(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    @wraps(draw)
    def as_svg(*arguments: Arguments.args, **options: Arguments.kwargs) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its fonts
            figure = Figure(figsize=(3.6, 3.0), layout="constrained")
            draw(figure.add_subplot(), *arguments, **options)
            figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
        return svg.getvalue()

    return as_svg


@_chart
def learning_curves(
    axes: Axes, histories: Sequence[Sequence[Mapping[str, float]]], name: str
) -> None:
    """One line for each network, and each split that has ``name``."""
    for split, colour in (("train", "C0"), ("valid", "C1")):
        key = f"{split} {name}"
        for network, history in enumerate(histories):
            if points := [(epoch["epoch"], epoch[key]) for epoch in history if key in epoch]:
                label, marker = None if network else split, "o" if len(points) == 1 else ""
                axes.plot(*zip(*points, strict=True), color=colour, label=label, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="epoch", ylabel=name)
    if axes.lines:
        axes.legend()


@_chart
def parity(axes: Axes, predictions: NDArray, labels: NDArray) -> None:
    some = _thinned(len(labels))
    axes.scatter(labels[some], predictions[some], s=14, alpha=0.6, linewidths=0)
    both = np.concatenate([labels, predictions])
    axes.plot(ends := [both.min(), both.max()], ends, **_GUIDE)
    axes.set(xlabel="measured", ylabel="predicted", aspect="equal")


@_chart
def roc(axes: Axes, probabilities: NDArray, labels: NDArray) -> None:
    true, false = counts_at_thresholds(probabilities, labels)
    axes.plot(false / false[-1], true / true[-1])
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")


@_chart
def precision_recall(axes: Axes, probabilities: NDArray, labels: NDArray) -> None:
    true, false = (counts[1:] for counts in counts_at_thresholds(probabilities, labels))
    precision = true / (true + false)
    axes.step([0, *true / true[-1]], [precision[0], *precision], where="pre")
    axes.axhline(labels.mean(), **_GUIDE)
    axes.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05), aspect="equal")


@_chart
def confusion(axes: Axes, probabilities: NDArray, labels: NDArray, classes: Sequence[str]) -> None:
    counts = np.zeros((len(classes),) * 2, int)
    np.add.at(counts, (probabilities[:, : len(classes)].argmax(1), labels.astype(int)), 1)
    places = np.arange(len(classes))
    axes.pcolormesh(places, places, counts, cmap="Blues", vmin=0, vmax=2 * counts.max())
    for row, column in np.argwhere(counts):
        axes.text(column, row, str(counts[row, column]), ha="center", va="center")
    names = [name[:14] for name in classes]
    axes.set_xticks(places, names, rotation=45, ha="right")
    axes.set_yticks(places, names)
    axes.set(xlabel="measured", ylabel="predicted", aspect="equal")


@_chart
def bias_by_distance(axes: Axes, bias: NDArray) -> None:
    """``[distances, heads]``"""
    axes.plot(bias, marker=".", label=[f"{head + 1}" for head in range(bias.shape[1])])
    axes.axhline(0, **_GUIDE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="distance, in bonds", ylabel="attention bias")
    if bias.shape[1] <= len(matplotlib.rcParams["axes.prop_cycle"]):
        axes.legend(title="head", loc="center left", bbox_to_anchor=(1, 0.5))


def _thinned(count: int) -> slice:
    return slice(None, None, 1 + (count - 1) // _MOST_POINTS)
