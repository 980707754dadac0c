"""``(1 - α)·network + α·forest``, of values or of probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from graphormer.errors import InputError
from graphormer.fingerprints.forest import Forest
from graphormer.targets import Targets

NEEDS_MOLECULES = "this model has a fingerprint forest, which needs SMILES, not graphs"

# Ties are common on a small split, and the first of the best is taken: the most even blend.
_ALPHAS = sorted((step / 20 for step in range(21)), key=lambda alpha: abs(alpha - 0.5))


@dataclass(frozen=True)
class Blend:
    forests: tuple[Forest, ...]  # one for each task
    alpha: float  # the forests' share

    def __post_init__(self) -> None:
        check_alpha(self.alpha)

    def predict_with_forests(self, bits: NDArray[np.bool_]) -> NDArray[np.float64]:
        """``[molecules, tasks]``, or ``[molecules, tasks, classes]``."""
        predictions = np.stack([forest.predict(bits) for forest in self.forests], axis=1)
        return predictions[..., 0] if predictions.shape[-1] == 1 else predictions

    def mix(self, network: NDArray, forest: NDArray) -> NDArray[np.float64]:
        return (1 - self.alpha) * network + self.alpha * forest

    def tuned(self, network: NDArray, forest: NDArray, merit: Callable[[NDArray], float]) -> Self:
        """With the ``α``, in steps of 0.05, whose predictions have the highest ``merit``."""
        blends = (replace(self, alpha=alpha) for alpha in _ALPHAS)
        return max(blends, key=lambda blend: merit(blend.mix(network, forest)))

    def state(self) -> dict[str, Any]:
        """Tensors and plain types, which load without running code."""
        forests = [
            {name: torch.from_numpy(array) for name, array in vars(forest).items()}
            for forest in self.forests
        ]
        return {"alpha": self.alpha, "forests": forests}

    @classmethod
    def from_state(cls, state: dict[str, Any], targets: Targets) -> Self:
        forests = tuple(
            Forest(**{name: tensor.numpy().copy() for name, tensor in saved.items()})
            for saved in state["forests"]
        )
        if [forest.values.shape[1] for forest in forests] != [targets.classes] * len(targets.names):
            raise InputError("its forests do not match its targets")
        return cls(forests, state["alpha"])


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1:
        raise InputError(f"--alpha must be between 0 and 1, not {alpha}")
