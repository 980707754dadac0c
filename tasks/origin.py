"""What a run started from. Checkpoints record it, so that runs and splits are not confused."""

from dataclasses import astuple
from pathlib import Path

from graphormer import microsoft
from graphormer.checkpoint import description_of, reading
from graphormer.data.graphs import CANONICAL, FEATURISATION
from graphormer.data.prepare import file_digest
from graphormer.data.store import Store
from graphormer.errors import InputError, listing
from graphormer.nn.config import differences
from graphormer.nn.model import Network
from graphormer.provenance import ORIGIN_KEY, TRAINING_DATA, data_digest
from graphormer.step.adversarial import Flag

from .config import GraphPredictionConfig
from .resuming import resume
from .starting_point import last_checkpoint, pretrained_path, restored_checkpoint
from .vetting import check_settings


def origin_of(cfg: GraphPredictionConfig, store: Store, flag: Flag | None) -> dict[str, str]:
    """Files are known by digests of their contents, so they can be moved."""
    pretrained = pretrained_path(cfg)
    return {
        "criterion": cfg.criterion_name,
        TRAINING_DATA: data_digest(store, cfg.train_subset),
        "pretrained checkpoint": file_digest(pretrained) if pretrained else "",
        "FLAG": str(astuple(flag)) if flag else "",
    }


def check_restorable(cfg: GraphPredictionConfig, model: Network, origin: dict[str, str]) -> None:
    """fairseq would go on from any checkpoint whose weights fit, and then overwrite it."""
    if not (path := restored_checkpoint(cfg)):
        return
    # Or rank 0 would send it to the others as a pickle, which torch rightly refuses to read.
    cfg._get_root().checkpoint.load_checkpoint_on_all_dp_ranks = True
    with reading(path) as state:
        config, targets = description_of(state)
        is_microsofts = microsoft.has_their_names(state["model"])
        resumes = path == last_checkpoint(cfg) and not is_microsofts
        saved_origin = state["task_state"][ORIGIN_KEY] if resumes else origin
        check_settings(state)
    if is_microsofts and not (cfg.reset_optimizer or path == Path(cfg.finetune_from_model or "")):
        raise InputError(
            f"{path} is from Microsoft's code, whose optimiser cannot be resumed. To go on from "
            "its weights, give it to --pretrained-model-name, with "
            "--load-pretrained-model-output-layer and another --save-dir"
        )
    changed = differences(config, model.config)
    found = [change for name, change in changed.items() if resumes or name != "featurisation"]
    found += [f"its {n} was not the same" for n in origin if saved_origin.get(n, "") != origin[n]]
    if targets.outputs != model.targets.outputs:
        found.append(f"it has {targets.outputs} outputs, not {model.targets.outputs}")
    if resumes and (config.featurisation, model.config.featurisation) == (FEATURISATION, CANONICAL):
        raise InputError(f"{path} has atoms as written. To resume it, add --atom-order written")
    if found:
        raise InputError(
            f"{path} is from a different run:{listing(found)}\n"
            "To start from that checkpoint, use --pretrained-model-name and another --save-dir"
        )
    if resumes and not cfg.reset_optimizer:
        resume(cfg, path)
