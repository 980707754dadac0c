"""Dividing rows into train, valid and test: 80/10/10, unless stated."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Splits = dict[str, NDArray[np.int64]]

SPLIT_NAMES = ("train", "valid", "test")


def random_split(count: int, seed: int) -> Splits:
    # RandomState's stream is frozen, so a seed names the same split under every NumPy.
    rows = np.random.RandomState(seed).permutation(count)
    parts = np.split(rows, [count * 8 // 10, count * 9 // 10])
    return {name: np.sort(part) for name, part in zip(SPLIT_NAMES, parts, strict=True)}


def shuffled_split(count: int, seed: int) -> Splits:
    """70/20/10, with the same rows in each part as Microsoft's code gives them for this seed."""
    test, rest = np.split(np.random.RandomState(seed).permutation(count), [count // 10])
    valid, train = np.split(np.random.RandomState(seed).permutation(rest), [count // 5])
    return dict(zip(SPLIT_NAMES, map(np.sort, (train, valid, test)), strict=True))


def scaffold_split(scaffolds: Sequence[Hashable], seed: int = 0) -> Splits:
    """Whole scaffold groups, largest first, each to the first part with room.

    With seed 0 it is OGB's split, in which groups of one size follow the order of the rows,
    backwards. Any other seed shuffles them.
    """
    count = len(scaffolds)
    ranks = np.random.RandomState(seed).permutation(count) if seed else np.arange(count)
    groups = defaultdict(list)
    for row, scaffold in enumerate(scaffolds):
        groups[scaffold].append(row)
    train: list[int] = []
    valid: list[int] = []
    test: list[int] = []
    for group in sorted(
        groups.values(), key=lambda rows: (len(rows), ranks[rows[0]]), reverse=True
    ):
        if len(train) + len(group) <= 0.8 * count:
            train += group
        elif len(train) + len(valid) + len(group) <= 0.9 * count:
            valid += group
        else:
            test += group
    parts = zip(SPLIT_NAMES, (train, valid, test), strict=True)
    return {name: np.array(sorted(rows), np.int64) for name, rows in parts}


def named_split(names: NDArray[np.str_]) -> Splits:
    """The split that the user wrote down, as a name for each row."""
    return {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
