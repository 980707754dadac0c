"""One split of a store, as a fairseq data set."""

from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphormer.data.batch import Batch, Needs, pack
from graphormer.data.bundle import Layout, bundle
from graphormer.data.capacity import Capacity, fill, plan_capacities
from graphormer.data.planning import MAX_PAIRS, Limits, plan_batches, share_out
from graphormer.data.store import Store


class GraphDataset(FairseqDataset):
    """An item is only a row number. ``collater`` makes the whole batch in one call."""

    # By default fairseq would keep the first epoch's batches, and shuffle only their order.
    can_reuse_epoch_itr_across_epochs = False

    def __init__(
        self, store: Store, rows: NDArray[np.int64], needs: Needs, max_pairs: int = MAX_PAIRS
    ) -> None:
        super().__init__()
        self.store, self.rows, self.needs = store, rows, needs
        self.max_pairs = max_pairs
        self.ranks = 1  # that share the batches
        self.sizes = store.graphs.node_counts(rows) + 1  # tokens, with the virtual node
        self.capacities: list[Capacity] = []  # each batch is filled up to the first that holds it

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> int:
        return self.rows[index]

    def __getitems__(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.rows[np.asarray(indices, np.int64)]

    def collater(self, samples: ArrayLike) -> dict[str, Any]:
        """The batch and its labels, as the ``data`` and ``layout`` of a bundle, and some counts.

        A rank that has run out of rows gets a batch of no graphs. That adds nothing to any gradient
        or metric, unlike the dummy batch that fairseq would otherwise repeat.
        """
        batch, labels = self._pack(samples)
        counts = {
            "graphs": len(labels),
            "tokens": len(batch.node_features),
            "labelled": int(np.isfinite(labels.numpy()).sum()),
        }
        if capacity := next((c for c in self.capacities if c.holds(batch)), None):
            batch, labels = fill(batch, labels, capacity)
        data, layout = bundle(batch, labels)
        return {"data": data, "layout": layout, **counts}

    def fix_shapes(self, max_graphs: int | None, max_tokens: int | None) -> None:
        """From now on, fill each batch up to one of a few capacities."""
        graphs = self.store.graphs
        listings = self.needs.edges * (1 if graphs.directed else 2)
        edges = listings * graphs.edge_counts(self.rows)
        limits = Limits(max_graphs, max_tokens, self.max_pairs)
        self.capacities = plan_capacities(self.sizes, edges, limits)

    def trials(self, max_graphs: int | None, max_tokens: int | None) -> list[tuple[Tensor, Layout]]:
        """A typical batch for the fast step to check itself on, once for each capacity."""
        most = min(len(self), max_graphs or max_tokens or len(self))
        drawn = np.random.default_rng(0).choice(len(self), most, replace=False)
        limits = Limits(max_graphs, max_tokens, self.max_pairs)
        drawn = drawn[plan_batches(self.sizes[drawn], limits)[0]]
        rows = self.rows[drawn[np.argsort(self.sizes[drawn], kind="stable")]]
        batch, labels = self._pack(rows)
        while not all(capacity.holds(batch) for capacity in self.capacities):
            batch, labels = self._pack(rows := rows[: len(rows) * 3 // 4])
        filled = [fill(batch, labels, capacity) for capacity in self.capacities]
        return [bundle(*trial) for trial in filled or [(batch, labels)]]

    def _pack(self, rows: ArrayLike) -> tuple[Batch, Tensor]:
        rows = np.asarray(rows, np.int64)
        return pack(self.store.graphs, rows, self.needs), torch.from_numpy(self.store.labels[rows])

    def ordered_indices(self) -> NDArray[np.int64]:
        return np.random.permutation(len(self))  # noqa: NPY002 (fairseq seeds it for each epoch)

    def filter_indices_by_size(
        self, indices: NDArray[np.int64], max_sizes: Any
    ) -> tuple[NDArray[np.int64], list[int]]:
        """Drop nothing: ``batch_by_size`` refuses a limit that some graph does not fit."""
        return indices, []

    def batch_by_size(
        self,
        indices: NDArray[np.int64],
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        required_batch_size_multiple: int = 1,
    ) -> list[NDArray[np.int64]]:
        """Count real tokens against ``max_tokens``; fairseq's own method counts padded ones."""
        limits = Limits(max_sentences, max_tokens, self.max_pairs)
        batches = [indices[run] for run in plan_batches(self.sizes[indices], limits)]
        return [*share_out(batches, self.sizes, limits, self.ranks)] if self.ranks > 1 else batches
