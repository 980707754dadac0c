"""Classification losses, in nats."""

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor
from torch.nn import functional as F

from graphormer.metrics import METRICS

from .base import GraphCriterion


@register_criterion("binary_logloss", dataclass=FairseqDataclass)
class BinaryLogLoss(GraphCriterion):
    target_kind = "binary"
    metrics = METRICS[target_kind]
    maximise_metrics = True

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs, labels, reduction="none")


@register_criterion("multiclass_cross_entropy", dataclass=FairseqDataclass)
class MulticlassCrossEntropy(GraphCriterion):
    target_kind = "multiclass"
    metrics = METRICS[target_kind]
    maximise_metrics = True

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return -outputs.log_softmax(-1).gather(-1, labels.long()[..., None]).squeeze(-1)
