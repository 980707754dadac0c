"""A batch and its labels as one run of bytes, which reaches a GPU in one transfer."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphormer.data.batch import Batch

_ALIGNMENT = 16  # bytes; the CUDA kernels would copy an array that started elsewhere


@dataclass(frozen=True)
class Layout:
    """The start, type and shape of each array. Bundles of one capacity have equal layouts."""

    arrays: tuple[tuple[int, torch.dtype, torch.Size], ...]


def bundle(batch: Batch, labels: Tensor) -> tuple[Tensor, Layout]:
    pieces, arrays, start = [], [], 0
    for array in (*batch, labels):
        gap = -array.nbytes % _ALIGNMENT
        pieces += [array.numpy().ravel().view(np.uint8), np.zeros(gap, np.uint8)]
        arrays.append((start, array.dtype, array.shape))
        start += array.nbytes + gap
    return torch.from_numpy(np.concatenate(pieces)), Layout(tuple(arrays))


def unbundle(data: Tensor, layout: Layout) -> tuple[Batch, Tensor]:
    """Views of ``data``, on whichever device it is."""
    *fields, labels = (
        data[start : start + math.prod(shape) * dtype.itemsize].view(dtype).view(shape)
        for start, dtype, shape in layout.arrays
    )
    return Batch(*fields), labels
