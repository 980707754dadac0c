"""The type that sums are made in."""

import torch
from torch import Tensor


def at_least_fp32(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
