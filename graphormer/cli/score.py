"""``graphormer score``"""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from graphormer.cli.common import markdown_table
from graphormer.cli.trained import Trained, find_checkpoints
from graphormer.errors import InputError

Scores = Mapping[str, Mapping[str, float]]  # of one checkpoint, by part and column


def run(options: Namespace) -> None:
    checkpoints = {run: find_checkpoints(run, options.name) for run in options.runs}
    print(table({run: _score_seeds(run, paths, options) for run, paths in checkpoints.items()}))


def _score_seeds(run: Path, checkpoints: Sequence[Path], options: Namespace) -> Sequence[Scores]:
    seeds: list[Scores] = []
    for checkpoint in checkpoints:
        trained = Trained(checkpoint, options)
        recipe = _recipe(trained)
        if not seeds:
            first = recipe
        elif unlike := [name for name in first if first[name] != recipe.get(name)]:
            raise InputError(
                f"{run} has no mean, because {checkpoints[0]} and {checkpoint} differ in more than "
                f"their seed: in {', '.join(unlike)}. Move one away, or name each run's folder"
            )
        splits = options.splits.split(",") if options.splits else trained.labelled_splits()
        seeds.append(trained.scores(splits or ["valid"]))
    return seeds


def _recipe(trained: Trained) -> dict[str, object]:
    model = trained.model
    scored = {"targets": model.targets.names, "metric": trained.metric, "blend": bool(model.blend)}
    return vars(model.config) | trained.provenance.recipe | scored


def table(runs: Mapping[Path, Sequence[Scores]]) -> str:
    columns = [*{column: 0 for seeds in runs.values() for column in seeds[0]["network"]}]
    rows = [["run", "model", "seeds", *columns]]
    for run, seeds in runs.items():
        for part, first in seeds[0].items():
            cells = [
                _mean([seed[part][c] for seed in seeds]) if c in first else "" for c in columns
            ]
            rows.append([str(run), part, str(len(seeds)), *cells])
    return markdown_table(rows)


def _mean(values: Sequence[float]) -> str:
    """With the sample's deviation, as OGB's leaderboards give it."""
    mean = np.mean(values)
    form = ".3e" if 0 < abs(mean) < 0.01 else ".4f"
    deviation = f" ± {np.std(values, ddof=1):{form}}" if len(values) > 1 else ""
    return f"{mean:{form}}{deviation}"
