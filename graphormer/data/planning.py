"""Which graphs go into which batch, and which batch to which rank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import offsets_of
from graphormer.errors import InputError

Counts = NDArray[np.int64]

MAX_PAIRS = 2**22  # three of the largest graphs, or 17,000 of PCQM4M's


@dataclass(frozen=True)
class Limits:
    """Of a batch. Its memory grows with its pairs of tokens, so those always have a budget."""

    graphs: int | None = None
    tokens: int | None = None
    pairs: int = MAX_PAIRS  # a graph with more is a batch by itself

    def __post_init__(self) -> None:
        if self.graphs is not None and self.graphs < 1:
            raise InputError("--batch-size must be at least 1")
        if self.pairs < 1:
            raise InputError("--max-pairs must be at least 1")


def plan_batches(tokens: Counts, limits: Limits) -> list[slice]:
    """Cut graphs of ``tokens`` tokens each into the longest runs within the limits."""
    if limits.tokens is not None and tokens.max(initial=0) > limits.tokens:
        raise InputError(
            f"--max-tokens {limits.tokens} cannot hold the largest graph; "
            f"raise it to at least {tokens.max()}"
        )
    budgets = [(offsets_of(tokens**2), limits.pairs)]
    if limits.tokens is not None:
        budgets.append((offsets_of(tokens), limits.tokens))
    batches, start = [], 0
    while start < len(tokens):
        stop = min(start + (limits.graphs or len(tokens)), len(tokens))
        for spent, budget in budgets:
            if spent[stop] - spent[start] > budget:
                stop = max(int(spent.searchsorted(spent[start] + budget, "right")) - 1, start + 1)
        batches.append(slice(start, stop))
        start = stop
    return batches


def share_out(
    batches: Sequence[Counts], tokens: Counts, limits: Limits, ranks: int
) -> Iterator[Counts]:
    """Deal the graphs of each ``ranks`` batches anew, so that no rank keeps the others waiting.

    They go largest first, to and fro along the ranks. An update has the same graphs as before.
    """
    for start in range(0, len(batches), ranks):
        group = [*batches[start : start + ranks]]
        pool = np.concatenate(group)
        pool = pool[np.argsort(-tokens[pool], kind="stable")]
        turns = np.arange(len(pool)) % (2 * ranks)
        owners = np.minimum(turns, 2 * ranks - 1 - turns)
        most_tokens, most_pairs = (np.bincount(owners, tokens[pool] ** n).max() for n in (1, 2))
        if most_tokens <= (limits.tokens or most_tokens) and most_pairs <= limits.pairs:
            yield from (pool[owners == rank] for rank in range(ranks))
        else:  # batches that are filled to a limit cost about the same already
            yield from group + [pool[:0]] * (ranks - len(group))
