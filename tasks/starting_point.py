"""The checkpoints whose weights a run starts from."""

from dataclasses import replace
from pathlib import Path

from graphormer import microsoft
from graphormer.checkpoint import description_of, reading
from graphormer.errors import InputError
from graphormer.nn.model import Network
from graphormer.prediction.loading import load, weights_file
from graphormer.run_folder import LAST_CHECKPOINT
from graphormer.targets import Targets

from .config import GraphPredictionConfig


def pretrained_path(cfg: GraphPredictionConfig) -> Path | None:
    name = cfg.pretrained_model_name
    if name in ("", "none"):
        return None
    if not (path := Path(name).expanduser()).exists():
        if name in microsoft.DOWNLOAD_NAMES:
            raise InputError(
                f"{name} is a name under which Microsoft's code downloaded weights. Nothing is "
                "downloaded here, and those addresses are reported dead. Give "
                "--pretrained-model-name the path of a checkpoint file, Microsoft's or your own"
            )
        if "graphormer3d" in name:
            raise InputError(microsoft.NO_3D)
    return weights_file(path)


def load_pretrained(cfg: GraphPredictionConfig) -> Network | None:
    if path := pretrained_path(cfg):
        return load(path).networks[0]
    if cfg.load_pretrained_model_output_layer:
        raise InputError("--load-pretrained-model-output-layer needs --pretrained-model-name")
    return None


def last_checkpoint(cfg: GraphPredictionConfig) -> Path:
    return Path(cfg.save_dir, LAST_CHECKPOINT.replace(".pt", f"{cfg.checkpoint_suffix}.pt"))


def restored_checkpoint(cfg: GraphPredictionConfig) -> Path | None:
    """The one that fairseq will load over the new model."""
    if cfg.restore_file != LAST_CHECKPOINT:
        names = [cfg.restore_file.replace(".pt", f"{cfg.checkpoint_suffix}.pt")]
    else:
        names = [str(last_checkpoint(cfg)), cfg.continue_once or "", cfg.finetune_from_model or ""]
    return next((Path(name) for name in names if Path(name).is_file()), None)


def with_loaded_scale(
    targets: Targets, cfg: GraphPredictionConfig, pretrained: Network | None
) -> Targets:
    """An output layer that is loaded keeps the mean and deviation that it was trained with."""
    if path := restored_checkpoint(cfg):
        with reading(path) as state:
            _, saved = description_of(state)
    elif pretrained and cfg.load_pretrained_model_output_layer:
        saved = pretrained.targets
        if saved.outputs != targets.outputs:
            raise InputError(
                f"the pretrained model has {saved.outputs} outputs, but this run has "
                f"{targets.outputs}. Leave out --load-pretrained-model-output-layer"
            )
    else:
        return targets
    fits = (saved.kind, saved.outputs) == (targets.kind, targets.outputs)
    return replace(targets, mean=saved.mean, std=saved.std) if fits else targets
