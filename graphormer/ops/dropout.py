"""Dropout from a hash of one seed, which on a CPU is much faster than a draw for each value."""

import torch
from torch import Tensor, nn

from graphormer.ops import _cpu


class Dropout(nn.Dropout):
    """On a GPU, this is torch's own."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        return x * _mask(draw_seed(x.device), x.numel(), self.p).to(x.dtype).view(x.shape)


def draw_seed(device: torch.device) -> Tensor:
    """Drawn on the device: the host never waits for it, and a CUDA graph draws it anew."""
    return torch.randint(2**31, (1,), dtype=torch.int32, device=device)


@torch.library.custom_op("graphormer::dropout_mask", mutates_args=(), device_types="cpu")
def _mask(seed: Tensor, count: int, dropout: float) -> Tensor:
    mask = torch.empty(count, dtype=torch.float32)
    _cpu.fill_dropout_mask(mask.numpy(), int(seed), dropout)
    return mask


@_mask.register_fake
def _mask_shape(seed: Tensor, count: int, dropout: float) -> Tensor:
    return seed.new_empty(count, dtype=torch.float32)
