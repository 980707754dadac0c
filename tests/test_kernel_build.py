"""What can be proved of the CUDA kernel without a GPU."""

import ctypes
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch
from torch.utils import cpp_extension

from graphormer.ops.build import SOURCE_DIR

TESTS = Path(__file__).parent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA's compilers need Linux")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout + done.stderr


def installed_file(package, name):
    return next(str(file.locate()) for file in metadata.files(package) if file.name == name)


def test_the_kernel_source_passes_the_operators_tests_on_the_cpu_under_sanitizers(tmp_path):
    library, shim = tmp_path / "host_kernel.so", TESTS / "host_shim"
    run(
        *("g++", "-std=c++20", "-O1", "-g1", "-shared", "-fPIC", "-o", library),
        *("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"),
        *("-fsanitize=address,alignment,signed-integer-overflow", "-fno-sanitize-recover=all"),
        *("-I", shim, "-include", shim / "cuda_runtime.h"),
        *(f"-isystem{path}" for path in cpp_extension.include_paths()),
        *("-x", "c++", SOURCE_DIR / "attention.cu", SOURCE_DIR / "binding.cpp"),
        *(f"-L{path}" for path in cpp_extension.library_paths()),
        *("-lc10", "-ltorch_cpu"),
    )
    runtimes = [run("g++", f"-print-file-name=lib{name}.so").strip() for name in ("asan", "stdc++")]
    environment = {
        "GRAPHORMER_HOST_KERNEL": str(library),
        "CUDA_VISIBLE_DEVICES": "",
        "LD_PRELOAD": " ".join(runtimes),  # so that torch's tensors get red zones
        # Fresh memory reads as NaN, which exposes any output that the kernel does not write.
        "ASAN_OPTIONS": "detect_leaks=0:malloc_fill_byte=255:max_malloc_fill_size=100000000",
    }
    report = run(
        *(sys.executable, "-m", "pytest", "-vsx", TESTS / "test_attention.py"),
        env=os.environ | environment,
    )
    assert "TestKernel" in report
    assert "SKIPPED" not in report


def test_every_kernel_compiles_for_the_v100(monkeypatch):
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "1")  # a cached result would come without a log
    nvrtc = ctypes.CDLL(installed_file("nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"))
    headers = Path(installed_file("nvidia-cuda-runtime-cu12", "cuda_fp16.h")).parent
    rows = re.findall(
        r"kernels_for_row<T, (\w+, \w+)>\(\)", (SOURCE_DIR / "attention.cu").read_text()
    )
    kernels = [
        f"graphormer::{name}<graphormer::Row<{scalar}, {row.replace('k', 'graphormer::k')}>>"
        for name in ("forward", "backward_rows", "backward_columns")
        for scalar in ("float", "__half", "__nv_bfloat16")
        for row in rows
    ]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), b'#include "kernels.cuh"', b"all", 0, None, None
    )
    for kernel in kernels:
        nvrtc.nvrtcAddNameExpression(program, kernel.encode())
    options = ["-arch=sm_70", "--ptxas-options=-v", f"-I{SOURCE_DIR}", f"-I{headers}"]
    array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, buffer)
    log = buffer.value.decode()

    assert status == 0, log
    frames = dict(
        re.findall(r"function '(\w+)' for 'sm_70'.*?(\d+) bytes stack frame", log, re.DOTALL)
    )
    assert len(frames) == len(kernels) == 54
    tuned = [int(frame) for name, frame in frames.items() if "Lb1E" in name]  # kExact is true
    assert max(tuned) < 40, "a tuned kernel's rows no longer fit in registers"


@pytest.mark.skipif(
    "CI" not in os.environ and not str(torch.version.cuda).startswith("13"),
    reason="pip has an nvcc only for the CUDA 13 builds of torch",
)
def test_the_binding_builds_for_the_h100_once_and_loads(tmp_path):
    script = (
        "import logging; logging.basicConfig(level='INFO');"
        "from graphormer.ops.build import build_kernel;"
        "print(build_kernel([90]).backward.default._schema)"
    )
    # No ninja and no nvcc on the PATH, as when an environment is used without being activated.
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    first = run(sys.executable, "-c", script, env=environment)
    assert "building the attention kernel" in first
    assert "graphormer_kernel::backward(Tensor" in first

    (library,) = tmp_path.glob("graphormer/*/graphormer_kernel.so")
    assert b"sm_90" in library.read_bytes()
    again = run(sys.executable, "-c", script, env=environment | {"PATH": ""})  # needs no compiler
    assert "building" not in again
    assert "graphormer_kernel::backward(Tensor" in again
