"""What every criterion shares: masking missing labels, and logging."""

from typing import Any, ClassVar

import torch
from fairseq.criterions import FairseqCriterion
from fairseq.logging import metrics
from torch import Tensor

from graphormer.data.batch import Batch
from graphormer.metrics import Metric
from graphormer.nn.targets import TargetKind


class GraphCriterion(FairseqCriterion):
    """A loss that is averaged over the labelled (graph, task) cells of an update."""

    target_kind: ClassVar[TargetKind]
    metrics: ClassVar[dict[str, Metric]]  # logged by validation, under these names
    maximise_metrics: ClassVar[bool]

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The loss of each cell of ``[graphs, tasks]`` labels."""
        raise NotImplementedError

    def forward(
        self, model: torch.nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        batch = Batch(*sample["batch"])  # fairseq hands a named tuple back as a plain one
        outputs = model(batch)
        labels = sample["labels"].to(outputs.dtype)
        # A NaN would reach the gradients even through a mask, so it is replaced first.
        loss = self.losses(outputs, labels.nan_to_num()).masked_fill(labels.isnan(), 0).sum()
        log = {
            # fairseq-validate gathers all batches' logs in a buffer too small for tensors.
            "loss": loss.detach() if model.training else loss.item(),
            "sample_size": sample["labelled"],
            "nsentences": len(labels),
            "ntokens": len(batch.node_features),
        }
        if not model.training:
            log["outputs"] = outputs  # the task takes these out, to score the whole split
        return loss, sample["labelled"], log

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        loss = sum(log["loss"] for log in logging_outputs)
        labelled = sum(log["sample_size"] for log in logging_outputs)
        metrics.log_scalar("loss", loss / max(labelled, 1), weight=labelled, round=5)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
