"""What several commands share."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch

from graphormer.data.graphs import CUSTOM
from graphormer.errors import InputError
from graphormer.prediction.evaluation import Evaluation
from graphormer.prediction.export import DESCRIPTION_FILE
from graphormer.prediction.loading import load
from graphormer.prediction.predictor import Predictor
from graphormer.run_folder import RunFolder


def device_for(options: Namespace) -> str:
    return "cuda" if torch.cuda.is_available() and not options.cpu else "cpu"


def model_for_molecules(options: Namespace) -> Predictor:
    model = load(options.model)
    if model.networks[0].config.featurisation == CUSTOM:
        raise InputError(f"{options.model} takes graphs, not molecules. Give it those in Python")
    return model.to(device_for(options))


def check_output(options: Namespace, *suffixes: str) -> None:
    """Before the work, and so that a slip cannot replace the input, a model or a run's results."""
    out: Path | None = options.out
    if out is None:
        return
    if not out.name.lower().endswith(suffixes) or out.is_dir():
        raise InputError(f"--out must be a file whose name ends in {' or '.join(suffixes)}")
    file = getattr(options, "file", None)
    if file and out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out would replace the input, {file}. Name another file")
    if out.exists() and (out.name == DESCRIPTION_FILE or RunFolder(out.parent).owns(out)):
        raise InputError(f"--out would replace {out}, which is part of a model. Name another file")


def print_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts))
    print(*(f"{name:{width}}  {text}" for name, text in facts.items()), sep="\n", flush=True)


def print_scores(evaluation: Evaluation, most: int = sys.maxsize) -> None:
    """Of more than ``most`` targets, only the mean is shown."""
    header, *rows = evaluation.table()
    print(markdown_table([header, *(rows if len(rows) <= most + 1 else rows[-1:])]))
    print(f"The baseline predicts {evaluation.baseline_name}.")


def markdown_table(rows: Iterable[Sequence[str]]) -> str:
    """Aligned, so that it reads in a terminal too."""
    cells = [[printable(cell).replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def printable(text: str) -> str:
    """A terminal would obey the control characters in a column's name."""
    return text if text.isprintable() else repr(text)[1:-1]
