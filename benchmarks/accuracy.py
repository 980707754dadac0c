"""Trains on each data set with each seed, and writes a table of scores. Run again to resume.

Other flags go to `graphormer train`. ZINC has graphs of its own, and goes to `scripts/zinc.sh`.
"""

import argparse
import os
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

import graphormer
from benchmarks.sets import SETS, read_set
from graphormer.cli.common import markdown_table
from graphormer.data.flags import DataFlags
from graphormer.data.sources import open_data
from graphormer.data.tables.labelled import read_table
from graphormer.metrics import METRICS, as_outputs, score

_ZINC_SCRIPT = Path(__file__).parents[1] / "scripts/zinc.sh"
_SEED_SPACING = 100  # an ensemble's networks take the seeds that follow its own


def train(name: str, seed: int, args: argparse.Namespace, flags: list[str]) -> float:
    """The seconds that it took, in the call that finished it."""
    folder, start = args.out / name / f"seed{seed}", time.perf_counter()
    command: list[str | Path]
    if name == "zinc":
        command = [_ZINC_SCRIPT, "--data-dir", args.data_dir, "--save-dir", folder.parent]
        command += ["--seed", str(seed)]
    else:
        command = ["graphormer", "train", folder.parent / "table.csv", "--out", folder]
        command += ["--target", "y", "--split-column", "split", "--seed", str(_SEED_SPACING * seed)]
    threads = {"OMP_NUM_THREADS": "1"} if args.jobs > 1 else {}
    with folder.with_suffix(".log").open("a") as log:
        done = subprocess.run([*command, *flags], stdout=log, stderr=log, env=os.environ | threads)
    if done.returncode:
        raise SystemExit(f"error: training failed; see {log.name}")
    if not (record := folder.with_suffix(".seconds")).exists():
        record.write_text(f"{time.perf_counter() - start:.1f}")
    return float(record.read_text())


def score_on(split: str, name: str, seed: int, args: argparse.Namespace) -> float:
    model = graphormer.load(folder := args.out / name / f"seed{seed}")
    if name == "zinc":
        store = open_data(DataFlags(dataset_name="zinc12k", data_dir=str(args.data_dir)))
        rows = store.splits[split]
        predictions, labels = model.networks[0].predict_rows(store.graphs, rows), store.labels[rows]
    else:
        table = read_table(folder / "split.csv", "smiles", ["y"], "split")
        chosen = np.array(table.split_names) == split
        predictions, labels = model.predict(np.array(table.smiles)[chosen]), table.labels[chosen]
    kind = model.targets.kind
    return score(METRICS[kind][SETS[name].metric], as_outputs(predictions, kind), labels)


def summary(scores: list[float]) -> str:
    return f"{np.mean(scores):.3f}" + (f" ± {np.std(scores, ddof=1):.3f}" if scores[1:] else "")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["esol", "freesolv", "bbbp"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, on one thread each")
    parser.add_argument("--test", action="store_true", help="list test scores, once all is chosen")
    args, flags = parser.parse_known_args(arguments)

    for name in args.sets:
        (args.out / name).mkdir(parents=True, exist_ok=True)
        if name != "zinc":
            read_set(name, args.data_dir).to_csv(args.out / name / "table.csv", index=False)
    runs = [*product(args.sets, args.seeds)]
    with ThreadPoolExecutor(args.jobs) as pool:
        seconds = {run: pool.submit(train, *run, args, flags) for run in runs}

    splits = ["valid", "test"] if args.test else ["valid"]
    rows = [["set", "metric", "seeds", *splits, "minutes a seed"]]
    for name in args.sets:
        minutes = np.mean([seconds[name, seed].result() for seed in args.seeds]) / 60
        scores = (summary([score_on(s, name, seed, args) for seed in args.seeds]) for s in splits)
        rows.append([name, SETS[name].metric, str(len(args.seeds)), *scores, f"{minutes:.1f}"])
    table = f"Flags: {shlex.join(flags) or 'none'}\n\n{markdown_table(rows)}\n"
    (args.out / "scores.md").write_text(table)
    print(table)


if __name__ == "__main__":
    main()
