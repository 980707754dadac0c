"""The command's flags. Nothing slow is imported here, so that ``--help`` answers at once."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, get_args

import graphormer
from graphormer.data.flags import CHOICES, DataFlags
from graphormer.flags import flag
from graphormer.run_folder import BEST_CHECKPOINT
from graphormer.targets import TargetKind

RUN_COMMANDS = ("train", "pretrain")  # they run fairseq, pass flags on to it, and resume

_FILE = "CSV, TSV, .smi, SDF, Parquet or xlsx; text may be gzipped"
_METRIC = "mae, rmse, auc, ap or accuracy (default: the one that chose the checkpoint)"
_OF_THE_MODEL = ("atom_order", "descriptors")
_DATA_FIELDS = {field.name: field for field in fields(DataFlags)}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`\n")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="graphormer", description="The graph Transformer for molecular property prediction."
    )
    parser.add_argument("--version", action="version", version=graphormer.__version__)
    commands = parser.add_subparsers(
        title="commands", dest="command", required=True, metavar="COMMAND"
    )
    for add in (_add_training, _add_prediction, _add_upkeep, _add_research):
        add(commands)
    options, extra = parser.parse_known_args(arguments)
    options.fairseq_flags = extra
    if extra and not (options.command in RUN_COMMANDS and extra[0].startswith("-")):
        commands.choices[options.command].error(f"unrecognized arguments: {' '.join(extra)}")
    return options


def _add_training(commands: Any) -> None:
    train = _run_command(commands, "train", "train a model on a file of molecules and labels")
    train.add_argument(
        "--ensemble",
        type=_count,
        default=1,
        metavar="K",
        help="train K networks, which adds a spread and a calibrated interval",
    )
    train.add_argument(
        "--fingerprints",
        action="store_true",
        help="blend with a forest or a Gaussian process on fingerprints",
    )
    _add_training_data(train)

    pretrain = _run_command(commands, "pretrain", "make a model to fine-tune, without labels")
    _add_data_flags(pretrain, "smiles_column", "max_nodes", "cache_dir")

    prepare = _command(commands, "prepare", "check and featurise a data set ahead of training")
    prepare.add_argument("file", type=Path, help=f"{_FILE}; or an OGB set, such as ogbg-molhiv")
    _add_data_flags(_add_training_data(prepare), "data_dir")


def _run_command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    command = _command(commands, name, purpose)
    command.epilog = "Flags that are not listed here go to fairseq-train. Put them after the file."
    command.add_argument("file", type=Path, help=_FILE)
    command.add_argument(
        "-o", "--out", type=Path, required=True, help="the run's folder; run again to resume"
    )
    command.add_argument(
        "--from", dest="pretrained", type=Path, metavar="MODEL", help="a model to fine-tune"
    )
    command.add_argument(
        "--epochs", "--max-epoch", type=_count, metavar="N", help="default: by the amount of data"
    )
    command.add_argument("--seed", type=_seed, default=1, help="of the first network (default: 1)")
    _add_cpu(command)
    return command


def _add_training_data(command: argparse.ArgumentParser) -> Any:
    data = command.add_argument_group("data")
    _add_target(data, "columns to predict, by name or number (default: if there is no doubt)")
    data.add_argument("--kind", choices=get_args(TargetKind), help="default: from the labels")
    data.add_argument(
        "--split",
        "--split-method",
        dest="split_method",
        choices=CHOICES["split_method"],
        default="",
        help="80/10/10 (default: scaffold, or random if there are too few scaffolds)",
    )
    data.add_argument(
        "--descriptors",
        choices=CHOICES["descriptors"],
        default="",
        help="RDKit's descriptors as further inputs (default: on for a small set)",
    )
    _add_data_flags(
        data, "split_column", "split_seed", "smiles_column", "censored", "max_nodes", "cache_dir"
    )
    return data


def _add_prediction(commands: Any) -> None:
    def on_file(name: str, purpose: str) -> argparse.ArgumentParser:
        _add_model(command := _command(commands, name, purpose))
        command.add_argument("file", type=Path, help=_FILE)
        _add_data_flags(command, "smiles_column")
        _add_cpu(command)
        return command

    predict = on_file("predict", "predict for each row of a file")
    predict.add_argument("-o", "--out", type=Path, help=".csv or .tsv (default: print it)")

    evaluate = on_file("evaluate", "score a model on a labelled file")
    _add_target(evaluate, "the columns of labels, if they are not named as in training")
    _add_data_flags(evaluate, "censored")
    evaluate.add_argument("-o", "--out", type=Path, help="also write the scores as JSON")

    embed = on_file("embed", "write each molecule's learned vector")
    embed.add_argument("-o", "--out", type=Path, required=True, help="the .npz file to write")

    explain = _command(commands, "explain", "draw what each atom adds to a prediction")
    _add_model(explain)
    explain.add_argument("smiles", help="in quotes")
    explain.add_argument("-o", "--out", type=Path, required=True, help="the .html file to write")
    _add_target(explain, "the targets to explain (default: the first 12)")
    _add_cpu(explain)


def _add_upkeep(commands: Any) -> None:
    export = _command(commands, "export", "write a model as safetensors and JSON")
    _add_model(export)
    export.add_argument("-o", "--out", type=Path, required=True, help="the folder to make")
    info = _command(commands, "info", "describe a model, or else the installation")
    _add_model(info, nargs="?")
    _command(commands, "path", "print the --user-dir for fairseq's commands")


def _add_research(commands: Any) -> None:
    def on_data(name: str, purpose: str) -> argparse.ArgumentParser:
        _add_cpu(command := _command(commands, name, purpose))
        data = command.add_argument_group("data", "By default, these are the checkpoint's own.")
        _add_data_flags(data, *(name for name in _DATA_FIELDS if name not in _OF_THE_MODEL))
        return command

    def on_runs(name: str, purpose: str) -> argparse.ArgumentParser:
        command = on_data(name, purpose)
        runs = "a checkpoint, or a folder with one for each seed somewhere below it"
        command.add_argument("runs", nargs="+", type=Path, metavar="RUN", help=runs)
        taken = "the checkpoints to take from a folder (default: %(default)s)"
        command.add_argument("--name", default=BEST_CHECKPOINT, help=taken)
        return command

    score = on_runs("score", "print a table of scores, with the mean and deviation over seeds")
    score.add_argument(
        "--splits", help="separated by commas (default: valid, and test if labelled)"
    )
    score.add_argument("--metric", help=_METRIC)

    blend = on_data("blend", "add a fingerprint forest to a checkpoint, and report on the blend")
    blend.add_argument("checkpoint", type=Path, help=f"or a folder with one {BEST_CHECKPOINT}")
    blend.add_argument("-o", "--out", type=Path, help="default: its name plus _blend, beside it")
    blend.add_argument("--alpha", type=float, help="the forest's share (default: best on valid)")
    blend.add_argument("--metric", help=_METRIC)
    blend.add_argument("--trees", type=int, default=1000, help="for each task (default: 1000)")
    blend.add_argument(
        "--positive-weight", type=float, default=1.0, help="of class 1 in the forest (default: 1)"
    )

    submit = on_runs("submit", "write a PCQM4M submission, from the mean of the checkpoints")
    submit.add_argument("--split", help="test-dev (the default) or test-challenge, for PCQM4Mv2")
    submit.add_argument("-o", "--out", type=Path, required=True, help="the folder to write into")


def _command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    # Those would take one of fairseq's flags for an abbreviation of its own.
    return commands.add_parser(
        name, help=purpose, description=purpose, allow_abbrev=name not in RUN_COMMANDS
    )


def _add_model(command: argparse.ArgumentParser, **options: Any) -> None:
    what = "a run's folder, an export or a checkpoint"
    command.add_argument("model", type=Path, help=what, **options)


def _add_target(command: Any, purpose: str) -> None:
    command.add_argument(
        "--target", nargs="+", action="extend", default=[], metavar="NAME", help=purpose
    )


def _add_cpu(command: argparse.ArgumentParser) -> None:
    command.add_argument("--cpu", action="store_true", help="do not use a GPU")


def _add_data_flags(command: Any, *names: str) -> None:
    """Those that are not given are absent, so that a checkpoint's own can stand."""
    for field in map(_DATA_FIELDS.__getitem__, names):
        command.add_argument(
            flag(field.name),
            type=type(field.default),
            choices=CHOICES.get(field.name),
            default=argparse.SUPPRESS,
            help=field.metadata["help"],
        )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"it must be a whole number from 1, not {text!r}")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"it must be a whole number below 2**31, not {text!r}")
    return int(text)
