"""A model as a folder of safetensors and JSON, which holds no code and needs no fairseq."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from graphormer.atomic import make_once, write_json, writing_whole
from graphormer.checkpoint import build_network, check_version, describe, read_own_description
from graphormer.checksums import CHECKSUM_KEY, matches_checksum, with_checksum
from graphormer.data.prepare import file_digest
from graphormer.errors import InputError
from graphormer.fingerprints.saving import blend_from, state_of
from graphormer.prediction.interval import Interval
from graphormer.prediction.predictor import Predictor
from graphormer.torch_files import DAMAGE

DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


def write_export(model: Predictor, folder: Path) -> None:
    if folder.exists():
        raise InputError(f"{folder} exists. Name a new folder, or delete that one")
    blend = state_of(model.blend) if model.blend else {}
    parts = {
        **{f"networks.{at}": network.state_dict() for at, network in enumerate(model.networks)},
        **{f"forests.{task}": forest for task, forest in enumerate(blend.get("forests", []))},
        "process": blend.get("process", {}),
    }
    tensors = {
        f"{part}.{name}": tensor.cpu().contiguous().clone()
        for part, state in parts.items()
        for name, tensor in state.items()
    }
    description = describe(model.networks[0].config, model.targets) | {
        "networks": len(model.networks),
        "blend_share": blend.get("alpha"),
        "interval": model.interval and asdict(model.interval),
    }

    def fill(partial: Path) -> None:
        with writing_whole(partial / WEIGHTS_FILE) as file:
            file.write(save(tensors))
        digest = file_digest(partial / WEIGHTS_FILE)
        write_json(partial / DESCRIPTION_FILE, with_checksum(description | {"sha256": digest}))

    make_once(folder, fill)


def read_export(folder: Path) -> Predictor:
    try:
        return _read(json.loads((folder / DESCRIPTION_FILE).read_bytes()), folder / WEIGHTS_FILE)
    except (InputError, OSError) as error:
        raise InputError(f"cannot load {folder}: {error}") from None
    except (SafetensorError, *DAMAGE) as error:
        raise InputError(f"{folder / DESCRIPTION_FILE} is damaged, or not an export's") from error


def _read(description: dict, weights: Path) -> Predictor:
    check_version(description)
    if not matches_checksum(description):
        raise InputError(
            f"{DESCRIPTION_FILE} is damaged: its checksum is wrong. "
            f"If you edited it on purpose, delete its {CHECKSUM_KEY}"
        )
    config, targets = read_own_description(description)
    if description["sha256"] != file_digest(weights):
        raise InputError(f"{weights.name} is damaged or incomplete: its checksum is wrong")
    tensors = load_file(weights)
    networks = tuple(
        build_network(config, targets, _under(tensors, f"networks.{number}."))
        for number in range(max(description["networks"], 1))
    )
    blend = interval = None
    if (alpha := description["blend_share"]) is not None:
        forests = [_under(tensors, f"forests.{task}.") for task in range(len(targets.names))]
        state = {"alpha": alpha, "forests": forests, "process": _under(tensors, "process.")}
        blend = blend_from(state, targets, config.descriptors)
    if saved := description["interval"]:
        interval = Interval(tuple(saved["factors"]), tuple(saved["floors"]))
        if np.array([interval.factors, interval.floors], float).shape != (2, len(targets.names)):
            raise InputError("its interval does not match its targets")
    return Predictor(networks, blend, interval)


def _under(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
