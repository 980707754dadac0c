"""Time and memory of `graphormer predict`, on a table's rows repeated to each of two lengths."""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.footprint import footprint
from graphormer.data.tables.sheet import open_sheet
from graphormer.data.tables.writing import writing_table


def write_repeated(table: Path, rows: int, path: Path) -> None:
    sheet = open_sheet(table)
    with writing_table(path) as write:
        write(sheet.header)
        for _, cells in islice(cycle(sheet.records), rows):
            write(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    print("| Rows | Time, s | Peak memory, MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        rows_in, rows_out = Path(folder, "in.csv"), Path(folder, "out.csv")
        for rows in args.rows:
            write_repeated(args.table, rows, rows_in)
            used = footprint(["graphormer", "predict", args.model, rows_in, "-o", rows_out])
            if sum(1 for _ in open_sheet(rows_out).records) != rows:
                raise SystemExit("error: rows were lost")
            print(f"| {rows:,} | {used.seconds:.0f} | {used.megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
