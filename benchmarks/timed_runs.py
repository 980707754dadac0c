"""Running the real scripts with the stopwatch of ``plugin/``."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import GPU, LABEL_COLUMNS, MOST_ATOMS

ROOT = Path(__file__).parents[1]
WARM_UP = 10 if GPU else 2  # steps that are not timed


@dataclass
class Timings:
    steps: list[dict[str, Any]]  # each one's start, and what the criterion logged
    bytes: int

    @property
    def graphs_per_second(self) -> float:
        """From the start of one step to that of the last, so with all of fairseq's own work."""
        timed = self.steps[WARM_UP:]
        return sum(step["nsentences"] for step in timed[:-1]) / (
            timed[-1]["start"] - timed[0]["start"]
        )

    def mean(self, key: str, per: str) -> float:
        return sum(step[key] for step in self.steps) / sum(step[per] for step in self.steps)


def run(script: str, *flags: object, name: str, table: Path, batch: int, steps: int) -> Timings:
    """Take ``steps`` timed steps on batches of a table."""
    with tempfile.TemporaryDirectory() as folder:
        timings = Path(folder, "timings.json")
        command = [
            *(ROOT / "scripts" / script, *flags),
            *("--user-dir", ROOT / "benchmarks/plugin", "--task", "timed", "--timings", timings),
            *("--dataset-source", "file", "--dataset-name", table, "--split-method", "random"),
            *("--atom-order", "written"),
            *("--target-columns", LABEL_COLUMNS[name], "--most-atoms", MOST_ATOMS),
            *("--batch-size", batch, "--rows", batch * (WARM_UP + steps + 1)),
            *("--attention-backend", "cuda" if GPU else "auto", "--distributed-world-size", 1),
        ]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        if done.returncode or "| WARNING | graphormer.step" in done.stdout:
            sys.exit(done.stdout)
        return Timings(**json.loads(timings.read_text()))


def train(arch: str, save_dir: Path, *flags: object, steps: int, **data: Any) -> Timings:
    updates = WARM_UP + steps + 1
    flags = ("--arch", arch, "--save-dir", save_dir, "--disable-validation", *flags)
    return run("pretrain.sh", *flags, "--max-update", updates, steps=steps, **data)
