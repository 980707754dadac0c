"""The page that explains one prediction."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from graphormer.prediction.attribution import Explanation, distance_bias, explain
from graphormer.prediction.predictor import Predictor
from graphormer.report import charts
from graphormer.report.drawing import draw
from graphormer.report.page import write_page
from graphormer.targets import Targets

_FARTHEST = 15  # bonds; few training pairs are farther apart


def write_explanation(path: Path, model: Predictor, smiles: str, tasks: Sequence[int]) -> None:
    explanation, (prediction,) = explain(model, smiles), model.predict([smiles])
    bias = distance_bias(model, _FARTHEST)
    write_page(
        "explanation.html",
        path,
        title=smiles,
        sections=[_section(model.targets, task, prediction, explanation) for task in tasks],
        bias="" if bias is None else charts.bias_by_distance(bias),
        networks=len(model.networks),
        descriptors=bool(model.networks[0].descriptors),
        blended=model.blend.partner.name if model.blend and model.blend.alpha else "",
    )


def _section(
    targets: Targets, task: int, prediction: NDArray, explanation: Explanation
) -> dict[str, Any]:
    """A multiclass target is explained by its likeliest class."""
    name = targets.names[task]
    at: Any = (task,)
    if targets.kind != "regression":
        classes = targets.classes_of(task)
        number = 1 if targets.kind == "binary" else prediction[task, : len(classes)].argmax()
        name = f"P({name} = {classes[number]})"
        at += (number,) * (targets.kind == "multiclass")
    contributions = explanation.contributions[:, *at]
    symbols = [atom.GetSymbol() for atom in explanation.molecule.GetAtoms()]
    atoms = [(f"{symbol}{n}", x) for n, symbol, x in zip(count(1), symbols, contributions)]
    return {
        "name": name,
        "prediction": prediction[at],
        "base": explanation.base[at],
        "total": contributions.sum(),
        "picture": draw(explanation.molecule, contributions),
        "atoms": sorted(atoms, key=lambda atom: -abs(atom[1])),
    }
