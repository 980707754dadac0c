"""The configurations that ``--arch`` names."""

from dataclasses import replace

from graphormer.nn.config import BaselineConfig, GraphormerConfig


def _v2(layers: int, width: int, heads: int) -> GraphormerConfig:
    return GraphormerConfig(
        style="v2",
        pre_layernorm=False,
        encoder_layers=layers,
        encoder_embed_dim=width,
        encoder_ffn_embed_dim=width,
        encoder_attention_heads=heads,
        act_dropout=0.1,
    )


def _paper(layers: int, width: int, heads: int) -> GraphormerConfig:
    shape = _v2(layers, width, heads)
    return replace(shape, style="paper", pre_layernorm=True, dropout=0.1, act_dropout=0.0)


def _plus(paper: GraphormerConfig) -> GraphormerConfig:
    return replace(
        paper,
        node_walk_steps=16,
        pair_walk_steps=8,
        resistance_encoding="on",
        ring_encoding="on",
        bias_gain=16.0,
    )


PRESETS = {
    "graphormer_paper_base": _paper(12, 768, 32),
    "graphormer_paper_small": _paper(6, 512, 32),
    "graphormer_paper_slim": _paper(12, 80, 8),
    "graphormer_paper_zinc": replace(
        _paper(12, 80, 8),
        multi_hop_max_dist=20,
        atom_rows=64,
        edge_rows=64,
        degree_rows=64,
        spatial_rows=40,
        hop_matrices=40,
    ),
    "graphormer_paper_pcba": replace(_paper(18, 1024, 32), attention_dropout=0.3),
    "graphormer_base": _v2(12, 768, 32),
    "graphormer_slim": _v2(12, 80, 8),
    "graphormer_large": _v2(24, 1024, 32),
}
PRESETS |= {
    "graphormer_plus_base": _plus(PRESETS["graphormer_paper_base"]),
    "graphormer_plus_small": _plus(PRESETS["graphormer_paper_small"]),
    "graphormer_plus_slim": _plus(PRESETS["graphormer_paper_slim"]),
    "graphormer_plus_zinc": replace(
        _plus(PRESETS["graphormer_paper_zinc"]),
        multi_hop_max_dist=5,
        hop_matrices=5,
        degree_rows=16,
    ),
}

# OGB's standard size.
_GCN = BaselineConfig(
    convolution="gcn",
    encoder_layers=5,
    encoder_embed_dim=300,
    dropout=0.5,
    centrality_encoding="off",
)
BASELINES = {"gcn_virtual": _GCN, "gin_virtual": replace(_GCN, convolution="gin")}
