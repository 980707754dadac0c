"""One split of a store, as a fairseq data set."""

from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from numpy.typing import NDArray

from graphormer.data.batch import pack, plan_batches
from graphormer.data.store import Store


class GraphDataset(FairseqDataset):
    """An item is only a row number. ``collater`` makes the whole batch in one call."""

    # By default fairseq would keep the first epoch's batches, and shuffle only their order.
    can_reuse_epoch_itr_across_epochs = False

    def __init__(self, store: Store, rows: NDArray[np.int64], hops: int) -> None:
        super().__init__()
        self.store, self.rows, self.hops = store, rows, hops
        self.sizes = store.graphs.node_counts(rows) + 1  # tokens, with the virtual node

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> int:
        return self.rows[index]

    def collater(self, samples: list[int]) -> dict[str, Any]:
        """A rank that has run out of rows gets a batch of no graphs.

        That adds nothing to any gradient or metric, unlike the dummy batch that fairseq would
        otherwise repeat.
        """
        rows = np.array(samples, np.int64)
        labels = self.store.labels[rows]
        return {
            "batch": pack(self.store.graphs, rows, self.hops),
            "labels": torch.from_numpy(labels).double(),  # --fp16 halves every float32 in a sample
            "labelled": int(np.isfinite(labels).sum()),
        }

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
        return [
            indices[run] for run in plan_batches(self.sizes[indices], max_sentences, max_tokens)
        ]
