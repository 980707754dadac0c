"""The paths that the operators are tested on, as the fixture ``device``.

``GRAPHORMER_TEST_KERNEL`` names another build of ``csrc/`` to test instead. That is the host
shim's, which runs on the CPU, or with a GPU the one that launches the V100's PTX.
"""

import os

import pytest
import torch

from graphormer.ops import backend, cpu_path, torch_path
from graphormer.ops.build import load_kernel
from graphormer.ops.cuda_path import CudaPath

GPU = torch.cuda.is_available()
if OTHER_BUILD := os.environ.get("GRAPHORMER_TEST_KERNEL"):
    torch.ops.load_library(OTHER_BUILD)
    KERNEL_PATHS = PATHS = ["rows-gpu"] if GPU else ["rows-host", "tiles-host"]
else:
    KERNEL_PATHS = ["rows-gpu"] * GPU
    KERNEL_PATHS += ["tiles-gpu"] * (GPU and backend.is_ampere_or_newer(torch.device("cuda")))
    PATHS = ["torch-cpu", "compiled-cpu", *["torch-gpu"] * GPU, *KERNEL_PATHS]


def use_path(monkeypatch, kind):
    """A test of the tensor cores is skipped as soon as it asks for something they do not take."""

    def path(_requested, _device, dtype, head_size=None):
        if kind in ("torch", "compiled"):
            return torch_path if kind == "torch" else cpu_path
        library = torch.ops.graphormer_kernel if OTHER_BUILD else load_kernel()
        if kind == "tiles" and head_size and not library.takes_tiles(dtype, head_size):
            pytest.skip("not for tensor cores")
        return CudaPath(library, tensor_cores=kind == "tiles")

    monkeypatch.setattr(backend, "_attention_path", path)
    monkeypatch.setattr(backend, "_lookup_path", path)


@pytest.fixture(params=PATHS)
def device(request, monkeypatch):
    kind, where = request.param.split("-")
    use_path(monkeypatch, kind)
    torch.manual_seed(0)
    return torch.device("cuda" if where == "gpu" else "cpu")
