"""``graphormer predict``"""

from argparse import Namespace

from graphormer.cli.common import check_output, model_for_molecules
from graphormer.cli.streaming import read_rows, sheet_for
from graphormer.data.tables.writing import SUFFIXES, writing_table
from graphormer.prediction.columns import beside, prediction_columns


def run(options: Namespace) -> None:
    check_output(options, *SUFFIXES)
    model, sheet, count = model_for_molecules(options), sheet_for(options), 0
    with writing_table(options.out) as write:
        for records, chunk in read_rows(model, sheet):
            added = prediction_columns(model.targets, model.predict_chunk(chunk))
            added["error"] = [chunk.rejected.get(at, "") for at in range(len(records))]
            if not count:
                write(beside(sheet.header, [*added]))
            for (_, cells), *more in zip(records, *added.values(), strict=True):
                write(cells + more)
            count += len(records)
    if options.out:
        print(f"Wrote {count:,} rows to {options.out}")
