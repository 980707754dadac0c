"""What can be proved of the CUDA kernel without a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from torch.utils import cpp_extension

from graphormer.ops.build import CUDA_FLAGS, SOURCE_DIR, find_toolkit

from . import v100

TESTS = Path(__file__).parent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA's compilers need Linux")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout + done.stderr


def test_the_kernel_source_passes_the_operators_tests_on_the_cpu_under_sanitizers(tmp_path):
    library, shim = tmp_path / "host_kernel.so", TESTS / "host_shim"
    run(
        *("g++", "-std=c++20", "-O1", "-g1", "-shared", "-fPIC", "-o", library),
        *("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"),
        *("-fsanitize=address,alignment,signed-integer-overflow", "-fno-sanitize-recover=all"),
        *("--param=asan-stack=0", "-fcf-protection=none"),  # the shim switches between stacks
        *("-I", shim, "-I", SOURCE_DIR, "-include", shim / "tensor_cores.h"),
        *(f"-isystem{path}" for path in cpp_extension.include_paths()),
        *("-x", "c++", SOURCE_DIR / "launch.cu", SOURCE_DIR / "binding.cpp"),
        *(f"-L{path}" for path in cpp_extension.library_paths()),
        *("-lc10", "-ltorch_cpu"),
    )
    runtimes = [run("g++", f"-print-file-name=lib{name}.so").strip() for name in ("asan", "stdc++")]
    environment = {
        "GRAPHORMER_TEST_KERNEL": str(library),
        "CUDA_VISIBLE_DEVICES": "",
        "LD_PRELOAD": " ".join(runtimes),  # so that torch's tensors get red zones
        # Fresh memory reads as NaN, which exposes any output that the kernel does not write.
        "ASAN_OPTIONS": "detect_leaks=0:malloc_fill_byte=255:max_malloc_fill_size=100000000",
    }
    report = run(
        *(sys.executable, "-m", "pytest", "-vsx"),
        *(TESTS / f"test_{name}.py" for name in ("attention", "lookup", "model_paths")),
        env=os.environ | environment,
    )
    for kind in ("rows", "tiles"):
        assert len(re.findall(rf"{kind}-host.* PASSED", report)) > 60


@pytest.fixture(scope="module")
def for_v100():
    with mock.patch.dict(os.environ, CUDA_CACHE_DISABLE="1"):  # a cached result has no log
        return v100.compile_for_v100()


def test_every_kernel_compiles_for_the_v100(for_v100):
    frames = dict(
        re.findall(
            r"function '(\w+)' for 'sm_70'.*?(\d+) bytes stack frame", for_v100[1], re.DOTALL
        )
    )
    assert len(frames) == len(v100.kernel_names()) == 68
    tuned = [int(frame) for name, frame in frames.items() if "Lb1E" in name]  # kExact is true
    assert max(tuned) < 40, "a tuned kernel's rows no longer fit in registers"


needs_nvcc = pytest.mark.skipif(
    "CI" not in os.environ and not str(torch.version.cuda).startswith("13"),
    reason="pip has an nvcc only for the CUDA 13 builds of torch",
)


@needs_nvcc
def test_the_v100s_ptx_has_each_kernel_that_an_h100_build_would_ask_it_for(for_v100, tmp_path):
    nvcc, ptx = find_toolkit()[0] / "bin/nvcc", for_v100[0]
    launcher = ("-include", TESTS / "v100/launch_from_ptx.h", '-DGRAPHORMER_PTX="x"')
    log = run(
        *(nvcc, "-arch=sm_90", "-Xptxas=-v", *CUDA_FLAGS, *launcher),
        *("-c", SOURCE_DIR / "launch.cu", "-o", tmp_path / "launch.o"),
    )
    frames = dict(re.findall(r"function '(\w+)' for 'sm_90'.*?(\d+) bytes stack", log, re.DOTALL))
    assert ".target sm_70" in ptx
    assert set(re.findall(r"\.entry (\w+)", ptx)) == set(frames)
    assert {frame for name, frame in frames.items() if "tiles" in name} == {"0"}, "tiles spill"


@needs_nvcc
def test_the_binding_builds_for_the_h100_once_and_loads(tmp_path):
    script = (
        "import logging; logging.basicConfig(level='INFO');"
        "from graphormer.ops.build import build_kernel;"
        "print(build_kernel([90]).attention_backward.default._schema)"
    )
    # No ninja and no nvcc on the PATH, as when an environment is used without being activated.
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    first = run(sys.executable, "-c", script, env=environment)
    assert "building the CUDA kernels" in first
    assert "graphormer_kernel::attention_backward(Tensor" in first

    (library,) = tmp_path.glob("graphormer/*/graphormer_kernel.so")
    assert b"sm_90" in library.read_bytes()
    again = run(sys.executable, "-c", script, env=environment | {"PATH": ""})  # needs no compiler
    assert "building" not in again
    assert "graphormer_kernel::attention_backward(Tensor" in again
