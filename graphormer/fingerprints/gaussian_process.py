"""Gaussian process regression on fingerprints and descriptors, for a few thousand molecules.

A target's covariance is a weighted sum of three kernels and of noise. Unlike a forest, which only
averages the labels that it has seen, it can follow a trend beyond them.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from graphormer.errors import InputError
from graphormer.fingerprints import BITS
from graphormer.progress import progress_bar

Floats = NDArray[np.float64]

_KERNELS = 3
_PAIRS_AT_ONCE = 2**21
_FARTHEST = 6  # from the median, once scaled
_MOST_FOR_VARIANCES = 1000  # molecules
_ROUNDS = 3  # more come nearer the maximum, but predict unseen scaffolds no better
_LEAST_VARIANCE = 1e-6  # of standardised labels; it keeps the covariance invertible


@dataclass(frozen=True)
class GaussianProcess:
    name: ClassVar[str] = "Gaussian process"

    bits: NDArray[np.uint8]  # [molecules, bytes] the training molecules' fingerprints, packed
    descriptors: NDArray[np.float32]  # [molecules, descriptors] and theirs, as computed
    centres: Floats  # [descriptors]
    spreads: Floats  # [descriptors]
    weights: Floats  # [kernels, molecules, tasks]
    means: Floats  # [tasks]

    def __post_init__(self) -> None:
        molecules, descriptors = self.descriptors.shape
        numbers = (self.centres, self.spreads, self.weights, self.means)
        if not (
            self.bits.dtype == np.uint8
            and self.descriptors.dtype == np.float32
            and all(x.dtype == np.float64 and np.isfinite(x).all() for x in numbers)
            and self.bits.shape == (molecules, -(-BITS // 8))
            and self.centres.shape == self.spreads.shape == (descriptors,)
            and self.weights.shape == (_KERNELS, molecules, *self.means.shape)
            and self.means.ndim == 1
            and (self.spreads > 0).all()
        ):
            raise InputError("its Gaussian process is damaged")

    @classmethod
    def fit(cls, bits: NDArray[np.bool_], descriptors: NDArray, labels: NDArray) -> Self:
        """Each column of ``labels`` has its own variances, and uses the rows that are not NaN."""
        (molecules, tasks), labels = labels.shape, labels.astype(np.float64)
        known = np.where(np.isnan(descriptors).all(0), 0, descriptors.astype(np.float64))
        low, centres, high = np.nanquantile(known, [0.1, 0.5, 0.9], axis=0)
        process = cls(
            bits=np.packbits(bits, axis=1),
            descriptors=np.array(descriptors, np.float32),
            centres=centres,
            spreads=np.where(high > low, (high - low) / 2, 1),
            weights=np.zeros((_KERNELS, molecules, tasks)),
            means=np.nanmean(labels, 0),
        )
        kernels = process.kernels(bits, descriptors)
        with progress_bar("fitting Gaussian processes", tasks, "targets") as bar:
            for task, centred in enumerate((labels - process.means).T):
                rows = np.flatnonzero(~np.isnan(centred))
                process.weights[:, rows, task] = _weights(kernels, rows, centred)
                bar.update()
        return process

    def predict(self, bits: NDArray[np.bool_], descriptors: NDArray | None) -> Floats:
        """The posterior mean, as ``[molecules, tasks]``."""
        assert descriptors is not None
        count = 1 + len(bits) * len(self.bits) // _PAIRS_AT_ONCE
        blocks = zip(np.array_split(bits, count), np.array_split(descriptors, count), strict=True)
        sums = [(self.kernels(*block) @ self.weights).sum(0) for block in blocks]
        return self.means + np.concatenate(sums)

    def kernels(self, bits: NDArray[np.bool_], descriptors: NDArray) -> Floats:
        """``[3, molecules, training molecules]``: Tanimoto's, the linear and the Gaussian one."""
        own = np.unpackbits(self.bits, axis=1, count=BITS)
        shared = bits.astype(np.float32) @ own.T.astype(np.float32)
        x, y = self._scaled(descriptors), self._scaled(self.descriptors)
        products = x @ y.T
        return np.stack(
            [
                shared / (bits.sum(1, float)[:, None] + own.sum(1, float) - shared),
                products,
                np.exp(products - ((x**2).sum(1)[:, None] + (y**2).sum(1)) / 2),
            ]
        )

    def _scaled(self, descriptors: NDArray) -> Floats:
        """A missing one is the median. A typical row has a length of about 1."""
        scaled = np.nan_to_num((descriptors - self.centres) / self.spreads)
        return scaled.clip(-_FARTHEST, _FARTHEST) / np.sqrt(len(self.centres))


def likeliest_variances(kernels: Floats, labels: Floats, rounds: int = _ROUNDS) -> Floats:
    """The weight of each kernel, and last of the noise, for standardised labels.

    The marginal likelihood is level where ``aᵀKa = tr(C⁻¹K)`` for each kernel ``K``, with ``C`` the
    covariance and ``a = C⁻¹·labels``. Each round multiplies a weight by the ratio of the two sides.
    """
    parts = np.concatenate([kernels, [np.eye(len(labels))]])
    variances = np.full(len(parts), 1 / len(parts))
    for _ in range(rounds):
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        a = inverse @ labels
        ratios = parts @ a @ a / np.tensordot(parts, inverse, 2).clip(np.finfo(float).tiny)
        variances = (variances * ratios).clip(_LEAST_VARIANCE)
    return variances


def _weights(kernels: Floats, rows: NDArray[np.int64], centred: Floats) -> Floats:
    """``[kernels, rows]`` for one task."""
    some = np.random.default_rng(0).permutation(rows)[:_MOST_FOR_VARIANCES]
    standardised = centred[some] / (centred[rows].std() or 1)
    *variances, noise = likeliest_variances(kernels[:, some[:, None], some], standardised)
    covariance = np.tensordot(variances, kernels, 1)[rows[:, None], rows]
    covariance[np.diag_indices(len(rows))] += noise
    return np.outer(variances, np.linalg.solve(covariance, centred[rows]))
