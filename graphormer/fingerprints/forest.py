"""A random forest as four arrays. scikit-learn grows it, but could save it only as a pickle."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import offsets_of
from graphormer.errors import InputError
from graphormer.fingerprints import BITS
from graphormer.progress import progress_bar
from graphormer.targets import Targets

_LEAF = -1
_WALKS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Forest:
    """One task's trees, end to end. Each lies depth first: a clear bit leads to the next node."""

    roots: NDArray[np.int64]  # [trees]
    bits: NDArray[np.int16]  # [nodes] the bit that a node asks for, or -1 for a leaf
    jumps: NDArray[np.int32]  # [nodes] how many nodes further a set bit leads
    values: NDArray[np.float32]  # [nodes, 1 or classes] a leaf's value, or its probabilities

    def __post_init__(self) -> None:
        """Every walk must move forward, and stay within the arrays."""
        nodes = len(self.bits)
        room = nodes - np.arange(nodes)
        if not (
            all(x.ndim == 1 and x.dtype.kind == "i" for x in (self.roots, self.bits, self.jumps))
            and self.values.ndim == 2
            and len(self.jumps) == len(self.values) == nodes
            and len(self.roots)
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.bits >= _LEAF) & (self.bits < BITS)).all()
            and ((self.bits == _LEAF) | (self.jumps > 0) & (self.jumps < room)).all()
        ):
            raise InputError("its forest is damaged")

    def predict(self, fingerprints: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The mean over the trees, as ``[molecules, 1 or classes]``."""
        chunks = 1 + len(fingerprints) * len(self.roots) // _WALKS_AT_ONCE
        return np.concatenate([self._walk(chunk) for chunk in np.array_split(fingerprints, chunks)])

    def _walk(self, fingerprints: NDArray[np.bool_]) -> NDArray[np.float64]:
        count, trees = len(fingerprints), len(self.roots)
        nodes = self.roots.repeat(count)
        walking = np.arange(len(nodes))
        while len(walking := walking[self.bits[nodes[walking]] != _LEAF]):
            at = nodes[walking]
            is_set = fingerprints[walking % count, self.bits[at]]
            nodes[walking] += np.where(is_set, self.jumps[at], 1)
        return self.values[nodes.reshape(trees, count)].mean(0, np.float64)

    @classmethod
    def from_sklearn(cls, grown: Any, targets: Targets) -> Self:
        trees = [estimator.tree_ for estimator in grown.estimators_]
        values = np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32)
        if targets.kind != "regression":  # scikit-learn has columns only for the classes it saw
            values = values @ np.eye(max(targets.classes, 2), dtype=np.float32)[grown.classes_]
        jumps = [tree.children_right - np.arange(tree.node_count) for tree in trees]
        return cls(
            roots=offsets_of([tree.node_count for tree in trees])[:-1],
            bits=np.concatenate([tree.feature for tree in trees]).clip(_LEAF).astype(np.int16),
            jumps=np.concatenate(jumps).clip(0).astype(np.int32),
            values=np.ascontiguousarray(values[:, -targets.classes :]),
        )


@dataclass(frozen=True)
class Forests:
    name: ClassVar[str] = "random forest"

    each: tuple[Forest, ...]  # one for each task

    def predict(self, bits: NDArray[np.bool_], descriptors: NDArray | None) -> NDArray[np.float64]:
        """``[molecules, tasks]``, or ``[molecules, tasks, classes]``, from the bits alone."""
        predictions = np.stack([forest.predict(bits) for forest in self.each], axis=1)
        return predictions[..., 0] if predictions.shape[-1] == 1 else predictions


@dataclass(frozen=True)
class ForestSettings:
    trees: int = 1000
    positive_weight: float = 1.0  # of class 1 in a binary task, where class 0 weighs 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.trees < 1 or not 0 < self.positive_weight < np.inf:
            raise InputError("--trees and --positive-weight must be more than 0")

    def grow_each(
        self, fingerprints: NDArray[np.bool_], labels: NDArray, targets: Targets
    ) -> Forests:
        """A forest for each column of ``labels``."""
        forests = []
        with progress_bar("growing forests", labels.shape[1], "targets") as bar:
            for column in labels.T:
                unit = _unit(column) if targets.kind == "regression" else 1.0
                grown = self.grow(fingerprints, column / unit, targets)
                forest = Forest.from_sklearn(grown, targets)
                forests.append(replace(forest, values=forest.values * unit))
                bar.update()
        return Forests(tuple(forests))

    def grow(self, fingerprints: NDArray[np.bool_], labels: NDArray, targets: Targets) -> Any:
        """scikit-learn's forest for one task, from the rows that have its label."""
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor  # slow

        labelled = ~np.isnan(labels)
        # A tree reads one bit of many rows at a time.
        x, y = fingerprints[labelled].astype(np.float32, order="F"), labels[labelled]
        shared = {"min_samples_leaf": 2, "random_state": self.seed % 2**32, "n_jobs": -1}
        if targets.kind == "regression":
            return RandomForestRegressor(self.trees, max_features=1 / 3, **shared).fit(x, y)
        weights = {0: 1, 1: self.positive_weight}
        weighted = targets.kind == "binary" and self.positive_weight != 1 and y.min() < y.max()
        return RandomForestClassifier(
            self.trees, criterion="entropy", class_weight=weights if weighted else None, **shared
        ).fit(x, y.astype(np.int64))


def _unit(labels: NDArray) -> float:
    """A power of two near the labels' range, which divides them without rounding.

    scikit-learn never splits a node whose variance is under 2e-16, as picomolar values' is.
    """
    _, exponent = np.frexp(np.nanmax(labels) - np.nanmin(labels))
    return 2.0 ** (int(exponent) - 1)
