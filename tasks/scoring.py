"""Scoring a whole split inside fairseq's logging, which by itself only averages over batches."""

from functools import partial

import numpy as np
import torch
from fairseq.logging import meters, metrics
from torch import Tensor, distributed

from graphormer.metrics import Metric, mae, score
from graphormer.targets import Targets


class SplitScorer:
    """Carries each validation batch's outputs and labels into fairseq's meters.

    They cannot travel in the logging outputs, which are printed, and summed across ranks.
    """

    def __init__(self) -> None:
        self._pending: list[tuple[Tensor, Tensor]] = []

    def add(self, outputs: Tensor, labels: Tensor) -> None:
        self._pending.append((outputs.cpu(), labels.float().cpu()))

    def log(self, named_metrics: dict[str, Metric], targets: Targets) -> None:
        """Log what every rank has added since the last call. In training that is nothing."""
        batches, self._pending = self._pending, []
        if not batches:
            return
        if distributed.is_initialized():
            by_rank: list[list] = [[] for _ in range(distributed.get_world_size())]
            distributed.all_gather_object(by_rank, batches)
            batches = [batch for of_rank in by_rank for batch in of_rank]
        outputs, labels = zip(*batches, strict=True)
        metrics.log_concat_tensor("_outputs", torch.cat(outputs))
        metrics.log_concat_tensor("_labels", torch.cat(labels))
        for name, metric in named_metrics.items():
            metrics.log_derived(name, partial(_score, metric))
        if targets.kind == "regression" and targets.mean:
            metrics.log_derived("baseline_mae", partial(_score_the_mean, targets.mean))

    @staticmethod
    def forget() -> None:
        """fairseq keeps a copy of the meters under "valid", and would checkpoint it."""
        metrics.reset_meter("valid", "_outputs")
        metrics.reset_meter("valid", "_labels")


def _score(metric: Metric, logged: meters.MetersDict) -> float:
    outputs, labels = logged["_outputs"].tensor, logged["_labels"].tensor
    return score(metric, outputs.numpy(), labels.numpy())


def _score_the_mean(mean: tuple[float, ...], logged: meters.MetersDict) -> float:
    labels = logged["_labels"].tensor.numpy()
    return score(mae, np.broadcast_to(mean, labels.shape), labels)
