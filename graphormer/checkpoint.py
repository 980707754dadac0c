"""Reading fairseq's checkpoints without fairseq.

Beside the weights under ``"model"``, a checkpoint has a description of the model, in plain types,
under ``"task_state"``. Those two are all that is needed to rebuild it.
"""

import argparse
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from graphormer.errors import InputError
from graphormer.nn.config import GraphormerConfig
from graphormer.nn.model import Graphormer
from graphormer.nn.targets import Targets

FORMAT_VERSION = 1
DESCRIPTION_KEY = "graphormer"

# fairseq saves the flags of its older optimisers and schedules as a Namespace, and then cannot
# itself resume or validate unless that class is allowed. It holds data only.
torch.serialization.add_safe_globals([argparse.Namespace])


def describe(config: GraphormerConfig, targets: Targets) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "config": asdict(config),
        "targets": asdict(targets),
    }


def read_description(task_state: dict[str, Any]) -> tuple[GraphormerConfig, Targets]:
    if DESCRIPTION_KEY not in task_state:
        raise InputError("the checkpoint was not written by this package's graph_prediction task")
    description = task_state[DESCRIPTION_KEY]
    if description["format_version"] > FORMAT_VERSION:
        raise InputError("the checkpoint is from a newer Graphormer; upgrade to read it")
    return GraphormerConfig(**description["config"]), Targets(**description["targets"])


def load_checkpoint(path: str | Path) -> Graphormer:
    """The model in a checkpoint, on the CPU and in evaluation mode. No code in the file is run."""
    with reading(path) as state:
        model = Graphormer(*read_description(state["task_state"]))
        model.load_state_dict(state["model"])
    return model.eval()


@contextmanager
def reading(path: str | Path) -> Iterator[dict[str, Any]]:
    """A checkpoint's contents. Whatever is wrong with them becomes an error that names the file."""
    try:
        yield torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot load {path}: {getattr(error, 'strerror', error)}") from None
    except (pickle.UnpicklingError, LookupError, OSError, RuntimeError, TypeError) as error:
        raise InputError(f"cannot load {path}: it is damaged, or not a checkpoint") from error
