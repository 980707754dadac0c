"""What every criterion shares: masking missing labels, and logging."""

from collections.abc import Callable
from typing import Any, ClassVar

from fairseq.criterions import FairseqCriterion
from fairseq.logging import metrics
from torch import Tensor, nn

from graphormer.data.batch import Batch
from graphormer.data.bundle import unbundle
from graphormer.metrics import Metric
from graphormer.targets import TargetKind


class GraphCriterion(FairseqCriterion):
    """A loss that is averaged over the labelled (graph, task) cells of an update."""

    target_kind: ClassVar[TargetKind]
    metrics: ClassVar[dict[str, Metric]]  # logged by validation, under these names
    maximise_metrics: ClassVar[bool]

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The loss of each cell of ``[graphs, tasks]`` labels."""
        raise NotImplementedError

    def loss(self, model: Callable[[Batch], Tensor], batch: Batch, labels: Tensor) -> Tensor:
        """The sum over the labelled cells. CUDA graphs record this, so it must not read a value."""
        return self._total(model(batch), labels)

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        batch, labels = unbundle(sample["data"], sample["layout"])
        outputs = model(batch, sample.get("perturbation"))  # FLAG's
        loss = self._total(outputs, labels)
        if model.training:
            return loss, sample["labelled"], self.log(loss.detach(), sample)
        # fairseq-validate gathers all batches' logs in a buffer too small for tensors.
        log = self.log(loss.item(), sample)
        real = slice(sample["graphs"])
        log["scored"] = outputs[real], labels[real]  # the task takes these out, for its metrics
        return loss, sample["labelled"], log

    @staticmethod
    def log(loss: Tensor | float, sample: dict[str, Any]) -> dict[str, Any]:
        return {
            "loss": loss,
            "sample_size": sample["labelled"],
            "nsentences": sample["graphs"],
            "ntokens": sample["tokens"],
        }

    def _total(self, outputs: Tensor, labels: Tensor) -> Tensor:
        labels = labels.to(outputs.dtype)
        # A NaN would reach the gradients even through a mask, so it is replaced first.
        return self.losses(outputs, labels.nan_to_num()).masked_fill(labels.isnan(), 0).sum()

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        loss = sum(log["loss"] for log in logging_outputs)
        labelled = sum(log["sample_size"] for log in logging_outputs)
        metrics.log_scalar("loss", loss / max(labelled, 1), weight=labelled, round=5)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
