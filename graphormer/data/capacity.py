"""The fixed shapes that CUDA graphs need, and the filler that brings a batch up to one."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphormer.data.batch import Batch
from graphormer.data.planning import Limits, plan_batches

# How many deviations above the mean batch each capacity's graphs, tokens, pairs and edges lie.
# Tokens are tightest, because a filler token costs as much as a real one; the others cost little.
_DEVIATIONS = [(6, 0.5, 2, 2), (6, 2, 4, 4), (6, 6, 6, 6)]
_TRIAL_BATCHES = 200
_TOKEN_MULTIPLE = 8  # for tensor cores


class Capacity(NamedTuple):
    graphs: int
    tokens: int
    pairs: int
    edges: int = 0

    def holds(self, batch: Batch) -> bool:
        return (
            len(batch.virtual_tokens) <= self.graphs
            and len(batch.node_features) < self.tokens  # one is kept for filler
            and len(batch.distances) <= self.pairs
            and len(batch.edges) <= self.edges
        )


def plan_capacities(
    tokens: NDArray[np.int64], edges: NDArray[np.int64], limits: Limits
) -> list[Capacity]:
    """A few capacities, smallest first, for random batches of graphs with these counts.

    A batch can outgrow the last, but that is very unlikely.
    """
    most_graphs = min(limits.graphs or len(tokens), len(tokens))
    most_tokens = int(min(limits.tokens or tokens.sum(), tokens.sum()))
    most_pairs = min(max(limits.pairs, int(tokens.max()) ** 2), int(tokens @ tokens))
    typical_graphs = min(most_graphs, most_tokens / tokens.mean(), most_pairs / (tokens**2).mean())
    counts = np.stack([np.ones_like(tokens), tokens, tokens**2, edges], axis=1)
    drawn = np.random.default_rng(0).choice(counts, int(_TRIAL_BATCHES * typical_graphs))
    runs = plan_batches(drawn[:, 1], Limits(most_graphs, most_tokens, most_pairs))[:-1]
    totals = np.array([drawn[run].sum(0) for run in runs])
    levels = totals.mean(0) + np.array(_DEVIATIONS) * totals.std(0)
    levels[-1] += counts.max(0)  # a rare giant may not have been drawn
    levels = np.minimum(levels, (most_graphs, most_tokens, most_pairs, int(edges.sum()))).astype(
        np.int64
    )
    levels[:, 1] += _TOKEN_MULTIPLE - levels[:, 1] % _TOKEN_MULTIPLE
    return [Capacity(*level) for level in np.unique(levels, axis=0).tolist()]


def fill(batch: Batch, labels: Tensor, capacity: Capacity) -> tuple[Batch, Tensor]:
    """Add filler, which changes no real graph's output and no gradient.

    Filler tokens and pairs lie past the last offset, where attention ignores them. Filler graphs
    have no tokens and no labels, and take the last filler token as their virtual node. Filler edges
    lead from that token to itself, and are of no kind.
    """
    graphs, tokens, pairs, edges = capacity
    filled = Batch(
        token_offsets=_extend(batch.token_offsets, graphs + 1, len(batch.node_features)),
        pair_offsets=_extend(batch.pair_offsets, graphs + 1, len(batch.distances)),
        virtual_tokens=_extend(batch.virtual_tokens, graphs, tokens - 1),
        node_features=_extend(batch.node_features, tokens),
        in_degrees=_extend(batch.in_degrees, tokens),
        out_degrees=_extend(batch.out_degrees, tokens),
        distances=_extend(batch.distances, pairs),
        paths=_extend(batch.paths, pairs),
        kind_features=batch.kind_features,
        node_numbers=_extend(batch.node_numbers, tokens),
        path_numbers=_extend(batch.path_numbers, pairs),
        descriptors=_extend(batch.descriptors, graphs),
        edges=_extend(batch.edges, edges, tokens - 1),
        edge_pairs=_extend(batch.edge_pairs, edges),
        edge_kinds=_extend(batch.edge_kinds, edges),
        edge_numbers=_extend(batch.edge_numbers, edges),
        eigenvectors=_extend(batch.eigenvectors, tokens),
        returns=_extend(batch.returns, tokens),
        reaches=_extend(batch.reaches, pairs),
        node_rings=_extend(batch.node_rings, tokens),
        pair_rings=_extend(batch.pair_rings, pairs),
        closeness=_extend(batch.closeness, pairs),
    )
    return filled, _extend(labels, graphs, np.nan)


def _extend(rows: Tensor, length: int, value: float = 0) -> Tensor:
    array = rows.numpy()  # torch would start a pool of threads from the thread that makes batches
    filler = np.full((length - len(array), *array.shape[1:]), value, array.dtype)
    return torch.from_numpy(np.concatenate([array, filler]))
