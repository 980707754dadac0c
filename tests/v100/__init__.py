"""The V100's code without a V100. CUDA 13 cannot compile it, so CUDA 12's NVRTC does."""

import ctypes
import re
from importlib import metadata
from pathlib import Path

from graphormer.ops.build import CUDA_FLAGS, SOURCE_DIR, compile_kernel


def kernel_names():
    """Every kernel that launch.cu can choose."""
    source = (SOURCE_DIR / "launch.cu").read_text()
    rows, tiles = (re.findall(rf"\b{name}<T, [^>]*>", source) for name in ("Row", "TileFormat"))
    halves, types = ["__half", "__nv_bfloat16"], ["__half", "__nv_bfloat16", "float"]
    return [
        f"{space}::{name}<{argument.replace('<T', f'<{scalar}') or scalar}>"
        for space, names, arguments, scalars in [
            ("rows", ["forward", "backward_queries", "backward_keys"], rows, types),
            ("tiles", ["forward", "backward"], tiles, halves),
            ("lookup", ["forward", "backward"], [""], types),
        ]
        for name in names
        for argument in arguments
        for scalar in scalars
    ]


def compile_for_v100():
    """The compute_70 PTX of every kernel, and the log of assembling it for sm_70."""
    nvrtc = ctypes.CDLL(_installed_file("nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"))
    headers = Path(_installed_file("nvidia-cuda-runtime-cu12", "cuda_fp16.h")).parent
    source = "".join(
        f'#include "{name}.cuh"\n' for name in ("attention_rows", "attention_tiles", "lookup")
    )
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program),
        f"{source}using namespace graphormer;".encode(),
        b"all",
        0,
        None,
        None,
    )
    for kernel in kernel_names():
        nvrtc.nvrtcAddNameExpression(program, kernel.encode())
    options = ["-arch=sm_70", "--ptxas-options=-v", *CUDA_FLAGS, f"-I{SOURCE_DIR}", f"-I{headers}"]
    array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)

    def text(name):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        getattr(nvrtc, f"nvrtcGet{name}")(
            program, buffer := ctypes.create_string_buffer(size.value)
        )
        return buffer.value.decode()

    assert status == 0, text("ProgramLog")
    return text("PTX"), text("ProgramLog")


def build_library(ptx_file, architecture, folder):
    """A build of csrc/ for a newer GPU that launches the kernels in ``ptx_file``."""
    (folder / "flags.h").write_text(
        f'#define GRAPHORMER_PTX "{ptx_file.absolute()}"\n'
        f'#include "{Path(__file__).with_name("launch_from_ptx.h")}"\n'
    )
    compile_kernel([architecture], folder, ["-include", "./flags.h"])


def _installed_file(package, name):
    return next(str(file.locate()) for file in metadata.files(package) if file.name == name)
