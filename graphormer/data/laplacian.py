"""The eigenvectors behind the Laplacian positional encoding."""

import numpy as np
from numpy.typing import NDArray


def eigenvectors(
    distances: NDArray[np.int16],
    token_offsets: NDArray[np.int64],
    pair_offsets: NDArray[np.int64],
    count: int,
) -> NDArray[np.float32]:
    """Those of ``I - D^-½ A D^-½`` with the smallest eigenvalues but one, as ``[T, count]``.

    Edges lose their direction. A virtual node has zeros, as do the columns that a small graph has
    no eigenvector for. The graphs must be sorted by size, so that each size takes one call.
    """
    found = np.zeros((token_offsets[-1], count), np.float32)
    if not count:
        return found
    sizes = np.unique(np.diff(token_offsets), return_index=True, return_counts=True)
    for size, first, graphs in zip(*sizes, strict=True):
        pairs = distances[pair_offsets[first] : pair_offsets[first + graphs]]
        adjacent = pairs.reshape(graphs, size, size)[:, 1:, 1:] == 1
        adjacent = adjacent | adjacent.mT
        scale = adjacent.sum(-1, keepdims=True).clip(min=1) ** -0.5
        laplacian = np.eye(size - 1) - scale * adjacent * scale.mT
        vectors = np.linalg.eigh(laplacian).eigenvectors[..., 1 : count + 1]
        tokens = found[token_offsets[first] : token_offsets[first + graphs]]
        tokens.reshape(graphs, size, count)[:, 1:, : vectors.shape[-1]] = vectors
    return found
