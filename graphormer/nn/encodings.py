"""The paper's three structural encodings, and its virtual node.

Which table row holds which value is decided here and nowhere else. The rows are those of
Microsoft's release, so that its weights mean the same here; the first few are never read.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import UNREACHABLE, VIRTUAL, Batch
from graphormer.nn.config import GraphormerConfig
from graphormer.ops.lookup import sum_rows

_ROWS_PER_COLUMN = 512
_FIRST_ATOM_ROW = 2
_FIRST_EDGE_ROW = 3


def _category_rows(features: Tensor, first_row: int) -> Tensor:
    columns = torch.arange(features.shape[1], device=features.device)
    return features + (first_row + _ROWS_PER_COLUMN * columns)


def _count_rows(counts: Tensor, last_row: int) -> Tensor:
    """Degrees and distances beyond their table share its last row."""
    return (counts.long() + 1).clamp(max=last_row)


class CentralityEncoding(nn.Module):
    """``z⁻[indeg_i] + z⁺[outdeg_i]``, as ``[T, width]``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.z_in = nn.Embedding(config.degree_rows, config.encoder_embed_dim)
        self.z_out = nn.Embedding(config.degree_rows, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        last_row = self.z_in.num_embeddings - 1
        z_in = self.z_in(_count_rows(batch.in_degrees, last_row))
        return z_in + self.z_out(_count_rows(batch.out_degrees, last_row))


class NodeInput(nn.Module):
    """``h_i = Σ_c atom[c, x_ic] + centrality_i``, as ``[T, width]``.

    The virtual node has one learned vector, and no degree term.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.atom = nn.EmbeddingBag(config.atom_rows, config.encoder_embed_dim, mode="sum")
        self.centrality = CentralityEncoding(config)
        self.virtual_node = nn.Embedding(1, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        h = self.atom(_category_rows(batch.node_features, _FIRST_ATOM_ROW)) + self.centrality(batch)
        virtual = self.virtual_node.weight.expand(len(batch.virtual_tokens), -1)
        return h.index_copy(0, batch.virtual_tokens, virtual)


class SpatialEncoding(nn.Module):
    """``b[φ(i, j)]`` for the shortest-path distance ``φ``, as ``[P, heads]``.

    Unreachable pairs have the table's last row. Pairs with the virtual node have their own bias.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.b = nn.Embedding(config.spatial_rows, config.encoder_attention_heads)
        self.virtual_node = nn.Embedding(1, config.encoder_attention_heads)

    def forward(self, batch: Batch) -> Tensor:
        unreachable_row = self.b.num_embeddings - 1
        # Only the distances that this batch can hold, which keeps the gradient's product small.
        phi = torch.arange(VIRTUAL, batch.most_nodes, device=batch.distances.device)
        rows = _count_rows(phi, unreachable_row - 1).masked_fill(
            phi <= UNREACHABLE, unreachable_row
        )
        table = torch.where((phi == VIRTUAL)[:, None], self.virtual_node.weight, self.b(rows))
        return sum_rows(table, batch.distances.long()[:, None] - VIRTUAL)


class EdgeEncoding(nn.Module):
    """``c_ij = (1/N) Σ_n e_n W_n`` over a shortest path's first ``N`` edges, as ``[P, heads]``.

    ``e_n`` is the mean of the edge's column embeddings, and ``W_n`` is a ``[heads, heads]`` matrix
    for each hop. It is zero where there is no path. ``e W_n`` depends only on the hop and the kind
    of edge, so it is computed once for each of those, and then looked up.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        heads = config.encoder_attention_heads
        self.hops = config.multi_hop_max_dist
        self.edge = nn.Embedding(config.edge_rows, heads)
        self.w = nn.Parameter(torch.randn(config.hop_matrices, heads, heads))

    def forward(self, batch: Batch) -> Tensor:
        if batch.paths.shape[1] != self.hops:
            raise ValueError(
                f"the model reads {self.hops} hops; the batch has {batch.paths.shape[1]}"
            )
        e = self.edge(_category_rows(batch.kind_features, _FIRST_EDGE_ROW)).mean(1)  # [K, heads]
        table = F.pad(e, (0, 0, 1, 0)) @ self.w[: self.hops]  # [hops, 1 + K, heads]; 0 is "no hop"
        first_rows = torch.arange(self.hops, device=table.device) * table.shape[1]
        total = sum_rows(table.flatten(0, 1), batch.paths + first_rows)
        return total / batch.distances.clamp(1, self.hops)[:, None]
