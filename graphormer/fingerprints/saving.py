"""A blend as tensors and plain types, which load without running code."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from graphormer.errors import InputError
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.forest import Forest, Forests
from graphormer.fingerprints.gaussian_process import GaussianProcess
from graphormer.targets import Targets


def state_of(blend: Blend) -> dict[str, Any]:
    if isinstance(blend.partner, GaussianProcess):
        return {"alpha": blend.alpha, "process": _tensors(blend.partner)}
    return {"alpha": blend.alpha, "forests": [*map(_tensors, blend.partner.each)]}


def blend_from(state: Mapping[str, Any], targets: Targets, descriptors: int) -> Blend:
    """``descriptors`` is the number that a Gaussian process would be given."""
    tasks = len(targets.names)
    if state.get("process"):
        process = GaussianProcess(**_arrays(state["process"]))
        found = (len(process.means), len(process.centres))
        if targets.kind != "regression" or not descriptors or found != (tasks, descriptors):
            raise InputError("its Gaussian process does not match its network")
        return Blend(process, state["alpha"])
    forests = tuple(Forest(**_arrays(saved)) for saved in state["forests"])
    if [forest.values.shape[1] for forest in forests] != [targets.classes] * tasks:
        raise InputError("its forests do not match its targets")
    return Blend(Forests(forests), state["alpha"])


def _tensors(model: Forest | GaussianProcess) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in vars(model).items()}


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray]:
    return {name: tensor.numpy().copy() for name, tensor in tensors.items()}
