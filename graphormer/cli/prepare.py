"""``graphormer prepare``"""

import shlex
from argparse import Namespace

from graphormer.cli.common import print_facts, printable
from graphormer.cli.dataset import asked_flags, dataset_for, print_notes
from graphormer.data.flags import DataFlags
from graphormer.data.ogb_source import ogb_names
from graphormer.data.prepare import store_path
from graphormer.data.sources import open_data, smiles_source


def run(options: Namespace) -> None:
    if str(options.file).lower() in ogb_names():
        flags = asked_flags(options)
        splits = open_data(flags).splits
        sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in splits.items())
        print_facts({"Split": f"official: {sizes}", **_whereabouts(flags)})
    else:
        data = dataset_for(options)
        print_facts(data.summary() | _whereabouts(data.flags))
        print_notes(data)


def _whereabouts(flags: DataFlags) -> dict[str, str]:
    return {
        "Store": str(store_path(smiles_source(flags), flags.cache_path)),
        "For fairseq": printable(shlex.join(flags.as_arguments())),
    }
