"""Building the CUDA kernel with ninja on first use, and caching it."""

import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache, partial
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import Any

import torch

from graphormer.atomic import make_once
from graphormer.cache import default_cache_dir
from graphormer.errors import InputError

logger = logging.getLogger(__name__)

SOURCE_DIR = Path(str(resources.files("graphormer.csrc")))
CUDA_FLAGS = ["--ftz=true"]  # or each exponential would also handle subnormal results
_LIBRARY = "graphormer_kernel"  # also the namespace that binding.cpp registers


class KernelError(RuntimeError):
    """The kernel cannot be used. The message says why, and how to mend it."""


def load_kernel() -> Any:
    """The operators that ``csrc/binding.cpp`` registers, for every GPU in this machine."""
    outcome = _load_once()
    if isinstance(outcome, KernelError):
        raise outcome
    return outcome


@cache
def _load_once() -> Any:
    gpus = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    try:
        return build_kernel(sorted({10 * major + minor for major, minor in gpus}))
    except KernelError as error:
        return error  # cached as well, so that a build fails only once


def build_kernel(architectures: Sequence[int]) -> Any:
    """Build the kernel for some GPUs (70 is a V100), unless the cache has it, and load it."""
    recipe = repr([source_digest(), torch.__version__, torch.version.cuda, platform.machine()])
    name = "-".join(["kernel", *map(str, architectures), sha256(recipe.encode()).hexdigest()[:16]])
    folder = default_cache_dir() / name
    try:
        make_once(folder, partial(compile_kernel, architectures))
        torch.ops.load_library(str(folder / f"{_LIBRARY}.so"))
    except InputError as error:
        raise KernelError(f"{error}. Set XDG_CACHE_HOME to a writable folder") from error
    except OSError as error:
        raise KernelError(f"it does not load ({error}). Delete {folder} to rebuild it") from error
    return getattr(torch.ops, _LIBRARY)


def source_digest() -> str:
    sources = [path.read_bytes() for path in sorted(SOURCE_DIR.glob("*.[ch]*"))]
    return sha256(repr([sources, CUDA_FLAGS]).encode()).hexdigest()[:16]


def compile_kernel(architectures: Sequence[int], folder: Path, flags: Sequence[str] = ()) -> None:
    import ninja
    from torch.utils import cpp_extension

    if min(architectures) < 75 and _torch_cuda() != "12":
        raise KernelError(
            f"CUDA {_torch_cuda()} cannot compile for a V100 or older. Install a CUDA 12 build of "
            "torch (pip install torch==2.10.0) and a CUDA 12 toolkit"
        )
    toolkit, release = find_toolkit()
    logger.info("building the CUDA kernels, once, with CUDA %s in %s", release, toolkit)
    cpp_extension.CUDA_HOME = str(toolkit)
    os.environ["PATH"] += os.pathsep + ninja.BIN_DIR  # the environment may not be activated
    # pip's toolkit has the CUDA runtime only under its versioned name, which the linker misses.
    if (runtime := toolkit / f"lib/libcudart.so.{_torch_cuda()}").exists():
        (folder / "libcudart.so").unlink(missing_ok=True)
        (folder / "libcudart.so").symlink_to(runtime)
    try:
        cpp_extension.load(
            _LIBRARY,
            [str(SOURCE_DIR / "binding.cpp"), str(SOURCE_DIR / "launch.cu")],
            extra_cflags=["-O2"],
            extra_cuda_cflags=[
                *CUDA_FLAGS,
                *flags,
                *(f"-gencode=arch=compute_{a},code=sm_{a}" for a in architectures),
            ],
            extra_ldflags=["-L."],
            # conda keeps CUDA's headers only here.
            extra_include_paths=list(map(str, toolkit.glob("targets/*/include"))),
            build_directory=str(folder),
            is_python_module=False,
        )
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        raise KernelError(
            f"its build failed. It needs a C++ compiler that CUDA {release} supports (set CC and "
            "CXX). The build ended:\n" + "\n".join(str(error).splitlines()[-15:])
        ) from error


def find_toolkit() -> tuple[Path, str]:
    """A CUDA toolkit of torch's major version, and its release, such as ``12.9``.

    ``CUDA_HOME`` comes first, then one that pip or scripts/setup.sh installed, then the system's.
    """
    major = _torch_cuda()
    homes: list[str | Path] = [
        *filter(None, [os.environ.get("CUDA_HOME")]),
        *(Path(folder, f"nvidia/cu{major}") for folder in sys.path),
        Path(sys.prefix, "cuda"),
        *(Path(nvcc).parents[1] for nvcc in filter(None, [shutil.which("nvcc")])),
        "/usr/local/cuda",
    ]
    others = ""
    for home in dict.fromkeys(Path(home).absolute() for home in homes):
        if nvcc := shutil.which(home / "bin/nvcc"):
            banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
            release = "".join(re.findall(r"release ([\d.]+)", banner))
            if release.partition(".")[0] == major:
                return home, release
            others += f" ({nvcc} is {release or 'broken'})"
    install = (
        "conda install -c conda-forge cuda-nvcc=12.9"  # pip's CUDA 12 packages lack nvcc itself
        if major == "12"
        else f"pip install 'cuda-toolkit[nvcc,cccl,crt,nvvm]=={torch.version.cuda}.*'"
    )
    raise KernelError(
        f"there is no nvcc for CUDA {major}, which this torch uses{others}. "
        f"Set CUDA_HOME to such a toolkit, or run: {install}"
    )


def _torch_cuda() -> str:
    return str(torch.version.cuda).partition(".")[0]
