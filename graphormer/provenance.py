"""What a checkpoint says of the run that made it, for the commands that go on from there."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphormer import microsoft
from graphormer.checkpoint import reading
from graphormer.data.flags import DataFlags
from graphormer.data.sources import is_unpickled
from graphormer.data.store import Store
from graphormer.errors import InputError, quote

logger = logging.getLogger(__name__)

ORIGIN_KEY = "origin"
TRAINING_DATA = "training data"

# Runs that agree in these, and in their model, are taken to differ only in their seed.
_RECIPE = {
    "task": (
        *("_name", "flag_m", "flag_step_size", "flag_mag"),
        *("dataset_name", "split_column", "split_method", "split_seed", "train_subset"),
    ),
    "criterion": ("_name",),
    "dataset": ("batch_size", "max_tokens"),
    "optimization": ("lr", "max_update", "max_epoch", "update_freq", "clip_norm"),
}


@dataclass(frozen=True)
class Provenance:
    settings: dict[str, Any]  # the task's flags that a later command inherits
    origin: Mapping[str, str] | None  # Microsoft's checkpoints have none
    recipe: dict[str, Any]


def read_provenance(path: Path) -> Provenance:
    with reading(path) as state:
        cfg = state["cfg"]
        return Provenance(
            settings=inheritable(cfg["task"], microsoft.has_their_names(state["model"])),
            origin=(state.get("task_state") or {}).get(ORIGIN_KEY),
            recipe={
                f"{group}.{name}": cfg[group].get(name)
                for group, names in _RECIPE.items()
                for name in names
            },
        )


def inheritable(settings: Mapping[str, Any], from_microsoft: bool) -> dict[str, Any]:
    """All but ``--user-data-dir``, with which a stranger's file would choose code to run, and
    Microsoft's ``--max-nodes``, which is 128 whether or not the user wanted a limit."""
    left_out = ["user_data_dir", *["max_nodes"] * from_microsoft]
    return {name: value for name, value in settings.items() if name not in left_out}


def check_inherited_folder(flags: DataFlags) -> None:
    """For a ``--data-dir`` that the user did not give."""
    if flags.data_dir != DataFlags.data_dir and is_unpickled(flags):
        raise InputError(
            f"the checkpoint's data is in {quote(flags.data_dir)}, which PyTorch Geometric would "
            "unpickle. If you trust that folder, name it with --data-dir"
        )


def data_digest(store: Store, split: str) -> str:
    rows = store.splits.get(split, np.arange(len(store.graphs)))
    contents = store.labels[rows].tobytes() + store.graphs.node_counts(rows).tobytes()
    return hashlib.sha256(contents).hexdigest()


def warn_if_split_anew(store: Store, train_subset: str, origin: Mapping[str, str] | None) -> None:
    """An edited table, or another split flag, moves training molecules into the test split."""
    if (
        origin
        and "train" in store.splits
        and data_digest(store, train_subset) != origin[TRAINING_DATA]
    ):
        logger.warning(
            "this is not the data, or not the split, that the model was trained with. If molecules "
            "that it was trained on are scored here, the scores are too good"
        )
