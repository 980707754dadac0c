"""Graphs/s of prediction from a store, through the real fairseq-validate (--fp16 on a GPU).

The rate includes finding paths and packing. Its loss is first compared with the padded reference's.
"""

import tempfile
from pathlib import Path

import torch

from graphormer.checkpoint import reading

from .common import GPU, Row, on_h100, parser_for, report
from .timed_runs import run, train

H100_TARGET = 150_000  # for graphormer_base
BATCHES = {"graphormer_base": 4096 if GPU else 64, "graphormer_slim": 4096 if GPU else 256}


def as_padded(checkpoint: Path, preset: str) -> Path:
    with reading(checkpoint) as state:
        state["cfg"]["model"]["_name"] = f"padded_{preset}"
        torch.save(state, copy := checkpoint.with_name("padded.pt"))
    return copy


def main() -> None:
    parser = parser_for(__doc__, "pcqm")
    parser.add_argument("--steps", type=int, default=40 if GPU else 12, help="batches to time")
    args = parser.parse_args()
    data = {"name": "pcqm", "table": args.pcqm}

    rows = []
    for preset, batch in BATCHES.items():
        with tempfile.TemporaryDirectory() as folder:
            quick = ("--compile-layers", "off", "--cuda-graphs", "off", "--no-save-optimizer-state")
            train(preset, Path(folder), *quick, batch=8, steps=0, **data)
            checkpoint = Path(folder, "checkpoint_last.pt")
            # With a longer buffer, batches made during start-up would flatter the rate.
            flags = ("--valid-subset", "all", "--data-buffer-size", 1, *["--fp16"] * GPU)
            ours, padded = (
                run("validate.sh", path, *flags, batch=batch, steps=args.steps, **data)
                for path in (checkpoint, as_padded(checkpoint, preset))
            )
        losses = [timings.mean("loss", "sample_size") for timings in (ours, padded)]
        torch.testing.assert_close(*losses, atol=0, rtol=1e-2 if GPU else 1e-4)
        row: Row = {
            "work": f"prediction, {preset.removeprefix('graphormer_')}, pcqm, batch {batch}",
            "ours": ours.graphs_per_second,
            "padded": padded.graphs_per_second,
            "speed-up": ours.graphs_per_second / padded.graphs_per_second,
        }
        if on_h100() and preset == "graphormer_base":
            row |= {"target": H100_TARGET, "met": row["ours"] >= H100_TARGET}
        rows.append(row)
    report(rows, "graphs/s", args.json)


if __name__ == "__main__":
    main()
