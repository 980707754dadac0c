"""The ``graph_prediction`` task with a stopwatch, on a split that is repeated to any length."""

import atexit
import json
import resource
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.tasks import register_task

from graphormer.flags import option
from graphormer.tasks.config import GraphPredictionConfig
from graphormer.tasks.graph_prediction import GraphPredictionTask


@dataclass
class TimedConfig(GraphPredictionConfig):
    rows: int = option(0, "repeat each split to this many rows, so that no epoch ends")
    most_atoms: int = option(0, "leave larger molecules out")
    timings: str = option("", "the JSON file to write on exit")


@register_task("timed", dataclass=TimedConfig)
class TimedTask(GraphPredictionTask):
    def __init__(self, cfg: TimedConfig, from_checkpoint: bool = False) -> None:
        super().__init__(cfg, from_checkpoint)
        self._steps: list[dict[str, Any]] = []
        atexit.register(self._write_timings)

    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        super().load_dataset(split, combine, **kwargs)
        data = self.datasets[split]
        kept = np.random.default_rng(0).permutation(
            np.flatnonzero(data.sizes <= self.cfg.most_atoms + 1)
        )
        kept = np.resize(kept, self.cfg.rows)
        data.rows, data.sizes = data.rows[kept], data.sizes[kept]

    def train_step(self, sample: dict[str, Any], **kwargs: Any) -> Any:
        return self._note(time.perf_counter(), super().train_step(sample, **kwargs))

    def valid_step(self, sample: dict[str, Any], model: Any, criterion: Any) -> Any:
        return self._note(time.perf_counter(), super().valid_step(sample, model, criterion))

    def _note(self, start: float, outcome: Any) -> Any:
        self._steps.append({"start": start, **outcome[2]})
        return outcome

    def _write_timings(self) -> None:
        # torch keeps all the GPU memory that it has needed, CUDA graphs' included.
        memory = torch.cuda.memory_reserved() or 1024 * resource.getrusage(0).ru_maxrss
        timings = {"steps": self._steps, "bytes": memory}
        Path(self.cfg.timings).write_text(json.dumps(timings, default=float))
