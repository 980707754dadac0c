"""Classification losses, in nats."""

from typing import ClassVar

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor
from torch.nn import functional as F

from graphormer.metrics import Metric, accuracy, auc, average_precision

from .base import GraphCriterion


@register_criterion("binary_logloss", dataclass=FairseqDataclass)
class BinaryLogLoss(GraphCriterion):
    target_kind = "binary"
    metrics: ClassVar[dict[str, Metric]] = {
        "auc": auc,
        "ap": average_precision,
        "accuracy": accuracy,
    }
    maximise_metrics = True

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs, labels, reduction="none")


@register_criterion("multiclass_cross_entropy", dataclass=FairseqDataclass)
class MulticlassCrossEntropy(GraphCriterion):
    target_kind = "multiclass"
    metrics: ClassVar[dict[str, Metric]] = {"accuracy": accuracy}
    maximise_metrics = True

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return -outputs.log_softmax(-1).gather(-1, labels.long()[..., None]).squeeze(-1)
