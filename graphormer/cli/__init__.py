"""The ``graphormer`` command."""

import argparse
from pathlib import Path

import graphormer


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="graphormer", description="The graph Transformer for molecular property prediction."
    )
    parser.add_argument("--version", action="version", version=graphormer.__version__)
    commands = parser.add_subparsers(title="commands", required=True)
    commands.add_parser("path", help="print the --user-dir for fairseq's commands").set_defaults(
        run=print_user_dir
    )
    parser.parse_args().run()


def print_user_dir() -> None:
    print(Path(graphormer.__file__).parent)
