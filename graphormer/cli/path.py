"""``graphormer path``"""

from argparse import Namespace
from pathlib import Path

import graphormer


def run(options: Namespace) -> None:
    print(Path(graphormer.__file__).parent)
