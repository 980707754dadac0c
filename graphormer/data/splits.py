"""Dividing rows into train, valid and test: 80/10/10, unless stated."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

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


def scaffold_split(scaffolds: ArrayLike, seed: int = 0) -> Splits:
    """Whole scaffold groups, largest first, each to the first part with room.

    With seed 0 it is OGB's split, in which groups of one size follow the order of the rows,
    backwards. Any other seed shuffles them.
    """
    _, firsts, groups, sizes = np.unique(
        scaffolds, return_index=True, return_inverse=True, return_counts=True
    )
    count = len(groups)
    ranks = np.random.RandomState(seed).permutation(count)[firsts] if seed else firsts
    parts, filled = np.empty(len(sizes), np.int8), [0, 0, 0]
    for group in np.lexsort((ranks, sizes))[::-1]:
        in_train = filled[0] + sizes[group]
        part = 0 if in_train <= 0.8 * count else 1 if in_train + filled[1] <= 0.9 * count else 2
        parts[group] = part
        filled[part] += sizes[group]
    return {name: np.flatnonzero(parts[groups] == part) for part, name in enumerate(SPLIT_NAMES)}


def named_split(names: NDArray[np.str_]) -> Splits:
    """The split that the user wrote down, as a name for each row."""
    return {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
