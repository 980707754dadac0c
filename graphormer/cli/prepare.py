"""``graphormer prepare``"""

import shlex
from argparse import Namespace
from dataclasses import replace

from graphormer.cli.common import print_facts, printable
from graphormer.data.flags import DataFlags, data_flags
from graphormer.data.ogb_source import ogb_names
from graphormer.data.prepare import store_path
from graphormer.data.sources import open_data, smiles_source
from graphormer.training.dataset import Dataset, choose_dataset


def run(options: Namespace) -> None:
    if str(options.file).lower() in ogb_names():
        flags = _asked(options)
        splits = open_data(flags).splits
        sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in splits.items())
        print_facts({"Split": f"official: {sizes}", **_whereabouts(flags)})
    else:
        data = dataset_for(options)
        print_facts(data.summary() | _whereabouts(data.flags))
        print_notes(data)


def dataset_for(options: Namespace) -> Dataset:
    return choose_dataset(_asked(options), options.target, options.kind)


def print_notes(data: Dataset) -> None:
    for note in data.notes:
        print(f"Note: {note}", flush=True)


def _asked(options: Namespace) -> DataFlags:
    return replace(data_flags(vars(options)), dataset_name=str(options.file))


def _whereabouts(flags: DataFlags) -> dict[str, str]:
    return {
        "Store": str(store_path(smiles_source(flags), flags.cache_path)),
        "For fairseq": printable(shlex.join(flags.as_arguments())),
    }
