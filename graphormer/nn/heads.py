"""From the virtual node's last state to predictions."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from graphormer.nn.activations import ACTIVATIONS
from graphormer.ops.dropout import Dropout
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


class _Scale(nn.Module):
    """It follows the model to its device but not to its type: fp16 would round it, or overflow."""

    mean: Tensor
    std: Tensor

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        device = fn(self.mean).device
        return super()._apply(lambda buffer: buffer.to(device), recurse)


class TargetScale(_Scale):
    """``mean + std·x``, in at least fp32: the network's outputs in the user's units."""

    def __init__(self, targets: Targets) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(targets.mean or (0.0,)), persistent=False)
        self.register_buffer("std", torch.tensor(targets.std or (1.0,)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.mean + self.std * x


class DescriptorScale(_Scale):
    """Each goes through ``asinh``, is standardised over the training split, and is cut off at ±4,
    so that a molecule unlike any there cannot throw the prediction far. A missing one is the mean.
    """

    def __init__(self, descriptors: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(descriptors))
        self.register_buffer("std", torch.ones(descriptors))

    def fit(self, descriptors: Tensor) -> None:
        values = descriptors.asinh()
        self.mean.copy_(values.nanmean(0).nan_to_num())
        self.std.copy_((values - self.mean).square().nanmean(0).sqrt().nan_to_num() + 0.01)

    def forward(self, descriptors: Tensor) -> Tensor:
        return ((descriptors.asinh() - self.mean) / self.std).nan_to_num().clamp(-4, 4)


class DescriptorInput(nn.Module):
    """A two-layer network on a molecule's descriptors, as ``[G, width]``."""

    def __init__(self, descriptors: int, width: int) -> None:
        super().__init__()
        self.scale = DescriptorScale(descriptors)
        self.layers = nn.Sequential(
            Dropout(0.1), nn.Linear(descriptors, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, descriptors: Tensor, dtype: torch.dtype) -> Tensor:
        return self.layers(self.scale(descriptors).to(dtype))
