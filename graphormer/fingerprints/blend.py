"""``(1 - α)·network + α·partner``, of values or of probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphormer.errors import InputError
from graphormer.fingerprints.forest import Forests
from graphormer.fingerprints.gaussian_process import GaussianProcess

NEEDS_MOLECULES = "this model reads fingerprints, so it needs SMILES, not graphs"

Partner = Forests | GaussianProcess

# Ties are common on a small split, and the first of the best is taken: the most even blend.
_ALPHAS = sorted((step / 20 for step in range(21)), key=lambda alpha: abs(alpha - 0.5))


@dataclass(frozen=True)
class Blend:
    partner: Partner
    alpha: float  # the partner's share

    def __post_init__(self) -> None:
        check_alpha(self.alpha)

    def __str__(self) -> str:
        return f"a {self.partner.name}, with a share of {self.alpha:g}"

    def mix(self, network: NDArray, partner: NDArray) -> NDArray[np.float64]:
        return (1 - self.alpha) * network + self.alpha * partner

    def tuned(self, network: NDArray, partner: NDArray, merit: Callable[[NDArray], float]) -> Self:
        """With the ``α``, in steps of 0.05, whose predictions have the highest ``merit``."""
        blends = (replace(self, alpha=alpha) for alpha in _ALPHAS)
        return max(blends, key=lambda blend: merit(blend.mix(network, partner)))


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1:
        raise InputError(f"the blend's share must be between 0 and 1, not {alpha}")
