"""The same network on padded batches, with unfused attention: the usual way to write it.

It flatters that way, because its encodings and its dropout outside attention are still ours.
"""

import math

import torch
from fairseq.models import register_model, register_model_architecture
from torch import Tensor
from torch.nn import functional as F

from graphormer.data.batch import Batch
from graphormer.models.graphormer import GraphormerModel, ModelFlags
from graphormer.nn.presets import PRESETS


class PaddedBias:
    def __init__(self, values: Tensor, real: Tensor) -> None:
        """``real`` is ``[graphs, size]``, and false where a graph is padded."""
        pairs = real[:, :, None] & real[:, None, :]
        padded = values.new_zeros(*pairs.shape, values.shape[1]).index_put((pairs,), values)
        self.values = padded.permute(0, 3, 1, 2).masked_fill(~real[:, None, None], -math.inf)
        self.values = self.values.contiguous()

    def attend(self, qkv: Tensor, dropout: float) -> Tensor:
        q, k, v = qkv.unflatten(0, (len(self.values), -1)).permute(2, 0, 3, 1, 4)
        weights = (q / math.sqrt(q.shape[-1]) @ k.mT + self.values).softmax(-1)
        return (F.dropout(weights, dropout) @ v).transpose(1, 2).flatten(0, 1)


@register_model("padded", dataclass=ModelFlags)
class PaddedModel(GraphormerModel):
    def forward(self, batch: Batch, perturbation: Tensor | None = None) -> Tensor:
        encoder, sizes = self.encoder, batch.token_offsets.diff()
        real = torch.arange(int(sizes.max()), device=sizes.device) < sizes[:, None]
        bias = PaddedBias(encoder.bias(batch).values, real)
        tokens = encoder.input_dropout(encoder.input_norm(encoder.node_input(batch, perturbation)))
        h = tokens.new_zeros(real.numel(), tokens.shape[1]).index_put((real.flatten(),), tokens)
        for layer in encoder.layers:
            h = layer(h, bias)
        return self.scale(self.head(encoder.final_norm(h[real.flatten()][batch.virtual_tokens])))


for _name in ("graphormer_base", "graphormer_slim"):
    PRESETS[f"padded_{_name}"] = PRESETS[_name]
    register_model_architecture("padded", f"padded_{_name}")(lambda flags: None)
