"""The other ways to encode a graph, with which the paper compares its own."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import Batch
from graphormer.nn.config import GraphormerConfig, NetworkConfig
from graphormer.nn.embeddings import EdgeEmbedding
from graphormer.ops.attention import SharedBias
from graphormer.ops.scatter import sum_at


class LaplacianEncoding(nn.Module):
    """A linear map of each node's entries in the Laplacian's eigenvectors, as ``[T, width]``.

    An eigenvector's sign is arbitrary, so training flips each graph's at random.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.map = nn.Linear(config.laplacian_dim, config.encoder_embed_dim, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        vectors = batch.eigenvectors.to(self.map.weight.dtype)
        if self.training:
            flips = torch.rand(len(batch.virtual_tokens), vectors.shape[1], device=vectors.device)
            vectors = torch.where(flips[batch.graph_of_tokens()] < 0.5, -vectors, vectors)
        return self.map(vectors)


class EdgesAtNodes(nn.Module):
    """``Σ_j e_ij`` over a node's edges, as ``[T, width]``. A directed edge gives each end half."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.edge = EdgeEmbedding(config, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        halves = self.edge.of_edges(batch).repeat(2, 1) / 2
        return sum_at(batch.edges.T.flatten(), halves, len(batch.node_features))


class BondEncoding(nn.Module):
    """``c_ij = e_ij`` where an edge joins the pair, and otherwise zero, as ``[P, heads]``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.edge = EdgeEmbedding(config, config.encoder_attention_heads)

    def forward(self, batch: Batch) -> Tensor:
        return sum_at(batch.edge_pairs, self.edge.of_edges(batch), len(batch.distances))


@dataclass
class EdgesInValues:
    """Attention that gives ``Σ_j weight_ij (v_j + e_ij)``, where ``e`` is zero without an edge.

    The operator keeps no weights, so those of the edges are worked out again.
    """

    bias: SharedBias
    batch: Batch
    e: Tensor  # [E, width]

    def attend(self, qkv: Tensor, dropout: float) -> Tensor:
        out, log_sums = self.bias.attend(qkv, dropout), self.bias.log_sums(qkv)
        i, j = self.batch.edges.unbind(1)
        q, k = (qkv[:, part].to(log_sums.dtype) for part in (0, 1))
        scores = (q.index_select(0, i) * k.index_select(0, j)).sum(-1) / math.sqrt(q.shape[-1])
        scores = scores + self.bias.values.index_select(0, self.batch.edge_pairs)
        filler = (self.batch.edge_kinds == 0)[:, None]
        weights = (scores - log_sums.index_select(0, i)).masked_fill(filler, -math.inf).exp()
        terms = F.dropout(weights, dropout)[..., None] * self.e.unflatten(1, q.shape[1:])
        return out + sum_at(i, terms, len(out)).to(out.dtype)
