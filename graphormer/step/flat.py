"""A model's parameters as one tensor, so that one call updates, casts or reduces them all."""

import math
from collections.abc import Iterable
from copy import deepcopy
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


class FlatParameters:
    """Moves parameters into ``values``, and their gradients into ``grads``, leaving them as views.

    Those whose sizes are multiples of 64 come first, then multiples of 32, and so on. That aligns
    every weight matrix for tensor cores, without gaps. Checkpoints hold Adam's moments in this
    order, so it must not change.
    """

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self.parameters = sorted(parameters, key=lambda p: -math.gcd(p.numel(), 64))
        self.values = torch.cat([p.detach().flatten() for p in self.parameters])
        self.grads = torch.zeros_like(self.values)
        views = zip(self.parameters, self._split(self.values), self._split(self.grads), strict=True)
        for parameter, value, grad in views:
            parameter.data, parameter.grad = value, grad

    def replica(self, model: Model, values: Tensor) -> tuple[Model, list[nn.Parameter]]:
        """A copy of ``model`` whose parameters are views of other ``values``, and those parameters.

        It shares the model's buffers. Frozen parameters are copied, in the type of ``values``.
        """
        parameters = [nn.Parameter(view) for view in self._split(values)]
        frozen = (p for p in model.parameters() if not p.requires_grad)
        stand_ins: dict[int, Tensor] = {
            **{id(buffer): buffer for buffer in model.buffers()},
            **{id(p): nn.Parameter(p.to(values.dtype), requires_grad=False) for p in frozen},
            **dict(zip(map(id, self.parameters), parameters, strict=True)),
        }
        return deepcopy(model, stand_ins), parameters

    def _split(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split([p.numel() for p in self.parameters])
        return [piece.view_as(p) for piece, p in zip(pieces, self.parameters, strict=True)]
