"""Choosing the path that an operator takes.

A path is ``torch_path``, ``cpu_path`` or a ``CudaPath``. Each has ``attention``, ``lookup`` and the
``_backward`` of both, a ``name``, and ``lay_out``, which orders a bias as it reads it fastest.
"""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from graphormer.errors import InputError
from graphormer.ops import cpu_path, torch_path
from graphormer.ops.build import KernelError, load_kernel
from graphormer.ops.checks import check_attention, check_lookup
from graphormer.ops.cuda_path import CudaPath

logger = logging.getLogger(__name__)

BACKENDS = ("auto", "cuda", "torch")
MAX_HEAD_SIZE = 64
_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

_requested = "auto"


def set_backend(name: str) -> None:
    """Force ``"cuda"`` or ``"torch"`` in this process. ``"auto"`` takes the fastest that works."""
    global _requested
    if name not in BACKENDS:
        raise InputError(f"the attention backend must be one of {BACKENDS}, not {name!r}")
    _requested = name


def attention_path(qkv: Tensor) -> Any:
    return _attention_path(_requested, qkv.device, qkv.dtype, qkv.shape[-1])


def lookup_path(table: Tensor) -> Any:
    return _lookup_path(_requested, table.device, table.dtype)


@cache
def _attention_path(
    requested: str, device: torch.device, dtype: torch.dtype, head_size: int
) -> Any:
    path = _choose(requested, device, dtype, partial(_cuda_attention, device, dtype, head_size))
    logger.info("attention: %s on %s", path.name, device)
    return path


@cache
def _lookup_path(requested: str, device: torch.device, dtype: torch.dtype) -> Any:
    return _choose(requested, device, dtype, partial(_cuda_lookup, device, dtype))


def _choose(
    requested: str, device: torch.device, dtype: torch.dtype, checked_kernel: Callable[[], CudaPath]
) -> Any:
    if requested == "torch":
        return torch_path
    if requested == "auto" and device.type != "cuda":
        return cpu_path if device.type == "cpu" and dtype in _KERNEL_DTYPES else torch_path
    try:
        if device.type != "cuda":
            raise KernelError(f"the model is on {device}. Use a GPU, or --attention-backend auto")
        if dtype not in _KERNEL_DTYPES:
            raise KernelError(f"it takes fp32, fp16 or bf16, not {dtype}")
        return checked_kernel()
    except KernelError as error:
        if requested == "cuda":
            raise InputError(f"the CUDA kernel was asked for, but {error}") from None
        _warn_once(f"using the PyTorch path on {device}. The CUDA kernel is faster, but {error}")
        return torch_path


def _cuda_attention(device: torch.device, dtype: torch.dtype, head_size: int) -> CudaPath:
    if head_size > MAX_HEAD_SIZE:
        raise KernelError(
            f"it takes heads of up to {MAX_HEAD_SIZE}, not {head_size}. Use more or narrower heads"
        )
    library = load_kernel()
    if library.takes_tiles(dtype, head_size) and is_ampere_or_newer(device):
        try:
            check_attention(path := CudaPath(library, tensor_cores=True), device, dtype, head_size)
            return path
        except KernelError as error:
            _warn_once(f"not using the tensor-core kernel, because {error}")
    check_attention(path := CudaPath(library), device, dtype, head_size)
    return path


def _cuda_lookup(device: torch.device, dtype: torch.dtype) -> CudaPath:
    check_lookup(path := CudaPath(load_kernel()), device, dtype)
    return path


def is_ampere_or_newer(device: torch.device) -> bool:
    """Whether a GPU has bf16 products, and the instructions of ``csrc/warp.cuh``."""
    return torch.cuda.get_device_capability(device) >= (8, 0)


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
