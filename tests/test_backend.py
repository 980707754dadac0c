"""Which attention path is taken, and what the user is told. The GPU here is only a name."""

from types import SimpleNamespace

import pytest
import torch

from graphormer import InputError
from graphormer.ops import backend, build, checks, cpu_path, torch_path
from graphormer.ops.build import KernelError
from graphormer.ops.cuda_path import CudaPath

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")


def forget():
    choices = (backend._attention_path, backend._lookup_path)
    for function in (*choices, backend._warn_once, build._load_once):
        function.cache_clear()


@pytest.fixture(autouse=True)
def a_new_process(caplog):
    forget()
    caplog.set_level("INFO")
    yield
    forget()


@pytest.fixture
def without_nvcc(monkeypatch):
    attempts = []

    def fail(architectures):
        attempts.append(architectures)
        raise KernelError("there is no nvcc. Install it")

    monkeypatch.setattr(build, "build_kernel", fail)
    return attempts


@pytest.fixture
def library(monkeypatch):
    """Stands in for kernels that build on an H100, and moves their checks to the CPU."""
    stand_in = SimpleNamespace(
        takes_tiles=lambda dtype, _: dtype != torch.float32,
        attention=lambda *x: torch_path.attention(*x[:-1]),
        attention_backward=lambda *x: torch_path.attention_backward(*x[:-1]),
        lookup=torch_path.lookup,
        lookup_backward=torch_path.lookup_backward,
    )
    monkeypatch.setattr(backend, "load_kernel", lambda: stand_in)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    for check in (checks.check_attention, checks.check_lookup):
        monkeypatch.setattr(backend, check.__name__, lambda k, _, *x, f=check: f(k, CPU, *x))
    return stand_in


def test_the_kernel_is_the_default_on_a_gpu_and_a_flag_turns_it_off(library, caplog):
    state = torch.get_rng_state()
    assert backend._attention_path("auto", GPU, torch.float16, 24) == CudaPath(library, True)
    assert backend._attention_path("auto", GPU, torch.float32, 24) == CudaPath(library, False)
    assert backend._attention_path("torch", GPU, torch.float16, 24) is torch_path
    assert backend._lookup_path("auto", GPU, torch.float16) == CudaPath(library)
    assert caplog.messages == [
        "attention: fused CUDA kernel with tensor cores on cuda:0",
        "attention: fused CUDA kernel on cuda:0",
        "attention: PyTorch path on cuda:0",
    ]
    assert torch.equal(torch.get_rng_state(), state)


def test_a_v100_gets_the_kernel_without_tensor_cores(library, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    assert backend._attention_path("cuda", GPU, torch.float16, 24) == CudaPath(library, False)


@pytest.mark.parametrize(
    ("requested", "dtype", "path"),
    [
        ("auto", torch.float32, cpu_path),
        ("auto", torch.float64, torch_path),
        ("torch", torch.float32, torch_path),
    ],
)
def test_a_cpu_has_kernels_of_its_own(requested, dtype, path):
    assert backend._attention_path(requested, CPU, dtype, 100) is path
    assert backend._lookup_path(requested, CPU, dtype) is path


def test_a_failed_build_is_tried_and_explained_once(without_nvcc, caplog):
    for dtype in (torch.float16, torch.float32):
        assert backend._lookup_path("auto", GPU, dtype) is torch_path
        assert backend._attention_path("auto", GPU, dtype, 24) is torch_path
    assert len(without_nvcc) == 1
    (message,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "PyTorch path" in message
    assert "no nvcc. Install it" in message


@pytest.mark.parametrize(
    ("device", "head_size", "reason"),
    [(GPU, 24, "no nvcc"), (GPU, 65, "heads of up to 64"), (CPU, 24, "the model is on cpu")],
)
def test_a_forced_kernel_never_falls_back(without_nvcc, device, head_size, reason):
    with pytest.raises(InputError, match=reason):
        backend._attention_path("cuda", device, torch.float16, head_size)


backward = torch_path.attention_backward


@pytest.mark.parametrize(
    "wrong_backward",
    [
        lambda *x: backward(*x[:-3], None, 0.0),
        lambda *x: (backward(*x[:-1]), x[0].sub_(1).mul_(1.05).add_(1))[0],
        lambda *x: backward(x[0].zero_(), *x[1:-1]),
        lambda *x: backward(*x[:-1]).index_fill(0, torch.tensor(-1), torch.nan),
        lambda *x: torch.ones(2) @ torch.ones(3),
    ],
    ids=["forgets dropout", "bias off by 5%", "overwrites the sum", "nan filler", "does not run"],
)
def test_a_wrong_kernel_is_caught_on_first_use(library, wrong_backward, caplog):
    library.attention_backward = wrong_backward
    assert backend._attention_path("auto", GPU, torch.float16, 24) is torch_path
    assert "Please report this" in caplog.text


def test_wrong_tensor_core_code_gives_way_to_the_other_kernel(library, caplog):
    library.attention_backward = lambda *x: backward(*x[:-1]) * (-1 if x[-1] else 1)
    assert backend._attention_path("cuda", GPU, torch.float16, 24) == CudaPath(library, False)
    assert "not using the tensor-core kernel, because its results differ" in caplog.text


def test_a_wrong_lookup_is_caught_on_first_use(library, caplog):
    library.lookup_backward = lambda grad, rows, *x: torch_path.lookup_backward(
        grad[1:], rows[1:], *x
    )
    assert backend._lookup_path("auto", GPU, torch.float32) is torch_path
    assert "Please report this" in caplog.text


def test_a_v100_with_cuda_13_is_told_which_torch_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(KernelError, match=r"V100.*torch==2\.10\.0"):
        build.build_kernel([70])


def test_a_toolkit_must_match_torch(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text(
        "#!/bin/sh\necho Cuda compilation tools, release 98.4, V98\n"
    )
    (tmp_path / "bin/nvcc").chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", "98.1")
    assert build.find_toolkit() == (tmp_path, "98.4")
    monkeypatch.setattr(torch.version, "cuda", "99.0")
    with pytest.raises(KernelError, match=r"no nvcc for CUDA 99.*nvcc is 98\.4.*pip install"):
        build.find_toolkit()
