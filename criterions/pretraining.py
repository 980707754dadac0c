"""Regression on molecules in which some atoms are masked, and guessing those atoms' elements."""

from typing import Any

import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import Batch
from graphormer.data.bundle import unbundle
from graphormer.data.graphs import CUSTOM
from graphormer.errors import InputError, exit_on_input_error
from graphormer.nn.embeddings import MASK, check_can_mask

from .regression import MseLoss

_SHARE_MASKED = 0.1
_ATOM_WEIGHT = 0.1  # of one masked atom, against all of a molecule's labels


@register_criterion("masked_mse_loss", dataclass=FairseqDataclass)
class MaskedMseLoss(MseLoss):
    """Validation masks nothing, and so is that of ``mse_loss``."""

    @exit_on_input_error()
    def __init__(self, task: FairseqTask) -> None:
        super().__init__(task)
        if task.flag or task.network_config.featurisation == CUSTOM:
            raise InputError("masked_mse_loss needs molecules, and does not work with FLAG")
        check_can_mask(task.network_config)

    def loss(self, model: Any, batch: Batch, labels: Tensor) -> Tensor:
        features = batch.node_features
        masked = batch.is_node() & (
            torch.rand(len(features), device=features.device) < _SHARE_MASKED
        )
        hidden = batch._replace(node_features=features.masked_fill(masked[:, None], MASK))
        states: list[Tensor] = []
        with model.encoder.register_forward_hook(lambda _module, _inputs, h: states.append(h)):
            outputs = model(hidden)  # only the whole model's call has DDP average the gradients
        # The elements' own embeddings are the output layer, so pretraining adds no weights.
        logits = states[0] @ model.encoder.node_input.atom.of_elements().T
        guesses = F.cross_entropy(logits.float(), features[:, 0].long(), reduction="none")
        weight = _ATOM_WEIGHT * labels.shape[1]
        return self._total(outputs, labels) + weight * guesses.masked_fill(~masked, 0).sum()

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        if not model.training:
            return super().forward(model, sample, reduce)
        loss = self.loss(model, *unbundle(sample["data"], sample["layout"]))
        return loss, sample["labelled"], self.log(loss.detach(), sample)
