"""Choosing between the CUDA kernel and the PyTorch path."""

import logging
from functools import cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from graphormer.errors import InputError
from graphormer.ops import torch_path
from graphormer.ops.build import KernelError, load_kernel

logger = logging.getLogger(__name__)

BACKENDS = ("auto", "cuda", "torch")
MAX_HEAD_SIZE = 64
_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

_requested = "auto"


def set_backend(name: str) -> None:
    """Force ``"cuda"`` or ``"torch"`` in this process. ``"auto"`` takes the kernel if it works."""
    global _requested
    if name not in BACKENDS:
        raise InputError(f"the attention backend must be one of {BACKENDS}, not {name!r}")
    _requested = name


def path_for(qkv: Tensor) -> Any:
    """``torch_path``, or the kernel, which has the same ``forward`` and ``backward``."""
    return _choose(_requested, qkv.device, qkv.dtype, qkv.shape[-1])


@cache
def _choose(requested: str, device: torch.device, dtype: torch.dtype, head_size: int) -> Any:
    if requested == "torch" or (requested == "auto" and device.type != "cuda"):
        logger.info("attention: PyTorch path on %s", device)
        return torch_path
    try:
        if device.type != "cuda":
            raise KernelError(f"the model is on {device}. Use a GPU, or --attention-backend auto")
        if dtype not in _KERNEL_DTYPES or head_size > MAX_HEAD_SIZE:
            raise KernelError(
                f"it takes fp32, fp16 or bf16 and heads of up to {MAX_HEAD_SIZE}, not {dtype} and "
                f"heads of {head_size}. Use one of those types, and more or narrower heads"
            )
        kernel = load_kernel()
        check_kernel(kernel, device, dtype, head_size)
    except KernelError as error:
        if requested == "cuda":
            raise InputError(f"the CUDA kernel was asked for, but {error}") from None
        _warn_once(f"attention: PyTorch path on {device}. The CUDA kernel is faster, but {error}")
        return torch_path
    logger.info("attention: fused CUDA kernel on %s, checked against the PyTorch path", device)
    return kernel


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def check_kernel(kernel: Any, device: torch.device, dtype: torch.dtype, head_size: int) -> None:
    """Compare the kernel with the PyTorch path, forward and backward, before trusting it."""
    sizes, heads = [37, 1, 2, 9, 9], 11
    generator = torch.Generator().manual_seed(0)  # leaves the user's random stream alone

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype)

    def results(path: Any) -> tuple[Tensor, ...]:
        saved = path.forward(*inputs)
        return *saved, *path.backward(grad_out, *saved, *inputs)

    token_offsets, pair_offsets = (
        torch.tensor([0, *accumulate(size**power for size in sizes)], device=device)
        for power in (1, 2)
    )
    qkv, grad_out = random(sum(sizes), 3, heads, head_size), random(sum(sizes), heads, head_size)
    bias = random(int(pair_offsets[-1]), heads)
    seed = torch.tensor([12345], dtype=torch.int32, device=device)
    inputs = (qkv, bias, token_offsets, pair_offsets, seed, 0.25)

    # The floor leaves room for TF32, in case the user allows it in the PyTorch path's products.
    tolerance = max(4 * torch.finfo(dtype).eps, 4e-3)
    advice = "Please report this, with your GPU and your versions of torch and CUDA"
    try:
        found = results(kernel)
    except RuntimeError as error:
        raise KernelError(f"it does not run ({error}). {advice}") from error
    for ours, plain in zip(found, results(torch_path), strict=True):
        if not (ours - plain).abs().max() <= tolerance * plain.abs().max():
            raise KernelError(f"its results differ from the PyTorch path's. {advice}")
