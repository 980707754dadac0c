"""FLAG: training against perturbations of the node embeddings (Kong et al., 2020)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from graphormer.data.batch import Batch
from graphormer.errors import InputError
from graphormer.nn.model import Network


@dataclass(frozen=True)
class Flag:
    """An update takes the mean gradient of ``passes`` passes, each more harmfully perturbed."""

    passes: int
    step_size: float
    magnitude: float  # the largest L2 norm of a node's perturbation; 0 for no limit

    def __post_init__(self) -> None:
        if self.passes < 1:
            raise InputError("--flag-m must be at least 1")
        if not (0 <= self.step_size < math.inf and 0 <= self.magnitude < math.inf):
            raise InputError("--flag-step-size and --flag-mag must be numbers of at least 0")

    def perturbations(self, model: Network, batch: Batch) -> Iterator[Tensor]:
        """One ``[T, width]`` for each pass, which must leave the loss's gradient in its ``grad``.

        CUDA graphs record this, so it reads no value.
        """
        width = model.config.encoder_embed_dim
        bound = self.magnitude / math.sqrt(width) if self.magnitude else self.step_size
        uniform = torch.rand(len(batch.node_features), width, device=model.device)
        yield (delta := (bound * (2 * uniform - 1)).requires_grad_())
        for _ in range(self.passes - 1):
            assert delta.grad is not None
            delta = delta.detach() + self.step_size * delta.grad.sign()
            if self.magnitude:
                delta *= self.magnitude / delta.norm(dim=1, keepdim=True).clamp(min=self.magnitude)
            yield delta.requires_grad_()
