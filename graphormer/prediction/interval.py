"""An ensemble's 90% interval, by split conformal prediction."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

PERCENT = 90
_LEAST_FLOOR = 1e-12


@dataclass(frozen=True)
class Interval:
    """``prediction ± factor·(spread + floor)``, with a factor and a floor for each task.

    The floor is the median spread. Without it, a few networks that agree by chance would claim to
    be certain. A task with too few labels to calibrate on has no factor.
    """

    factors: tuple[float | None, ...]
    floors: tuple[float, ...]

    @classmethod
    def calibrated(cls, predictions: NDArray, spreads: NDArray, labels: NDArray) -> Self:
        """From ``[rows, tasks]`` arrays of molecules that the networks were not trained on."""
        floors = np.median(spreads, 0).clip(_LEAST_FLOOR)
        scores = np.abs(predictions - labels) / (spreads + floors)
        return cls(tuple(map(_conformal_quantile, scores.T)), tuple(floors.tolist()))

    def half_widths(self, spreads: NDArray) -> NDArray[np.float64]:
        return np.array(self.factors, float) * (spreads + self.floors)


def _conformal_quantile(scores: NDArray) -> float | None:
    """A further score is as likely to take any of the ``n + 1`` places among ``n`` others."""
    known = np.sort(scores[~np.isnan(scores)])
    rank = math.ceil((len(known) + 1) * PERCENT / 100)
    return float(known[rank - 1]) if rank <= len(known) else None
