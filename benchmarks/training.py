"""Graphs/s and peak memory through the real fairseq-train, as scripts/pretrain.sh runs it.

Beside it are the padded reference model, with fairseq's Adam (and --fp16 on a GPU), and the rate
that the layers' matrix products alone would allow. The reference is first checked against ours.
"""

import math
import tempfile
from pathlib import Path

import torch

from graphormer import PRESETS, Graphormer, Targets
from graphormer.data.batch import pack
from graphormer.data.store import Store

from .common import (
    DEVICE,
    GPU,
    LABEL_COLUMNS,
    Row,
    milliseconds,
    on_h100,
    parser_for,
    report,
    store_of,
)
from .plugin.padded import PaddedModel
from .timed_runs import train

GPU_RUNS = [  # preset, data set, batch, the least graphs/s on an H100
    ("graphormer_base", "pcqm", 1024, 45_000),
    ("graphormer_base", "pcqm", 256, 25_000),
    ("graphormer_base", "molhiv", 128, 12_000),
    ("graphormer_slim", "zinc", 256, 35_000),
]
MOST_GB = 7  # on an H100
CPU_RUNS = [  # preset, data set, batch, the least speed-up over the padded reference
    ("graphormer_slim", "molhiv", 128, 3),
    ("graphormer_slim", "zinc", 256, None),
    ("graphormer_slim", "pcqm", 256, None),
]


def check_reference(preset: str, store: Store) -> None:
    ours, padded = (kind(PRESETS[preset], Targets(("y",))) for kind in (Graphormer, PaddedModel))
    padded.load_state_dict(ours.state_dict())
    batch = pack(store.graphs, range(8), ours.config.needs)
    torch.testing.assert_close(padded.eval()(batch), ours.eval()(batch), atol=1e-4, rtol=1e-4)


def products_ms(preset: str, tokens: int) -> float:
    """Each linear layer's product, and the two of its backward pass."""
    config, dtype = PRESETS[preset], torch.float16 if GPU else torch.float32
    width, hidden = config.encoder_embed_dim, config.encoder_ffn_embed_dim
    layer = [
        [
            torch.randn(shape, dtype=dtype, device=DEVICE)
            for shape in [(tokens, a), (b, a), (tokens, b)]
        ]
        for a, b in [(width, 3 * width), (width, width), (width, hidden), (hidden, width)]
    ]

    def products() -> None:
        for x, weight, grad in layer * config.encoder_layers:
            x @ weight.T, grad @ weight, grad.T @ x

    return milliseconds(products, repeats=9)


def measure(preset: str, name: str, table: Path, batch: int, steps: int, padded: bool) -> Row:
    check_reference(preset, store_of(name, table))
    data = {"name": name, "table": table, "batch": batch}
    with tempfile.TemporaryDirectory() as folder:
        ours = train(preset, Path(folder), "--no-save", steps=steps, **data)
        if not math.isfinite(ours.mean("loss", "sample_size")):
            raise AssertionError("the loss is not finite")
        tokens = 8 * round(ours.mean("ntokens", "nsentences") * batch / 8)
        row: Row = {
            "work": f"training, {preset.removeprefix('graphormer_')}, {name}, batch {batch}",
            "ours": ours.graphs_per_second,
            "GB": ours.bytes / 1e9,
            "products only": 1000 * batch / products_ms(preset, tokens),
        }
        if padded:
            flags = ("--no-save", "--optimizer", "adam")
            theirs = train(f"padded_{preset}", Path(folder), *flags, steps=steps, **data)
            row |= {"padded": theirs.graphs_per_second, "padded GB": theirs.bytes / 1e9}
            row["speed-up"] = row["ours"] / row["padded"]
    return row


def main() -> None:
    parser = parser_for(__doc__, *LABEL_COLUMNS)
    parser.add_argument("--steps", type=int, default=200 if GPU else 20, help="updates to time")
    parser.add_argument("--only-ours", action="store_true", help="leave the reference out")
    args = parser.parse_args()

    rows = []
    for preset, name, batch, target in GPU_RUNS if GPU else CPU_RUNS:
        row = measure(preset, name, getattr(args, name), batch, args.steps, not args.only_ours)
        if on_h100():
            row |= {"target": target, "met": row["ours"] >= target and row["GB"] <= MOST_GB}
        elif not GPU and target and not args.only_ours:
            row |= {"target": target * row["padded"], "met": row["speed-up"] >= target}
        rows.append(row)
    report(rows, "graphs/s", args.json)


if __name__ == "__main__":
    main()
