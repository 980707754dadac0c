"""Preparing a table's rows repeated to each of two lengths, and starting to train on the store."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import graphormer
from benchmarks.footprint import footprint
from benchmarks.streaming import write_repeated
from graphormer.data.planning import Limits, plan_batches, share_out
from graphormer.data.store import open_store

_RANKS, _BATCH = 8, 128


def measure(table: Path, target: str, rows: int, folder: Path) -> dict[str, str]:
    write_repeated(table, rows, path := folder / "table.csv")
    cache = ["--cache-dir", str(folder / "cache")]
    preparing = footprint(["graphormer", "prepare", path, "--target", target, *cache])
    (store,) = (folder / "cache").glob("table.csv-*")
    starting = footprint(
        [
            *("fairseq-train", "--user-dir", graphormer.__path__[0], *cache),
            *("--task", "graph_prediction", "--dataset-source", "file", "--dataset-name", path),
            *("--target-columns", target, "--unlabelled", "skip", "--criterion", "l1_loss"),
            *("--arch", "graphormer_paper_slim", "--optimizer", "flat_adam", "--lr", "1e-4"),
            *("--batch-size", str(_BATCH), "--max-update", "1", "--validate-after-updates", "2"),
            *("--cpu", "--no-save", "--save-dir", str(folder)),
        ]
    )
    return {
        "Preparing, s": f"{preparing.seconds:,.0f}",
        "Its peak memory, MB": f"{preparing.megabytes:,.0f}",
        "The store, MB": f"{sum(file.stat().st_size for file in store.iterdir()) / 1e6:,.0f}",
        "`fairseq-train` to the end of its first update, s": f"{starting.seconds:.0f}",
        "Its peak memory with the store, MB": f"{starting.megabytes:,.0f}",
        f"Planning an epoch for {_RANKS} ranks, s": f"{_seconds_to_plan(store):.2f}",
    }


def _seconds_to_plan(store: Path) -> float:
    tokens, start = np.diff(open_store(store).graphs.node_offsets) + 1, time.perf_counter()
    order, limits = np.random.default_rng(0).permutation(len(tokens)), Limits(_BATCH)
    batches = [order[run] for run in plan_batches(tokens[order], limits)]
    list(share_out(batches, tokens, limits, _RANKS))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--target", default="homolumogap")
    parser.add_argument("--rows", type=int, nargs="+", default=[375_000, 3_750_000])
    args = parser.parse_args()
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| Rows | {rows:,} |")
            for name, value in measure(args.table, args.target, rows, Path(folder)).items():
                print(f"| {name} | {value} |", flush=True)


if __name__ == "__main__":
    main()
