"""The Transformer encoder, with the structural encodings as its input and attention bias."""

from functools import reduce

import torch
from torch import Tensor, nn

from graphormer.data.batch import Batch
from graphormer.nn.ablations import BondEncoding, EdgesAtNodes, EdgesInValues
from graphormer.nn.activations import ACTIVATIONS
from graphormer.nn.config import GraphormerConfig
from graphormer.nn.embeddings import EdgeEmbedding
from graphormer.nn.encodings import EdgeEncoding, SpatialEncoding
from graphormer.nn.node_input import NodeInput
from graphormer.nn.structure import node_encodings, pair_encodings
from graphormer.ops.attention import SharedBias
from graphormer.ops.dropout import Dropout

Attention = SharedBias | EdgesInValues

_EDGE_BIASES = {"on": EdgeEncoding, "bonds": BondEncoding}


class MultiHeadAttention(nn.Module):
    """Self-attention within each graph, on the scores ``A_ij = q_i·k_j / √d + bias_ij``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        width = config.encoder_embed_dim
        self.heads = config.encoder_attention_heads
        self.dropout = config.attention_dropout
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, h: Tensor, bias: Attention) -> Tensor:
        qkv = self.qkv(h).unflatten(1, (3, self.heads, -1))
        heads = bias.attend(qkv, self.dropout if self.training else 0.0)
        return self.out(heads.flatten(1))


class Layer(nn.Module):
    """Pre-LN: ``h' = MHA(LN(h)) + h``, then ``FFN(LN(h')) + h'``. Post-LN normalises the sums."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        width, hidden = config.encoder_embed_dim, config.encoder_ffn_embed_dim
        self.pre_layernorm = config.pre_layernorm
        self.attention = MultiHeadAttention(config)
        self.attention_norm = nn.LayerNorm(width)
        self.ffn = nn.Sequential(
            nn.Linear(width, hidden),
            ACTIVATIONS[config.activation_fn](),
            Dropout(config.act_dropout),
            nn.Linear(hidden, width),
        )
        self.ffn_norm = nn.LayerNorm(width)
        self.dropout = Dropout(config.dropout)

    def forward(self, h: Tensor, bias: Attention) -> Tensor:
        if self.pre_layernorm:
            h = h + self.dropout(self.attention(self.attention_norm(h), bias))
            return h + self.dropout(self.ffn(self.ffn_norm(h)))
        h = self.attention_norm(h + self.dropout(self.attention(h, bias)))
        return self.ffn_norm(h + self.dropout(self.ffn(h)))


class Encoder(nn.Module):
    """The last state of every token, as ``[T, width]``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        width = config.encoder_embed_dim
        edges = config.edge_encoding
        self.heads = config.encoder_attention_heads
        at_nodes = EdgesAtNodes(config) if edges == "nodes" else None
        self.node_input = NodeInput(config, at_nodes, **node_encodings(config))
        self.spatial_encoding = (
            None if config.spatial_encoding == "off" else SpatialEncoding(config)
        )
        self.edge_encoding = _EDGE_BIASES[edges](config) if edges in _EDGE_BIASES else None
        self.edge_values = EdgeEmbedding(config, width) if edges == "values" else None
        self.more_biases = nn.ModuleDict(pair_encodings(config))
        self.bias_gain = config.bias_gain
        self.input_norm = nn.LayerNorm(width) if config.style == "v2" else nn.Identity()
        self.input_dropout = Dropout(config.input_dropout)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.encoder_layers))
        self.final_norm = nn.LayerNorm(width) if config.style == "paper" else nn.Identity()

    def forward(
        self, batch: Batch, perturbation: Tensor | None = None, hidden: Tensor | None = None
    ) -> Tensor:
        h = self.input_dropout(self.input_norm(self.node_input(batch, perturbation)))
        bias = self.bias(batch, hidden)
        attention: Attention = bias
        if self.edge_values is not None:
            attention = EdgesInValues(bias, batch, self.edge_values.of_edges(batch))
        for layer in self.layers:
            h = layer(h, attention)
        return self.final_norm(h)

    def bias(self, batch: Batch, hidden: Tensor | None = None) -> SharedBias:
        """``b[φ(i, j)] + c_ij``, or as much of it as is switched on. ``hidden`` is ``[P]``, and
        marks the pairs in which ``i`` must not attend to ``j``."""
        encodings = (self.spatial_encoding, self.edge_encoding, *self.more_biases.values())
        terms = [encoding(batch) for encoding in encodings if encoding]
        zeros = self.node_input.atom.weight.new_zeros
        values = reduce(torch.add, terms) if terms else zeros(len(batch.distances), self.heads)
        if self.bias_gain != 1:
            values = values * self.bias_gain
        if hidden is not None:
            values = values.masked_fill(hidden[:, None], -torch.inf)
        return SharedBias(values, batch.token_offsets, batch.pair_offsets)
