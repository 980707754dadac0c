"""The paper's three structural encodings, and its virtual node.

Which table row holds which value is decided here and nowhere else. The rows are those of
Microsoft's release, so that its weights mean the same here; the first few are never read.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import VIRTUAL, Batch
from graphormer.nn.config import GraphormerConfig
from graphormer.ops.lookup import lookup

_ROWS_PER_COLUMN = 512
_FIRST_ATOM_ROW = 2
_FIRST_EDGE_ROW = 3


def _embed_categories(table: nn.Embedding, features: Tensor, first_row: int) -> Tensor:
    """The sum of the embeddings of each column's category."""
    return lookup(table.weight, features, first_row, _ROWS_PER_COLUMN)


def _embed_degrees(table: nn.Embedding, degrees: Tensor) -> Tensor:
    """Degrees beyond the table share its last row."""
    return lookup(table.weight, degrees.clamp(max=table.num_embeddings - 2)[:, None], first_row=1)


class CentralityEncoding(nn.Module):
    """``z⁻[indeg_i] + z⁺[outdeg_i]``, as ``[T, width]``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.z_in = nn.Embedding(config.degree_rows, config.encoder_embed_dim)
        self.z_out = nn.Embedding(config.degree_rows, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        z_in = _embed_degrees(self.z_in, batch.in_degrees)
        return z_in + _embed_degrees(self.z_out, batch.out_degrees)


class NodeInput(nn.Module):
    """``h_i = Σ_c atom[c, x_ic] + centrality_i``, as ``[T, width]``.

    The virtual node has one learned vector, and no degree term.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.atom = nn.Embedding(config.atom_rows, config.encoder_embed_dim)
        self.centrality = CentralityEncoding(config)
        self.virtual_node = nn.Embedding(1, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        h = _embed_categories(self.atom, batch.node_features, _FIRST_ATOM_ROW) + self.centrality(
            batch
        )
        virtual = self.virtual_node.weight.expand(len(batch.virtual_tokens), -1)
        return h.index_copy(0, batch.virtual_tokens, virtual)


class SpatialEncoding(nn.Module):
    """``b[φ(i, j)]`` for the shortest-path distance ``φ``, as ``[P, heads]``.

    Unreachable pairs have the table's last row, and distances beyond the table the one before it.
    Pairs with the virtual node have their own bias.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.b = nn.Embedding(config.spatial_rows, config.encoder_attention_heads)
        self.virtual_node = nn.Embedding(1, config.encoder_attention_heads)

    def forward(self, batch: Batch) -> Tensor:
        b = self.b.weight
        table = torch.cat([self.virtual_node.weight, b[-1:], b[1:-1]])  # VIRTUAL, UNREACHABLE, 0, …
        phi = batch.distances.clamp(max=len(b) - 3)
        return lookup(table, phi[:, None], first_row=-VIRTUAL)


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
        kinds = batch.kind_features
        e = _embed_categories(self.edge, kinds, _FIRST_EDGE_ROW) / kinds.shape[1]  # [K, heads]
        table = F.pad(e, (0, 0, 1, 0)) @ self.w[: self.hops]  # [hops, 1 + K, heads]; 0 is "no hop"
        total = lookup(table.flatten(0, 1), batch.paths, rows_per_term=table.shape[1])
        return total / batch.distances.clamp(1, self.hops)[:, None]
