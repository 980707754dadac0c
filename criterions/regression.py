"""Regression losses, in units of each task's standard deviation so that tasks weigh the same."""

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask
from torch import Tensor, tensor

from graphormer.metrics import METRICS

from .base import GraphCriterion


class RegressionCriterion(GraphCriterion):
    target_kind = "regression"
    metrics = METRICS[target_kind]
    maximise_metrics = False

    def __init__(self, task: FairseqTask) -> None:
        super().__init__(task)
        self._std = tensor(task.targets.std or (1.0,))  # not a buffer, which --fp16 would round

    def errors(self, outputs: Tensor, labels: Tensor) -> Tensor:
        self._std = self._std.to(outputs.device)
        return (outputs - labels) / self._std


@register_criterion("l1_loss", dataclass=FairseqDataclass)
class L1Loss(RegressionCriterion):
    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.errors(outputs, labels).abs()


@register_criterion("mse_loss", dataclass=FairseqDataclass)
class MseLoss(RegressionCriterion):
    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.errors(outputs, labels).square()
