"""Graphs/s of the plus presets beside the paper's, through the real fairseq-train."""

import tempfile
from pathlib import Path

from .common import GPU, LABEL_COLUMNS, Row, parser_for, report
from .timed_runs import train

RUNS = [  # size, data set, batch
    ("slim", "pcqm", 256),
    ("slim", "molhiv", 128),
    ("slim", "zinc", 256),
    ("base", "pcqm", 1024 if GPU else 64),
]
LEAST_SHARE = 0.7  # of the paper preset's rate


def measure(size: str, name: str, table: Path, batch: int, steps: int) -> Row:
    data = {"name": name, "table": table, "batch": batch}
    with tempfile.TemporaryDirectory() as folder:
        paper, plus = (
            train(arch, Path(folder), "--no-save", steps=steps, **data).graphs_per_second
            for arch in (f"graphormer_paper_{size}", f"graphormer_plus_{size}")
        )
    rates = {"paper": paper, "plus": plus, "share": plus / paper}
    return {"work": f"{size}, {name}, batch {batch}", **rates, "met": plus >= LEAST_SHARE * paper}


def main() -> None:
    parser = parser_for(__doc__, *LABEL_COLUMNS)
    parser.add_argument("--steps", type=int, default=200 if GPU else 20, help="updates to time")
    args = parser.parse_args()
    rows = [measure(size, name, getattr(args, name), n, args.steps) for size, name, n in RUNS]
    report(rows, "graphs/s", args.json)


if __name__ == "__main__":
    main()
