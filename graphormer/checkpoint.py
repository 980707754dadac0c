"""fairseq's checkpoints, Microsoft's included, without fairseq.

Beside the weights under ``"model"``, a checkpoint has a description of the model, in plain types,
under ``"task_state"``. Those two are all that is needed to rebuild it.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from graphormer import microsoft
from graphormer.atomic import writing_whole
from graphormer.data.flags import DataFlags
from graphormer.errors import InputError
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.saving import blend_from, state_of
from graphormer.nn.config import BaselineConfig, GraphormerConfig, NetworkConfig
from graphormer.nn.model import Baseline, Graphormer, Network
from graphormer.targets import Targets
from graphormer.torch_files import DAMAGE, load_data_only

FORMAT_VERSION = 1
DESCRIPTION_KEY = "graphormer"
BLEND_KEY = "blend"

_TABLE_SIZES = ("_rows", "_numbers", "_dim", "descriptors")
_HARMLESS_WEIGHTS = 2**24  # a table that is switched off has a size, but is not stored

# fairseq saves the flags of its older optimisers and schedules as a Namespace, and then cannot
# itself resume or validate unless that class is allowed. It holds data only.
torch.serialization.add_safe_globals([argparse.Namespace])


def describe(config: NetworkConfig, targets: Targets) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "config": asdict(config),
        "targets": asdict(targets),
    }


def read_description(task_state: dict[str, Any], arguments: Any) -> tuple[NetworkConfig, Targets]:
    """Microsoft's checkpoints have no description, but the model's ``arguments`` say as much."""
    if DESCRIPTION_KEY not in task_state:
        return microsoft.read_arguments(arguments)
    return read_own_description(task_state[DESCRIPTION_KEY])


def check_version(description: dict[str, Any]) -> None:
    if description["format_version"] > FORMAT_VERSION:
        raise InputError("it is from a newer Graphormer; upgrade to read it")


def read_own_description(description: dict[str, Any]) -> tuple[NetworkConfig, Targets]:
    check_version(description)
    kind = BaselineConfig if "convolution" in description["config"] else GraphormerConfig
    targets = {name: _with_tuples(value) for name, value in description["targets"].items()}
    return kind(**description["config"]), Targets(**targets)


def _with_tuples(value: Any) -> Any:
    """JSON has only lists."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def description_of(state: dict[str, Any]) -> tuple[NetworkConfig, Targets]:
    arguments = (state.get("cfg") or {}).get("model", state.get("args"))
    if str(getattr(arguments, "arch", "")).startswith("graphormer3d"):
        raise InputError(microsoft.NO_3D)
    return read_description(state.get("task_state") or {}, arguments)


def load_checkpoint(path: str | Path) -> Network:
    """The model in a checkpoint, on the CPU and in evaluation mode. No code in the file is run."""
    with reading(path) as state:
        return build_from(state)


def build_from(state: dict[str, Any]) -> Network:
    config, targets = description_of(state)
    model = build_network(config, targets, state["model"])
    if saved := (state.get("task_state") or {}).get(BLEND_KEY):
        model.blend = blend_from(saved, targets, descriptors=0)  # so only forests
    return model


def build_network(config: NetworkConfig, targets: Targets, weights: dict[str, Tensor]) -> Network:
    _check_size(config, targets, weights)
    network: Any = Baseline if isinstance(config, BaselineConfig) else Graphormer
    model = network(config, targets)
    if microsoft.has_their_names(weights):
        weights = microsoft.translate_weights(weights, like=model.state_dict())
    model.load_state_dict(weights)
    return model.eval()


def _check_size(config: NetworkConfig, targets: Targets, weights: dict[str, Tensor]) -> None:
    """Before it is built: a small file could describe a network that takes all the memory."""
    width = config.encoder_embed_dim
    layers = config.encoder_layers * max(width, vars(config).get("encoder_ffn_embed_dim", 0))
    tables = [size for name, size in vars(config).items() if name.endswith(_TABLE_SIZES)]
    largest = width * max(layers, targets.outputs, *tables)
    if isinstance(config, GraphormerConfig):
        largest = max(largest, config.hop_matrices * config.encoder_attention_heads**2)
    storages = (tensor.untyped_storage() for tensor in weights.values())
    stored = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
    if largest > max(stored, _HARMLESS_WEIGHTS) or config.encoder_layers > len(weights):
        raise InputError("it describes a larger network than it holds")


def save_with_blend(source: Path, blend: Blend, data: DataFlags, path: Path) -> None:
    """A copy of a checkpoint with the ``blend``, and the ``data`` that it was made from."""
    with reading(source) as state:
        state["task_state"] = (state.get("task_state") or {}) | {BLEND_KEY: state_of(blend)}
        state["cfg"]["task"] |= asdict(data)
        state.pop("last_optimizer_state", None)
    with writing_whole(path) as file:
        torch.save(state, file)


@contextmanager
def reading(path: str | Path) -> Iterator[dict[str, Any]]:
    """A checkpoint's contents. Whatever is wrong with them becomes an error that names the file."""
    try:
        yield load_data_only(path)
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot load {path}: {getattr(error, 'strerror', error)}") from None
    except DAMAGE as error:
        raise InputError(f"cannot load {path}: it is damaged, or not a checkpoint") from error
