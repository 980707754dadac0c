"""The baselines' encoder: GCN or GIN with a virtual node, as OGB's leaderboards have them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import Batch
from graphormer.nn.config import BaselineConfig
from graphormer.nn.embeddings import EdgeEmbedding
from graphormer.nn.node_input import NodeInput
from graphormer.ops.dropout import Dropout
from graphormer.ops.precision import at_least_fp32
from graphormer.ops.scatter import sum_at, take


class MaskedBatchNorm(nn.BatchNorm1d):
    """BatchNorm over the ``real`` rows, which alone enter its statistics. The others become 0."""

    running_mean: Tensor
    running_var: Tensor
    momentum: float

    def forward(self, x: Tensor, real: Tensor) -> Tensor:  # type: ignore[override]
        precise = at_least_fp32(x)
        if self.training:
            count = real.sum()
            share = real.to(precise.dtype) / count.clamp(min=1)
            mean = (share * precise).sum(0)
            centred = precise - mean
            variance = (share * centred.square()).sum(0)
            with torch.no_grad():
                rate = self.momentum * (count > 1)
                self.running_mean += rate * (mean - self.running_mean)
                unbiased = variance * count / (count - 1).clamp(min=1)
                self.running_var += rate * (unbiased - self.running_var)
        else:
            centred, variance = precise - self.running_mean, self.running_var
        scale = self.weight * (variance + self.eps).rsqrt()
        return (torch.addcmul(self.bias, centred, scale) * real).to(x.dtype)


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, 2 * width)
        self.norm = MaskedBatchNorm(2 * width)
        self.out = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        return self.out(F.relu(self.norm(self.hidden(x), real)))


class Gin(nn.Module):
    """``MLP((1 + ε) h_i + Σ_j ReLU(h_j + e_ji))``, over the edges that lead to ``i``."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.mlp = Mlp(width)

    def forward(self, h: Tensor, e: Tensor, batch: Batch, real: Tensor) -> Tensor:
        j, i = batch.edges.unbind(1)
        messages = F.relu(take(h, j) + e)
        return self.mlp((1 + self.epsilon) * h + sum_at(i, messages, len(h)), real)


class Gcn(nn.Module):
    """``ReLU(x_i + root) / d_i + Σ_j ReLU(x_j + e_ji) / √(d_i d_j)``, with ``x = Linear(h)`` and
    ``d`` one more than the in-degree."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.root = nn.Parameter(torch.randn(width))

    def forward(self, h: Tensor, e: Tensor, batch: Batch, real: Tensor) -> Tensor:
        x, (j, i) = self.linear(h), batch.edges.unbind(1)
        scale = (1 + batch.in_degrees[:, None].to(x.dtype)).rsqrt()
        messages = F.relu(take(x, j) + e) * scale[j]
        return scale * (scale * F.relu(x + self.root) + sum_at(i, messages, len(x)))


class _Layout(NamedTuple):
    graph: Tensor  # [T] of each token
    is_node: Tensor  # [T, 1] and neither virtual nor filler
    sizes: Tensor  # [G, 1] nodes in each graph; -1 for filler

    @classmethod
    def of(cls, batch: Batch) -> "_Layout":
        sizes = batch.token_offsets.diff()[:, None] - 1
        return cls(batch.graph_of_tokens(), batch.is_node()[:, None], sizes)

    def sum_by_graph(self, h: Tensor) -> Tensor:
        return sum_at(self.graph, h * self.is_node, len(self.sizes))


class MessagePassingLayer(nn.Module):
    """The virtual node ``v`` is added to every node. Then the nodes pass messages, while ``v``
    becomes an MLP of itself plus their sum. The last layer has no ReLU, and leaves ``v`` alone."""

    def __init__(self, config: BaselineConfig, last: bool) -> None:
        super().__init__()
        width = config.encoder_embed_dim
        self.last = last
        self.edge = EdgeEmbedding(config, width)
        self.convolution = {"gcn": Gcn, "gin": Gin}[config.convolution](width)
        self.norm = MaskedBatchNorm(width)
        self.dropout = Dropout(config.dropout)
        if not last:
            self.virtual_mlp, self.virtual_norm = Mlp(width), MaskedBatchNorm(width)

    def forward(self, h: Tensor, v: Tensor, batch: Batch, layout: _Layout) -> tuple[Tensor, Tensor]:
        h = h + take(v, layout.graph)
        e = self.edge.of_edges(batch) * batch.kind_features.shape[1]  # OGB sums the columns
        passed = self.norm(self.convolution(h, e, batch, layout.is_node), layout.is_node)
        if self.last:
            return self.dropout(passed), v
        is_graph = layout.sizes >= 0
        v = self.virtual_norm(self.virtual_mlp(v + layout.sum_by_graph(h), is_graph), is_graph)
        return self.dropout(F.relu(passed)), self.dropout(F.relu(v))


class MessagePassingEncoder(nn.Module):
    """Each node's last state, and their mean in their virtual node's place, as ``[T, width]``."""

    def __init__(self, config: BaselineConfig) -> None:
        super().__init__()
        depth = config.encoder_layers
        self.node_input = NodeInput(config)
        self.layers = nn.ModuleList(
            MessagePassingLayer(config, last=number == depth - 1) for number in range(depth)
        )

    def forward(self, batch: Batch, perturbation: Tensor | None = None) -> Tensor:
        layout, h = _Layout.of(batch), self.node_input(batch, perturbation)
        v = self.node_input.virtual_node.weight.expand(len(layout.sizes), -1)
        for layer in self.layers:
            h, v = layer(h, v, batch, layout)
        mean = layout.sum_by_graph(h) / layout.sizes.clamp(min=1)
        return torch.where(layout.is_node, h, take(mean, layout.graph))
