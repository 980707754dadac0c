"""Kills `graphormer prepare`, `train` and `predict` at random moments, and looks for any loss."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphormer.data.prepare import file_digest

STAGES = ("prepare", "train", "predict")

_GRAPHORMER = Path(sys.executable).with_name("graphormer")


class Job(NamedTuple):
    arguments: list[str | Path]
    working: str  # files that change once the start-up is over
    results: str  # files that must end up the same as in a run that was never stopped


def job_for(stage: str, table: Path, model: Path, epochs: int) -> Job:
    table, cache = table.absolute(), ["--cache-dir", "cache"]
    if stage == "prepare":
        return Job([stage, table, "--split", "random", *cache], "cache/.*/*", "cache/[!.]*/*")
    if stage == "train":
        flags = ["--out", "run", "--epochs", str(epochs), "--cpu", *cache]
        return Job([stage, table, *flags], "run/checkpoints/1/*", "run/model/*")
    return Job([stage, model.absolute(), table, "-o", "out.csv", "--cpu"], ".out*", "out.csv")


def losses(job: Job, scratch: Path, kills: int, seed: int) -> list[str]:
    """After each kill, the results must be absent or right. In the end they must be right."""
    draw, found = random.Random(seed), []
    seconds, _ = _run(job, folder := Path(tempfile.mkdtemp(dir=scratch)))
    expected = _results(job, folder)
    assert expected, "there is nothing to compare"
    while kills:
        folder, finished = Path(tempfile.mkdtemp(dir=scratch)), False
        while not finished:
            _, finished = _run(job, folder, draw.uniform(0, seconds * 0.6) if kills else None)
            kills -= not finished
            if (results := _results(job, folder)) != expected and (finished or results):
                found.append(f"other results in {folder}, with {kills} kills to go")
        litter = (
            path
            for end in ("partial", "journal", "tmp", "before")
            for path in folder.rglob(f"*.{end}")
        )
        found += [f"{path} is left over" for path in litter]
    return found


def _run(job: Job, folder: Path, kill_after: float | None = None) -> tuple[float, bool]:
    """The seconds of work, and whether the command came to its end."""
    before = _changes(job, folder)
    with subprocess.Popen(
        [_GRAPHORMER, *job.arguments], cwd=folder, stdout=subprocess.DEVNULL, process_group=0
    ) as process:
        while process.poll() is None and _changes(job, folder) == before:
            time.sleep(0.005)
        start = time.perf_counter()
        try:
            process.wait(kill_after)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    if process.returncode not in (0, -signal.SIGKILL):
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, not process.returncode


def _changes(job: Job, folder: Path) -> dict[Path, int] | None:
    with suppress(FileNotFoundError):  # one has just been renamed
        return {path: path.stat().st_mtime_ns for path in folder.glob(job.working)}
    return None


def _results(job: Job, folder: Path) -> dict[Path, str]:
    return {path.relative_to(folder): file_digest(path) for path in folder.glob(job.results)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="to predict with")
    parser.add_argument("small", type=Path, help="a table with one target, to train on")
    parser.add_argument("large", type=Path, help="another, to prepare and to predict for")
    parser.add_argument("--kills", type=int, nargs=3, default=[6, 10, 4], help="of each command")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for stage, kills in zip(STAGES, args.kills, strict=True):
            job = job_for(stage, args.small if stage == "train" else args.large, args.model, 20)
            if found := losses(job, Path(scratch), kills, args.seed):
                raise SystemExit("\n".join(found))
            print(f"{stage}: {kills} kills, and nothing lost", flush=True)


if __name__ == "__main__":
    main()
