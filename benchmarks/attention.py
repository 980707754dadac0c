"""Times one layer's attention, forward and backward, beside PyTorch's ways and the memory floor.

Graph sizes are those of real molecules: a random batch, and the middle batch of the set sorted by
size, which is padding's best case. Each way is first checked against the unfused one in fp32.
The type is fp16 on a GPU, and fp32 on a CPU. Dropout is 0.1; FlexAttention has none.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention.flex_attention import flex_attention

from graphormer.ops import backend
from graphormer.ops.attention import SharedBias

from .common import (
    DEVICE,
    GPU,
    LABEL_COLUMNS,
    MOST_ATOMS,
    Row,
    milliseconds,
    on_h100,
    parser_for,
    report,
    store_of,
)

DROPOUT = 0.1
DTYPE = torch.float16 if GPU else torch.float32
BATCHES = [  # data set, graphs, heads, head size, the most ms on an H100 for a random batch
    ("pcqm", 1024, 32, 24, 0.30),
    ("pcqm", 256, 32, 24, 0.22 / 3),
    ("molhiv", 128, 32, 24, 0.51 / 3),
    ("zinc", 256, 8, 10, 0.11 / 3),
]
SWEEP_NODES = [5, 15, 16, 30, 60, 128, 256, 512, 1024]  # in batches of about SWEEP_TOKENS tokens
SWEEP_TOKENS = 4100 if GPU else 1025

Way = Callable[[Tensor, Tensor, float], Tensor]


def unfused(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return F.dropout((q @ k.mT / math.sqrt(q.shape[-1]) + bias).softmax(-1), dropout) @ v


def sdpa(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, bias, dropout)


def flex(qkv: Tensor, bias: Tensor, dropout: float) -> Any:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return flex_attention(q, k, v, lambda score, g, h, i, j: score + bias[g, h, i, j])


def pytorch_ways(head_size: int) -> dict[str, Way]:
    torch.compiler.reset()
    ways: dict[str, Way] = {
        "unfused": unfused,
        "sdpa": sdpa,
        "compiled": torch.compile(unfused, dynamic=False),
    }
    if GPU and head_size >= 16:  # it has no backward pass on a CPU, and no smaller heads
        ways["flex"] = torch.compile(flex, dynamic=False)
    return ways


def passes(way: Way, inputs: tuple[Tensor, ...], dropout: float) -> tuple[Tensor, ...]:
    """The gradients of qkv and the bias, and the output."""
    qkv, bias = (x.detach().requires_grad_() for x in inputs[:2])
    out = way(qkv, bias, dropout)
    return *torch.autograd.grad(out, (qkv, bias), inputs[2]), out.detach()


def time_ways(
    tokens: Tensor, heads: int, head_size: int, rivals: dict[str, Way], repeats: int
) -> dict[str, float]:
    """Milliseconds for our way and each rival, on graphs of ``tokens`` tokens."""
    size = int(tokens.max())
    real = torch.arange(size, device=DEVICE) < tokens[:, None]
    offsets = [F.pad(counts.cumsum(0), (1, 0)) for counts in (tokens, tokens**2)]
    qkv = torch.randn(len(tokens), size, 3, heads, head_size, device=DEVICE).to(DTYPE)
    bias = torch.randn(len(tokens), heads, size, size, device=DEVICE).to(DTYPE)
    grad = torch.randn(len(tokens), heads, size, head_size, device=DEVICE).to(DTYPE)
    padded = (
        qkv,
        bias.masked_fill_(~real[:, None, None], -math.inf),
        grad * real[:, None, :, None],
    )

    def pack(qkv: Tensor, bias: Tensor, out: Tensor) -> tuple[Tensor, ...]:
        pairs = bias.permute(0, 2, 3, 1)[real[:, :, None] & real[:, None, :]]
        # A model lays the bias out once for all its layers, so that is not timed.
        pairs = backend.attention_path(qkv).lay_out(pairs)
        return qkv[real], pairs, out.transpose(1, 2)[real]

    def ours(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
        return SharedBias(bias, *offsets).attend(qkv, dropout)

    expected = [x.to(DTYPE) for x in passes(unfused, tuple(x.float() for x in padded), 0.0)]
    times = {}
    for name, way in (rivals | {"ours": ours}).items():
        inputs = pack(*padded) if way is ours else padded
        found = passes(way, inputs, 0.0)
        found = found if way is ours else pack(*found)
        torch.testing.assert_close(found, pack(*expected), atol=0.03, rtol=0.03)
        times[name] = milliseconds(partial(passes, way, inputs, DROPOUT), repeats)
    return times


def floor(tokens: Tensor, heads: int, head_size: int, ms_per_byte: float) -> float:
    """The time to move each array once: 11 of a token's size, and 3 of a pair's."""
    values = 11 * tokens.sum() * heads * head_size + 3 * (tokens**2).sum() * heads
    return int(values) * DTYPE.itemsize * ms_per_byte


def batches(path: Path, name: str, graphs: int) -> Iterator[tuple[str, Tensor]]:
    """The token counts of each kind of batch, largest first as in a real one."""
    atoms = np.sort(np.diff(store_of(name, path).graphs.node_offsets))
    atoms = atoms[atoms <= MOST_ATOMS]
    for order, drawn in [
        ("random", np.random.default_rng(0).choice(atoms, graphs)),
        ("sorted", atoms[(len(atoms) - graphs) // 2 :][:graphs]),
    ]:
        yield order, torch.from_numpy(drawn + 1).sort(descending=True).values.to(DEVICE)


def use_v100_code(library: Path) -> None:
    """Take the kernels from another build, and the path that a V100 would."""
    torch.ops.load_library(str(library))
    mock.patch.object(backend, "load_kernel", return_value=torch.ops.graphormer_kernel).start()
    mock.patch.object(backend, "is_ampere_or_newer", return_value=False).start()


def main() -> None:
    parser = parser_for(__doc__, *LABEL_COLUMNS)
    parser.add_argument("--repeats", type=int, default=50 if GPU else 7)
    parser.add_argument("--only-ours", action="store_true", help="leave PyTorch's ways out")
    parser.add_argument("--v100", type=Path, help="the library that python -m tests.v100 builds")
    args = parser.parse_args()
    backend.set_backend("cuda" if GPU else "auto")
    if args.v100:
        use_v100_code(args.v100)
    torch.manual_seed(0)

    source, copy = torch.ones(2, 2**28, dtype=torch.uint8, device=DEVICE)
    ms_per_byte = milliseconds(partial(copy.copy_, source), args.repeats) / (2 * len(source))
    rows: list[Row] = []
    for name, graphs, heads, head_size, target in BATCHES:
        for order, tokens in batches(getattr(args, name), name, graphs):
            rivals = {} if args.only_ours else pytorch_ways(head_size)
            times = time_ways(tokens, heads, head_size, rivals, args.repeats)
            row: Row = {"work": f"attention, {name}, {graphs} {order}", **times}
            row["floor"] = floor(tokens, heads, head_size, ms_per_byte)
            if rivals:
                row["speed-up"] = min(times[rival] for rival in rivals) / times["ours"]
            if order == "random" and on_h100() and not args.v100:
                row |= {"target": target, "met": times["ours"] <= target}
            rows.append(row)
    for nodes in SWEEP_NODES:
        tokens = torch.full([SWEEP_TOKENS // (nodes + 1)], nodes + 1, device=DEVICE)
        ms = time_ways(tokens, 32, 24, {}, args.repeats)["ours"]
        row = {"work": f"attention, {len(tokens)} of {nodes} nodes", "ours": ms}
        rows.append(row | {"ns/pair": 1e6 * ms / int((tokens**2).sum())})
    report(rows, "ms", args.json)


if __name__ == "__main__":
    main()
