"""What a run started from. Checkpoints record it, so that runs and splits are not confused."""

import hashlib
import logging
from pathlib import Path

import numpy as np

from graphormer import microsoft
from graphormer.checkpoint import description_of, reading
from graphormer.data.prepare import file_digest
from graphormer.data.store import Store
from graphormer.errors import InputError, listing
from graphormer.nn.config import differences
from graphormer.nn.model import Network

from .config import OLD_OPTIMIZER, GraphPredictionConfig
from .starting_point import last_checkpoint, pretrained_path, restored_checkpoint

logger = logging.getLogger(__name__)

ORIGIN_KEY = "origin"


def origin_of(cfg: GraphPredictionConfig, store: Store) -> dict[str, str]:
    """Files are known by digests of their contents, so they can be moved."""
    pretrained = pretrained_path(cfg)
    return {
        "criterion": cfg.criterion_name,
        "training data": _data_digest(store, cfg.train_subset),
        "pretrained checkpoint": file_digest(pretrained) if pretrained else "",
    }


def check_resumable(cfg: GraphPredictionConfig, model: Network, origin: dict[str, str]) -> None:
    """fairseq would go on from any checkpoint that it finds, and then overwrite it."""
    if not (path := restored_checkpoint(cfg)):
        return
    with reading(path) as state:
        config, targets = description_of(state)
        is_microsofts = microsoft.has_their_names(state["model"])
        saved_origin = origin if is_microsofts else state["task_state"][ORIGIN_KEY]
        optimizer = state["cfg"]["optimizer"]
    if is_microsofts and not (cfg.reset_optimizer or path == Path(cfg.finetune_from_model or "")):
        raise InputError(
            f"{path} is from Microsoft's code, whose optimiser cannot be resumed. To go on from "
            "its weights, give it to --pretrained-model-name, with "
            "--load-pretrained-model-output-layer and another --save-dir"
        )
    if path != last_checkpoint(cfg) and not is_microsofts:
        return
    found = [*differences(config, model.config).values()]
    found += [
        f"its {name} was not the same" for name in origin if saved_origin[name] != origin[name]
    ]
    if targets.outputs != model.targets.outputs:
        found.append(f"it has {targets.outputs} outputs, not {model.targets.outputs}")
    if found:
        raise InputError(
            f"{path} is from a different run:{listing(found)}\n"
            "Choose another --save-dir. To start from that checkpoint, use --pretrained-model-name"
        )
    name = optimizer["_name"] if isinstance(optimizer, dict) else optimizer._name
    comparable = name if isinstance(optimizer, dict) else OLD_OPTIMIZER
    if comparable != cfg.optimizer_name and not (cfg.reset_optimizer or is_microsofts):
        raise InputError(
            f"{path} was trained with --optimizer {name}. Give that to go on, or "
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
