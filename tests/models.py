"""Small models with random weights, as ``graphormer.load`` returns them, and the command."""

import csv

import pytest
import torch

from graphormer import Predictor, Targets
from graphormer.cli import main
from graphormer.prediction.export import write_export

from .helpers import tiny_model

REGRESSION = Targets(("y", "z"), mean=(10.0, -1.0), std=(2.0, 0.5))
BINARY = Targets(("y",), "binary", mean=(-1.0,), class_names=(("inactive", "active"),))
MULTICLASS = Targets(("y",), "multiclass", 3, class_names=(("acid", "base", "neutral"),))


def random_model(targets=REGRESSION, networks=1, **parts):
    torch.manual_seed(0)
    each = [tiny_model(targets=targets, featurisation="canonical") for _ in range(networks)]
    for network in each:
        for parameter in network.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
    return Predictor(tuple(network.eval() for network in each), **parts)


def exported(model, folder):
    write_export(model, folder / "model")
    return folder / "model"


def command(*arguments):
    main([*map(str, arguments)])


def refusal(*arguments):
    """The message of a command that fails, which must be one line."""
    with pytest.raises(SystemExit) as caught:
        command(*arguments)
    message = caught.value.code
    assert message.startswith("error: ")
    assert "\n" not in message
    return message


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
