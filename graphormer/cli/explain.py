"""``graphormer explain``"""

from argparse import Namespace

from graphormer.cli.common import check_output, model_for_molecules
from graphormer.errors import InputError, names_of, quote
from graphormer.report.explanation import write_explanation

_MOST_TARGETS = 12


def run(options: Namespace) -> None:
    check_output(options, ".html")
    model = model_for_molecules(options)
    names = model.targets.names
    if unknown := [name for name in options.target if name not in names]:
        raise InputError(f"the model predicts {names_of(names)}, not {quote(unknown[0])}")
    tasks = [names.index(name) for name in options.target or names[:_MOST_TARGETS]]
    write_explanation(options.out, model, options.smiles, tasks)
    print(f"Wrote {options.out}")
