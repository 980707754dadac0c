"""The ``graphormer`` command. A subcommand's module is imported only when it runs."""

import argparse
import logging
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import graphormer
from graphormer.data.flags import DataFlags
from graphormer.errors import exit_on_input_error
from graphormer.flags import flag


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with exit_on_input_error():
        import_module(f"{__name__}.{options.command}").run(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="graphormer", description="The graph Transformer for molecular property prediction."
    )
    parser.add_argument("--version", action="version", version=graphormer.__version__)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    commands.add_parser("path", help="print the --user-dir for fairseq's commands")

    def on_data(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--cpu", action="store_true", help="do not use a GPU")
        data = command.add_argument_group("data", "By default, these are the checkpoint's own.")
        for field in fields(DataFlags):
            data.add_argument(
                flag(field.name),
                type=type(field.default),
                default=argparse.SUPPRESS,
                help=field.metadata["help"],
            )
        return command

    metric_help = "mae, rmse, auc, ap or accuracy (default: the one that chose the checkpoint)"
    run_help = "a checkpoint, or a folder with one for each seed somewhere below it"
    name_help = "the checkpoints to take from a folder (default: %(default)s)"

    score = on_data("score", "print a table of scores, with the mean and deviation over seeds")
    score.add_argument("runs", nargs="+", type=Path, metavar="RUN", help=run_help)
    score.add_argument("--name", default="checkpoint_best.pt", help=name_help)
    score.add_argument(
        "--splits", help="separated by commas (default: valid, and test if labelled)"
    )
    score.add_argument("--metric", help=metric_help)

    blend = on_data("blend", "add a fingerprint forest to a checkpoint, and report on the blend")
    blend.add_argument("checkpoint", type=Path, help="or a folder with one checkpoint_best.pt")
    blend.add_argument("-o", "--out", type=Path, help="default: its name plus _blend, beside it")
    blend.add_argument("--alpha", type=float, help="the forest's share (default: best on valid)")
    blend.add_argument("--metric", help=metric_help)
    blend.add_argument("--trees", type=int, default=1000, help="for each task (default: 1000)")
    blend.add_argument(
        "--positive-weight", type=float, default=1.0, help="of class 1 in the forest (default: 1)"
    )

    submit = on_data("submit", "write a PCQM4M submission, from the mean of the checkpoints")
    submit.add_argument("runs", nargs="+", type=Path, metavar="RUN", help=run_help)
    submit.add_argument("--name", default="checkpoint_best.pt", help=name_help)
    submit.add_argument("--split", help="test-dev (the default) or test-challenge, for PCQM4Mv2")
    submit.add_argument("-o", "--out", type=Path, required=True, help="the folder to write into")
    return parser
