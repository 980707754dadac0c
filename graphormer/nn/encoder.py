"""The Transformer encoder, with the structural encodings as its input and attention bias."""

from torch import Tensor, nn

from graphormer.data.batch import Batch
from graphormer.nn.config import GraphormerConfig
from graphormer.nn.encodings import EdgeEncoding, NodeInput, SpatialEncoding
from graphormer.ops.attention import SharedBias
from graphormer.ops.dropout import Dropout


class MultiHeadAttention(nn.Module):
    """Self-attention within each graph, on the scores ``A_ij = q_i·k_j / √d + bias_ij``."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        width = config.encoder_embed_dim
        self.heads = config.encoder_attention_heads
        self.dropout = config.attention_dropout
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, h: Tensor, bias: SharedBias) -> Tensor:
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
            nn.GELU(),
            Dropout(config.act_dropout),
            nn.Linear(hidden, width),
        )
        self.ffn_norm = nn.LayerNorm(width)
        self.dropout = Dropout(config.dropout)

    def forward(self, h: Tensor, bias: SharedBias) -> Tensor:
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
        self.node_input = NodeInput(config)
        self.spatial_encoding = SpatialEncoding(config)
        self.edge_encoding = EdgeEncoding(config)
        self.input_norm = nn.LayerNorm(width) if config.style == "v2" else nn.Identity()
        self.input_dropout = Dropout(config.input_dropout)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.encoder_layers))
        self.final_norm = nn.LayerNorm(width) if config.style == "paper" else nn.Identity()

    def forward(self, batch: Batch) -> Tensor:
        h = self.input_dropout(self.input_norm(self.node_input(batch)))
        values = self.spatial_encoding(batch) + self.edge_encoding(batch)
        bias = SharedBias(values, batch.token_offsets, batch.pair_offsets)
        for layer in self.layers:
            h = layer(h, bias)
        return self.final_norm(h)
