"""What a run started from. Checkpoints record it, so that runs and splits are not confused."""

import hashlib
import logging
from pathlib import Path

import numpy as np

from graphormer.checkpoint import read_description, reading
from graphormer.data.prepare import file_digest
from graphormer.data.store import Store
from graphormer.errors import InputError, listing
from graphormer.nn.config import differences
from graphormer.nn.model import Graphormer

from .config import OLD_OPTIMIZER, GraphPredictionConfig

logger = logging.getLogger(__name__)

ORIGIN_KEY = "origin"


def origin_of(cfg: GraphPredictionConfig, store: Store) -> dict[str, str]:
    """Files are known by digests of their contents, so they can be moved."""
    pretrained = cfg.pretrained_model_name
    return {
        "criterion": cfg.criterion_name,
        "training data": _data_digest(store, cfg.train_subset),
        "pretrained checkpoint": pretrained and file_digest(Path(pretrained).expanduser()),
    }


def check_resumable(cfg: GraphPredictionConfig, model: Graphormer, origin: dict[str, str]) -> None:
    """fairseq would go on from any checkpoint that it finds, and then overwrite it."""
    last_checkpoint = Path(cfg.save_dir, f"checkpoint_last{cfg.checkpoint_suffix}.pt")
    if not last_checkpoint.exists():
        return
    with reading(last_checkpoint) as state:
        config, targets = read_description(state["task_state"])
        saved_origin = state["task_state"][ORIGIN_KEY]
        optimizer = state["cfg"]["optimizer"]
    found = differences(config, model.config)
    found += [
        f"its {name} was not the same" for name in origin if saved_origin[name] != origin[name]
    ]
    if targets.outputs != model.targets.outputs:
        found.append(f"it has {targets.outputs} outputs, not {model.targets.outputs}")
    if found:
        raise InputError(
            f"{last_checkpoint} is from a different run:{listing(found)}\n"
            "Choose another --save-dir. To start from that checkpoint, use --pretrained-model-name"
        )
    name = optimizer["_name"] if isinstance(optimizer, dict) else optimizer._name
    comparable = name if isinstance(optimizer, dict) else OLD_OPTIMIZER
    if comparable != cfg.optimizer_name and not cfg.reset_optimizer:
        raise InputError(
            f"{last_checkpoint} was trained with --optimizer {name}. Give that to go on, or "
            "--reset-optimizer to keep only its weights, or choose another --save-dir"
        )


def warn_if_split_anew(cfg: GraphPredictionConfig, store: Store, origin: dict[str, str]) -> None:
    """An edited table, or another split flag, moves training molecules into the test split."""
    if "train" in store.splits and _data_digest(store, cfg.train_subset) != origin["training data"]:
        logger.warning(
            "this is not the data, or not the split, that the model was trained with. If molecules "
            "that it was trained on are scored here, the scores are too good"
        )


def _data_digest(store: Store, split: str) -> str:
    rows = store.splits.get(split, np.arange(len(store.graphs)))
    contents = store.labels[rows].tobytes() + store.graphs.node_counts(rows).tobytes()
    return hashlib.sha256(contents).hexdigest()
