"""Everything that decides the network's shape, and the named presets."""

from dataclasses import dataclass, replace
from typing import Literal

from graphormer.data.graphs import FEATURISATION
from graphormer.errors import InputError

DROPOUTS = ("input_dropout", "dropout", "attention_dropout", "act_dropout")


@dataclass(frozen=True, kw_only=True)
class GraphormerConfig:
    """Fields have the names of their command-line flags.

    The ``"paper"`` style ends in a LayerNorm and a linear head. The ``"v2"`` style, that of
    Microsoft's fairseq release, has a LayerNorm after the embeddings, and a two-layer head.
    """

    style: Literal["paper", "v2"]
    pre_layernorm: bool
    encoder_layers: int
    encoder_embed_dim: int
    encoder_ffn_embed_dim: int
    encoder_attention_heads: int
    multi_hop_max_dist: int = 5  # edges of a shortest path that the edge encoding reads
    featurisation: str = FEATURISATION  # how a molecule becomes a graph

    input_dropout: float = 0.0
    dropout: float = 0.0  # on each residual branch
    attention_dropout: float = 0.1
    act_dropout: float = 0.0  # inside the feed-forward block

    # Table sizes for OGB's molecules. They are roomier than needed, to match the published models.
    atom_rows: int = 4609
    edge_rows: int = 1537
    degree_rows: int = 512
    spatial_rows: int = 512
    hop_matrices: int = 128

    def __post_init__(self) -> None:
        if self.style not in ("paper", "v2"):
            raise InputError(f"style must be 'paper' or 'v2', not {self.style!r}")
        if self.featurisation != FEATURISATION:
            raise InputError(f"this release has no featurisation {self.featurisation!r}")
        for name, value in vars(self).items():
            if name in DROPOUTS and not 0 <= value < 1:
                raise InputError(f"{flag(name)} must be at least 0 and less than 1, not {value}")
            if name not in DROPOUTS and type(value) is int and value < 1:
                raise InputError(f"{flag(name)} must be at least 1, not {value}")
        if self.encoder_embed_dim % self.encoder_attention_heads:
            raise InputError(
                f"--encoder-embed-dim {self.encoder_embed_dim} is not a multiple of "
                f"--encoder-attention-heads {self.encoder_attention_heads}"
            )
        if self.multi_hop_max_dist > self.hop_matrices:
            raise InputError(f"--multi-hop-max-dist must be at most {self.hop_matrices}")


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def differences(saved: GraphormerConfig, asked: GraphormerConfig) -> list[str]:
    """The ways in which a checkpoint's weights would not fit, or would mean something else."""
    return [
        f"{name} is {value} in the checkpoint, but {getattr(asked, name)} here"
        for name, value in vars(saved).items()
        if name not in DROPOUTS and value != getattr(asked, name)
    ]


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


PRESETS = {
    "graphormer_paper_base": _paper(12, 768, 32),
    "graphormer_paper_small": _paper(6, 512, 32),
    "graphormer_paper_slim": _paper(12, 80, 8),
    "graphormer_paper_pcba": replace(_paper(18, 1024, 32), attention_dropout=0.3),
    "graphormer_base": _v2(12, 768, 32),
    "graphormer_slim": _v2(12, 80, 8),
    "graphormer_large": _v2(24, 1024, 32),
}
