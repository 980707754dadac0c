"""The lookup operator against indexing in float64, on each path that this machine has."""

import pytest
import torch

from graphormer.ops import backend, checks
from graphormer.ops.lookup import lookup, lookup_op

from .paths import KERNEL_PATHS, PATHS

pytestmark = pytest.mark.parametrize(
    "device", [path for path in PATHS if not path.startswith("tiles")], indirect=True
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("items", "terms", "columns"), [(0, 3, 4), (1, 1, 1), (17, 9, 80), (300, 5, 33), (5000, 1, 2)]
)
def test_values_and_gradients_are_exact_but_for_the_last_rounding(
    device, dtype, items, terms, columns
):
    table = torch.randn(2 + 4 * terms, columns).to(device, dtype).requires_grad_()
    indices = torch.randint(-2, 2, (items, terms), dtype=torch.int16, device=device)
    grad_out = torch.rand(columns, items).to(device, dtype).T  # a sum in 16 bits would stall
    exact_table = table.detach().double().requires_grad_()
    exact = exact_table[indices + 3 + 4 * torch.arange(terms, device=device)].sum(1)
    exact.backward(grad_out.double())

    found = lookup(table, indices, first_row=3, rows_per_term=4)
    found.backward(grad_out)
    assert found.dtype == dtype
    tolerance = {"rtol": max(torch.finfo(dtype).eps, 1e-5), "atol": 1e-5}
    torch.testing.assert_close(found.double(), exact, **tolerance)
    torch.testing.assert_close(table.grad.double(), exact_table.grad, **tolerance)


@pytest.mark.parametrize("index", [-1, 4])
def test_a_row_outside_the_table_is_never_read_or_passed_over(device, request, index):
    table = torch.ones(4, 3, device=device, requires_grad=True)
    indices = torch.tensor([[1], [index]], dtype=torch.int16, device=device)
    path = request.node.callspec.params["device"]
    if path in KERNEL_PATHS:
        found = lookup(table, indices)
        found.backward(torch.ones_like(found))
        assert found.isnan().all(1).tolist() == [False, True]
        assert table.grad[:, 0].tolist() == [0, 1, 0, 0]
    elif path == "torch-gpu":
        pytest.skip("torch's assertion would end CUDA in this process")
    else:
        with pytest.raises(IndexError):
            lookup(table, indices)


def test_opcheck(device):
    table = torch.randn(9, 4, device=device, requires_grad=True)
    indices = torch.randint(4, (20, 2), dtype=torch.int16, device=device)
    assert set(torch.library.opcheck(lookup_op, (table, indices, 1, 4)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_passes_its_first_use_check(device, dtype):
    checks.check_lookup(backend.lookup_path(torch.empty(1, device=device)), device, dtype)
