"""The paper's three structural encodings."""

import math

import torch
from torch import Tensor, nn

from graphormer.data.batch import UNREACHABLE, VIRTUAL, Batch
from graphormer.data.graphs import MAX_NODES
from graphormer.nn.config import GraphormerConfig, NetworkConfig
from graphormer.nn.embeddings import EdgeEmbedding
from graphormer.ops.lookup import lookup

_UNREACHABLE_DISTANCE = 510  # what --spatial-pos-max takes it for, as Microsoft's code does


class CentralityEncoding(nn.Module):
    """``z⁻[indeg_i] + z⁺[outdeg_i]``, as ``[T, width]``."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.encoder_embed_dim
        self.z_in = nn.Embedding(config.degree_rows, width)
        self.z_out = nn.Embedding(config.out_degree_rows or config.degree_rows, width)

    def forward(self, batch: Batch) -> Tensor:
        z_in = _embed_degrees(self.z_in, batch.in_degrees)
        return z_in + _embed_degrees(self.z_out, batch.out_degrees)


def _embed_degrees(table: nn.Embedding, degrees: Tensor) -> Tensor:
    """Degrees beyond the table share its last row."""
    last = min(table.num_embeddings - 2, MAX_NODES)
    return lookup(table.weight, degrees.clamp(max=last)[:, None], first_row=1)


class SpatialEncoding(nn.Module):
    """``b[φ(i, j)]`` for the shortest-path distance ``φ``, as ``[P, heads]``.

    Unreachable pairs have the table's last row, and distances beyond the table the one before it.
    Pairs with the virtual node have their own bias.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.too_far = config.spatial_pos_max
        self.b = nn.Embedding(config.spatial_rows, config.encoder_attention_heads)
        self.virtual_node = nn.Embedding(1, config.encoder_attention_heads)

    def by_distance(self) -> Tensor:
        """``[distances, heads]``, from 0."""
        return self.b.weight[1:-1]

    def forward(self, batch: Batch) -> Tensor:
        b, phi = self.b.weight, batch.distances
        # VIRTUAL, UNREACHABLE, 0, …
        table = torch.cat([self.virtual_node.weight, b[-1:], self.by_distance()])
        bias = lookup(table, phi.clamp(max=min(len(b) - 3, MAX_NODES))[:, None], first_row=-VIRTUAL)
        if self.too_far >= MAX_NODES:
            return bias
        masked = phi.masked_fill(phi == UNREACHABLE, _UNREACHABLE_DISTANCE) >= self.too_far
        return bias.masked_fill(masked[:, None], -math.inf)


class EdgeEncoding(nn.Module):
    """``c_ij = (1/N) Σ_n e_n W_n`` over a shortest path's first ``N`` edges, as ``[P, heads]``.

    ``e_n`` is the edge's embedding, and ``W_n`` is a ``[heads, heads]`` matrix for each hop. It is
    zero where there is no path. For categories, ``e W_n`` depends only on the hop and the kind of
    edge, so it is computed once for each of those, and then looked up.
    """

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        heads = config.encoder_attention_heads
        self.hops = config.needs.hops
        self.edge = EdgeEmbedding(config, heads)
        self.w = nn.Parameter(torch.randn(config.hop_matrices, heads, heads))

    def forward(self, batch: Batch) -> Tensor:
        if batch.paths.shape[1] != self.hops:
            raise ValueError(
                f"the model reads {self.hops} hops; the batch has {batch.paths.shape[1]}"
            )
        w = self.w[: self.hops]
        table = self.edge.of_kinds(batch) @ w  # [hops, 1 + K, heads]
        total = lookup(table.flatten(0, 1), batch.paths, rows_per_term=table.shape[1])
        if self.edge.numbers is not None:
            maps = self.edge.numbers.weight.T @ w  # [hops, numbers, heads]
            total = total + batch.path_numbers.flatten(1).to(maps.dtype) @ maps.flatten(0, 1)
        return total / batch.distances.clamp(1, self.hops)[:, None]
