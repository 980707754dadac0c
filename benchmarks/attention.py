"""Times one layer's attention, forward and backward, beside three ways to do it in PyTorch.

Graph sizes are drawn at random from real molecules. The PyTorch ways are padded. Each way is first
checked against the unfused one in fp32. On a GPU the type is fp16, each way is replayed as a CUDA
graph with the L2 cache flushed in between, and the exit status says whether ours won every row.
"""

import argparse
import json
import math
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from graphormer.data.file_source import FileSource
from graphormer.data.prepare import prepare
from graphormer.ops.attention import attention
from graphormer.ops.backend import set_backend

DROPOUT = 0.1
ROWS = [  # data set, graphs, heads, head size
    ("pcqm", 1024, 32, 24),
    ("pcqm", 256, 32, 24),
    ("molhiv", 128, 32, 24),
    ("zinc", 256, 8, 10),
]
LABEL_COLUMNS = {"pcqm": "homolumogap", "molhiv": "HIV_active", "zinc": "logP_SA_cycle_normalized"}
MOST_ATOMS = 128  # larger molecules would make the padded ways look worse than they usually are


def unfused(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return F.dropout((q @ k.mT / math.sqrt(q.shape[-1]) + bias).softmax(-1), dropout) @ v


def sdpa(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, bias, dropout)


def time_each_way(
    tokens: Tensor, heads: int, head_size: int, device: str, repeats: int
) -> dict[str, float]:
    """Milliseconds for each way, on graphs of ``tokens`` tokens."""
    tokens = tokens.to(device)
    size, dtype = int(tokens.max()), torch.float16 if device == "cuda" else torch.float32
    real = torch.arange(size, device=device) < tokens[:, None]
    real_pairs = real[:, :, None] & real[:, None, :]
    offsets = [F.pad(counts.cumsum(0), (1, 0)) for counts in (tokens, tokens**2)]

    qkv = torch.randn(len(tokens), size, 3, heads, head_size, device=device).to(dtype)
    bias = torch.randn(len(tokens), heads, size, size, device=device).to(dtype)
    bias.masked_fill_(~real[:, None, None, :], -math.inf)
    grad = torch.randn(len(tokens), heads, size, head_size, device=device).to(dtype)
    grad *= real[:, None, :, None]
    padded = (qkv, bias, grad)

    def pack(qkv: Tensor, bias: Tensor, out: Tensor) -> tuple[Tensor, ...]:
        return qkv[real], bias.permute(0, 2, 3, 1)[real_pairs], out.transpose(1, 2)[real]

    def ours(qkv: Tensor, bias: Tensor, dropout: float) -> Tensor:
        return attention(qkv, bias, offsets[0], offsets[1], dropout)

    torch.compiler.reset()
    ways = {
        "unfused": (unfused, padded),
        "sdpa": (sdpa, padded),
        "compiled": (torch.compile(unfused, dynamic=False), padded),
        "ours": (ours, pack(*padded)),
    }
    expected = pack(*step(unfused, tuple(x.float() for x in padded), 0.0))
    times = {}
    for name, (way, inputs) in ways.items():
        found = step(way, inputs, 0.0)
        found = found if way is ours else pack(*found)
        torch.testing.assert_close(found, expected, atol=0.03, rtol=0.03, check_dtype=False)
        timer = time_on_gpu if device == "cuda" else time_on_cpu
        times[name] = statistics.median(timer(partial(step, way, inputs, DROPOUT), repeats))
    return times


def step(
    way: Callable[..., Tensor], inputs: tuple[Tensor, ...], dropout: float
) -> tuple[Tensor, ...]:
    """The gradients of qkv and the bias, and the output."""
    qkv, bias = (x.detach().requires_grad_() for x in inputs[:2])
    out = way(qkv, bias, dropout)
    return *torch.autograd.grad(out, (qkv, bias), inputs[2]), out.detach()


def time_on_cpu(work: Callable[[], object], repeats: int) -> list[float]:
    work()
    return [1000 * seconds for seconds in timeit.repeat(work, number=1, repeat=repeats)]


def time_on_gpu(work: Callable[[], object], repeats: int) -> list[float]:
    warm_up, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        work()
    larger_than_l2 = torch.empty(2**28, dtype=torch.uint8, device="cuda")
    times = []
    for _ in range(repeats):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        larger_than_l2.zero_()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return times


def draw_tokens(path: Path, label_column: str, graphs: int) -> Tensor:
    """The token counts of a random batch, largest first as in a real one."""
    source = FileSource(path, "smiles", (label_column,), split_method="random")
    atoms = np.diff(prepare(source).graphs.node_offsets)
    drawn = np.random.default_rng(0).choice(atoms[atoms <= MOST_ATOMS], graphs)
    return torch.from_numpy(drawn + 1).sort(descending=True).values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, column in LABEL_COLUMNS.items():
        parser.add_argument(name, type=Path, help=f"a table with the columns smiles and {column}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_args()
    set_backend("cuda" if args.device == "cuda" else "torch")
    torch.manual_seed(0)

    hardware = torch.cuda.get_device_name() if args.device == "cuda" else "CPU"
    print(f"{hardware}, torch {torch.__version__}: median ms")
    results = {}
    for name, graphs, heads, head_size in ROWS:
        tokens = draw_tokens(getattr(args, name), LABEL_COLUMNS[name], graphs)
        row = f"{name}, batch {graphs}, {heads} heads of {head_size}"
        times = results[row] = time_each_way(tokens, heads, head_size, args.device, args.repeats)
        print(f"{row:36}", *(f"{way} {ms:8.3f} " for way, ms in times.items()), flush=True)
    if args.json:
        args.json.write_text(json.dumps({"hardware": hardware, "ms": results}, indent=1))
    lost = [row for row, times in results.items() if min(times.values()) < times["ours"]]
    if lost and args.device == "cuda":
        sys.exit(f"PyTorch was faster on: {'; '.join(lost)}")


if __name__ == "__main__":
    main()
