"""Going on from ``checkpoint_last.pt`` as if the run had never stopped."""

import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from graphormer.checkpoint import reading
from graphormer.errors import InputError

from .config import OLD_OPTIMIZER, GraphPredictionConfig

logger = logging.getLogger(__name__)

EARLY_STOPPING_KEY = "early_stopping"


def early_stopping() -> dict[str, Any]:
    """The ``best`` score and the ``num_runs`` since, which fairseq keeps but does not save."""
    main = sys.modules["__main__"]  # under `python -m`, which makes a second copy of the module
    module = main if hasattr(main, "should_stop_early") else import_module("fairseq_cli.train")
    return vars(module.should_stop_early)


def resume(cfg: GraphPredictionConfig, path: Path) -> None:
    """Exits if the run is over, since fairseq would make another update before it noticed."""
    with reading(path) as state:
        optimizer = state["cfg"]["optimizer"]
        name = optimizer["_name"] if isinstance(optimizer, dict) else optimizer._name
        updates = int(state["optimizer_history"][-1]["num_updates"])
        metric = state["cfg"]["checkpoint"]["best_checkpoint_metric"]
        saved = state["task_state"].get(EARLY_STOPPING_KEY)
        if saved and metric == cfg.best_checkpoint_metric:
            early_stopping().update(best=float(saved["best"]), num_runs=int(saved["num_runs"]))
    if (name if isinstance(optimizer, dict) else OLD_OPTIMIZER) != cfg.optimizer_name:
        raise InputError(
            f"{path} was trained with --optimizer {name}. Give that to go on, or "
            "--reset-optimizer to keep only its weights, or choose another --save-dir"
        )
    if 0 < cfg.max_update <= updates:
        reason = f"has already made its {updates} updates"
    elif 0 < cfg.patience <= early_stopping().get("num_runs", 0):
        reason = "has stopped early"
    else:
        return
    logger.warning("%s %s. For a new run, choose another --save-dir", path, reason)
    raise SystemExit(0)
