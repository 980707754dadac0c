"""``graphormer export``"""

from argparse import Namespace

from graphormer.prediction.export import DESCRIPTION_FILE, WEIGHTS_FILE, write_export
from graphormer.prediction.loading import load


def run(options: Namespace) -> None:
    write_export(load(options.model), options.out)
    print(f"Wrote {options.out / WEIGHTS_FILE} and {options.out / DESCRIPTION_FILE}")
