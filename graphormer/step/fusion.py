"""Fusing each layer's elementwise work with ``torch.compile``."""

import torch
from torch import Tensor, nn

from graphormer.nn.encoder import Attention, Layer, MultiHeadAttention


class _UncompiledAttention(MultiHeadAttention):
    """It has nothing to fuse, and only uncompiled can the layers share the bias's gradient."""

    @torch.compiler.disable
    def forward(self, h: Tensor, bias: Attention) -> Tensor:
        return super().forward(h, bias)


def fuse_layers(model: nn.Module) -> None:
    """All layers run the same compiled code, which takes any number of tokens."""
    for module in model.modules():
        if isinstance(module, Layer):
            module.attention.__class__ = _UncompiledAttention
            # With torch's own random numbers, the fused layer drops what the plain one drops.
            module.compile(dynamic=True, options={"fallback_random": True})
