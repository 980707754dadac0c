"""Which attention path is taken, and what the user is told. The GPU here is only a name."""

from types import SimpleNamespace

import pytest
import torch

from graphormer import InputError
from graphormer.ops import backend, build, torch_path
from graphormer.ops.build import KernelError

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")


@pytest.fixture(autouse=True)
def a_new_process(caplog):
    caplog.set_level("INFO")
    yield
    for function in (backend._choose, backend._warn_once, build._load_once):
        function.cache_clear()


@pytest.fixture
def without_nvcc(monkeypatch):
    attempts = []

    def fail(architectures):
        attempts.append(architectures)
        raise KernelError("there is no nvcc. Install it")

    build._load_once.cache_clear()
    monkeypatch.setattr(build, "build_kernel", fail)
    return attempts


@pytest.fixture
def kernel(monkeypatch):
    """Stands in for a kernel that builds, and moves its check to the CPU."""
    stand_in = SimpleNamespace(forward=torch_path.forward, backward=torch_path.backward)
    check = backend.check_kernel
    monkeypatch.setattr(backend, "load_kernel", lambda: stand_in)
    monkeypatch.setattr(backend, "check_kernel", lambda k, _, *rest: check(k, CPU, *rest))
    return stand_in


def test_the_kernel_is_the_default_on_a_gpu_and_a_flag_turns_it_off(kernel, caplog):
    state = torch.get_rng_state()
    assert backend._choose("auto", GPU, torch.float16, 24) is kernel
    assert backend._choose("torch", GPU, torch.float16, 24) is torch_path
    assert "fused CUDA kernel" in caplog.messages[0]
    assert "PyTorch path" in caplog.messages[1]
    assert torch.equal(torch.get_rng_state(), state)


def test_a_failed_build_is_tried_and_explained_once(without_nvcc, caplog):
    for dtype in (torch.float16, torch.float32):
        assert backend._choose("auto", GPU, dtype, 24) is torch_path
    assert len(without_nvcc) == 1
    (message,) = caplog.messages
    assert "PyTorch path" in message
    assert "no nvcc. Install it" in message


@pytest.mark.parametrize(
    ("device", "head_size", "reason"),
    [(GPU, 24, "no nvcc"), (GPU, 65, "heads of up to 64"), (CPU, 24, "the model is on cpu")],
)
def test_a_forced_kernel_never_falls_back(without_nvcc, device, head_size, reason):
    with pytest.raises(InputError, match=reason):
        backend._choose("cuda", device, torch.float16, head_size)


@pytest.mark.parametrize(
    "wrong_backward",
    [
        lambda *x: torch_path.backward(*x[:-2], None, 0.0),
        lambda *x: (torch_path.backward(*x)[0], 1.05 * torch_path.backward(*x)[1]),
        lambda *x: [gradient * torch.nan for gradient in torch_path.backward(*x)],
        lambda *x: torch.ones(2) @ torch.ones(3),
    ],
    ids=["forgets dropout", "bias off by 5%", "nan", "does not run"],
)
def test_a_wrong_kernel_is_caught_on_first_use(kernel, wrong_backward, caplog):
    kernel.backward = wrong_backward
    assert backend._choose("auto", GPU, torch.float16, 24) is torch_path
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
