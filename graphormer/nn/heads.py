"""From the virtual node's last state to predictions."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from graphormer.nn.activations import ACTIVATIONS
from graphormer.targets import Targets


class HiddenLayerHead(nn.Module):
    """The v2 style's head: Linear, GELU, LayerNorm, Linear, and one bias shared by all outputs."""

    def __init__(self, width: int, outputs: int, activation: str) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width)
        self.activation = ACTIVATIONS[activation]()
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, h: Tensor) -> Tensor:
        return self.out(self.norm(self.activation(self.hidden(h)))) + self.bias


class TargetScale(nn.Module):
    """``mean + std·x``, in at least fp32: the network's outputs in the user's units."""

    mean: Tensor
    std: Tensor

    def __init__(self, targets: Targets) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(targets.mean or (0.0,)), persistent=False)
        self.register_buffer("std", torch.tensor(targets.std or (1.0,)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.mean + self.std * x

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # Follow the model to its device but not to its type: fp16 would round a mean, or overflow.
        device = fn(self.mean).device
        return super()._apply(lambda buffer: buffer.to(device), recurse)
