"""The whole network."""

import math
from collections.abc import Iterable

from torch import Tensor, nn

from graphormer.data.batch import Batch, batch_from_smiles
from graphormer.nn.config import GraphormerConfig
from graphormer.nn.encoder import Encoder
from graphormer.nn.encodings import EdgeEncoding
from graphormer.nn.heads import HiddenLayerHead, TargetScale
from graphormer.nn.targets import Targets

_INIT_STD = 0.02


class Graphormer(nn.Module):
    """Predicts a graph's properties from the last state of its virtual node.

    The result is ``[G, tasks]``, in the user's units for regression and as logits for binary tasks,
    or ``[G, tasks, classes]`` logits for multiclass tasks. It is fp32 even if the weights are fp16.
    """

    def __init__(self, config: GraphormerConfig, targets: Targets) -> None:
        super().__init__()
        self.config = config
        self.targets = targets
        self.encoder = Encoder(config)
        head = nn.Linear if config.style == "paper" else HiddenLayerHead
        self.head = head(config.encoder_embed_dim, targets.outputs)
        self.scale = TargetScale(targets)
        self.apply(self._initialise)

    def forward(self, batch: Batch) -> Tensor:
        h = self.encoder(batch).index_select(0, batch.virtual_tokens)
        outputs = self.scale(self.head(h))
        if self.targets.kind == "multiclass":
            return outputs.unflatten(1, (-1, self.targets.classes))
        return outputs

    def batch(self, smiles: Iterable[str]) -> Batch:
        """Molecules as this model takes them, on its device."""
        return batch_from_smiles(smiles, self.config.multi_hop_max_dist).to(self.scale.mean.device)

    def _initialise(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            depth = self.config.encoder_layers if self.config.style == "paper" else 1
            nn.init.normal_(module.weight, std=_INIT_STD / math.sqrt(depth))
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=_INIT_STD)
        elif isinstance(module, EdgeEncoding):
            nn.init.normal_(module.w, std=_INIT_STD)
