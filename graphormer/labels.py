"""Deriving a model's targets from a store's labels, and checking labels against a model."""

import logging
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from graphormer.data.store import Store
from graphormer.data.tables.cells import class_key
from graphormer.data.tables.labelled import Table
from graphormer.errors import InputError, names_of, quote
from graphormer.targets import TargetKind, Targets

logger = logging.getLogger(__name__)

MAX_CLASSES = 10_000


def split_rows(store: Store, split: str) -> NDArray[np.int64]:
    """The rows of a split that can be trained on or scored. ``"all"`` is every row."""
    splits = {**store.splits, "all": np.arange(len(store.graphs))}
    if split not in splits:
        raise InputError(
            f"there is no {quote(split)} split; the splits are {', '.join(splits)}. Choose among "
            "them with --train-subset and --valid-subset, or train with --disable-validation"
        )
    if not len(rows := splits[split]):
        raise InputError(
            f"the {split} split is empty. A scaffold split needs many scaffolds, and a random one "
            "(--split-method random) ten rows; --split-column takes a split of your own"
        )
    if np.isnan(store.labels[rows]).all():
        raise InputError(f"the {split} split has no labels")
    return rows


def infer_targets(
    store: Store, train_rows: NDArray[np.int64], kind: TargetKind, num_classes: int | None
) -> Targets:
    """The targets of a model that is trained on ``train_rows``, which alone decide their scale."""
    names, labels = store.target_names, store.labels[train_rows]
    check_every_task_is_labelled(store, train_rows)
    if kind == "multiclass":
        largest = int(np.nanmax(store.labels, initial=1))
        classes = num_classes or min(largest + 1, MAX_CLASSES)
        return Targets(names, kind, classes, class_names=store.class_names)
    if num_classes not in (None, len(names)):
        raise InputError(
            f"--num-classes is {num_classes}, but the data has {len(names)} targets. "
            "Leave it out, unless the criterion is multiclass_cross_entropy"
        )
    if kind == "binary":
        ones, zeros = ((labels == label).sum(0) + 1 for label in (1, 0))  # + 1 keeps it finite
        log_odds = tuple(np.log(ones / zeros).astype(np.float32).tolist())
        return Targets(names, kind, mean=log_odds, class_names=store.class_names)

    mean = np.nanmean(labels, 0, np.float64).astype(np.float32)
    std = np.nanstd(labels, 0, np.float64).astype(np.float32)
    std[std == 0] = 1
    return Targets(names, kind, mean=tuple(mean.tolist()), std=tuple(std.tolist()))


def check_every_task_is_labelled(store: Store, train_rows: NDArray[np.int64]) -> None:
    unlabelled = np.isnan(store.labels[train_rows]).all(0)
    if unlabelled.any():
        name = store.target_names[unlabelled.argmax()]
        raise InputError(f"{quote(name)} has no label in the training split")


def check_labels(store: Store, targets: Targets) -> None:
    """Refuse labels that a model with these targets cannot be trained or scored on."""
    if store.target_names != targets.names:
        both = f"the model predicts {list(targets.names)}; the data has {list(store.target_names)}"
        # A renamed column is the user's choice. A moved one would be scored against the wrong task.
        if len(store.target_names) != len(targets.names) or any(
            name != expected and name in targets.names
            for name, expected in zip(store.target_names, targets.names, strict=True)
        ):
            raise InputError(f"{both}. Give the same targets, in the same order")
        logger.warning(both)
    check_classes(store, targets)


def check_classes(data: Store | Table, targets: Targets) -> None:
    """Each label must be one of the model's classes, if it has any, and otherwise a number."""
    for name, found, known in zip_longest(data.target_names, data.class_names, targets.class_names):
        if found and targets.kind == "regression":
            raise InputError(f"regression needs numbers, but {quote(name)} has {names_of(found)}")
        if found and known and [*map(class_key, found)] != [*map(class_key, known)]:
            raise InputError(
                f"{quote(name)} has the classes {names_of(found)}, not the model's "
                f"{names_of(known)}. `graphormer evaluate` can score a file that lacks some"
            )
    if targets.kind == "regression":
        return
    labels, classes = data.labels, max(targets.classes, 2)
    wrong = np.argwhere((labels < 0) | (labels >= classes) | (labels > np.floor(labels)))
    if len(wrong):
        row, task = wrong[0]
        more = f" (like {len(wrong) - 1:,} more)" if len(wrong) > 1 else ""
        raise InputError(
            f"row {data.row_numbers[row]}: {labels[row, task]:g} in "
            f"{quote(data.target_names[task])}{more} is not a class. A {targets.kind} model takes "
            f"whole numbers from 0 to {classes - 1}; other labels need regression"
        )


def check_split(labels: NDArray, split: str, targets: Targets, best_metric: str | None) -> None:
    """Warn of gaps in a split's labels. ``best_metric`` is given if it picks checkpoints."""
    if unlabelled := np.isnan(labels).all(1).sum():
        logger.warning("%d of the %s split's %d rows have no label", unlabelled, split, len(labels))
    if targets.kind == "binary" and not ((labels == 0).any(0) & (labels == 1).any(0)).any():
        fault = f"the {split} split has only one class, so it has no auc or ap"
        if best_metric in ("auc", "ap"):
            raise InputError(f"{fault}. Use another split, or --best-checkpoint-metric loss")
        logger.warning(fault)
