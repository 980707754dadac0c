"""Everything that decides a network's shape."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from graphormer.data.batch import Needs
from graphormer.data.graphs import CANONICAL, MAX_NODES, Graphs
from graphormer.errors import InputError
from graphormer.flags import flag

_MOST_STEPS = 64

DROPOUTS = ("input_dropout", "dropout", "attention_dropout", "act_dropout")

# What a network is told of a graph. Fine-tuning can change these, though it seldom should.
SWITCHES = (
    "centrality_encoding",
    "spatial_encoding",
    "edge_encoding",
    "laplacian_dim",
    "multi_hop_max_dist",
    "spatial_pos_max",
    "node_walk_steps",
    "pair_walk_steps",
    "resistance_encoding",
    "ring_encoding",
)
# The data decides these.
INPUTS = ("featurisation", "node_columns", "edge_columns", "node_numbers", "edge_numbers")


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """What Graphormer and the baselines share. Fields have the names of their flags."""

    encoder_layers: int
    encoder_embed_dim: int
    dropout: float = 0.0  # on each layer's results
    centrality_encoding: Literal["on", "off"] = "on"
    laplacian_dim: int = 0  # eigenvectors in the Laplacian positional encoding

    featurisation: Literal["ogb", "canonical", "custom"] = "ogb"  # see data/graphs.py
    node_columns: int = 0  # features that are categories; 0 if that is not known
    edge_columns: int = 0
    node_numbers: int = 0  # features that are floats
    edge_numbers: int = 0
    descriptors: int = 0  # RDKit's, of the whole molecule

    # Table sizes for OGB's molecules. They are roomier than needed, to match the published models.
    atom_rows: int = 4609
    edge_rows: int = 1537
    degree_rows: int = 512
    out_degree_rows: int = 0  # 0 for as many as degree_rows

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = flag(field.name), getattr(self, field.name)
            if get_origin(field.type) is Literal and value not in (known := get_args(field.type)):
                raise InputError(f"{name} must be one of {', '.join(known)}, not {value!r}")
            if field.name in DROPOUTS and not 0 <= value < 1:
                raise InputError(f"{name} must be at least 0 and less than 1, not {value}")
            if field.type is int and value < (least := 0 if field.default == 0 else 1):
                raise InputError(f"{name} must be at least {least}, not {value}")
        if min(self.degree_rows, self.out_degree_rows or self.degree_rows) < 2:
            raise InputError("--num-in-degree and --num-out-degree must be at least 2")

    @property
    def canonical(self) -> bool:
        return self.featurisation == CANONICAL

    @property
    def reading(self) -> dict[str, Any]:
        """The options of ``featurise`` that make this network's input."""
        return {"canonical": self.canonical, "descriptors": bool(self.descriptors)}

    @property
    def needs(self) -> Needs:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class GraphormerConfig(NetworkConfig):
    """The ``"paper"`` style ends in a LayerNorm and a linear head. The ``"v2"`` style, that of
    Microsoft's fairseq release, has a LayerNorm after the embeddings, and a two-layer head.
    """

    style: Literal["paper", "v2"]
    pre_layernorm: bool
    encoder_ffn_embed_dim: int
    encoder_attention_heads: int
    activation_fn: Literal["gelu", "gelu_accurate", "gelu_fast", "relu", "tanh", "linear"] = "gelu"

    spatial_encoding: Literal["on", "adjacency", "off"] = "on"
    edge_encoding: Literal["on", "bonds", "nodes", "values", "off"] = "on"
    multi_hop_max_dist: int = 5  # edges of a shortest path that the edge encoding reads
    spatial_pos_max: int = MAX_NODES  # nodes at least this far apart do not attend to each other

    node_walk_steps: int = 0  # of a random walk; 0 for no such encoding
    pair_walk_steps: int = 0
    resistance_encoding: Literal["on", "off"] = "off"
    ring_encoding: Literal["on", "off"] = "off"
    bias_gain: float = 1.0  # multiplies the attention bias, and so how fast it is learned

    input_dropout: float = 0.0
    attention_dropout: float = 0.1
    act_dropout: float = 0.0  # inside the feed-forward block

    spatial_rows: int = 512
    hop_matrices: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder_embed_dim % self.encoder_attention_heads:
            raise InputError(
                f"--encoder-embed-dim {self.encoder_embed_dim} is not a multiple of "
                f"--encoder-attention-heads {self.encoder_attention_heads}"
            )
        if self.multi_hop_max_dist > self.hop_matrices:
            raise InputError(f"--multi-hop-max-dist must be at most {self.hop_matrices}")
        if max(self.node_walk_steps, self.pair_walk_steps) > _MOST_STEPS:
            raise InputError(f"a random walk can have at most {_MOST_STEPS} steps")
        if not 0 < self.bias_gain < math.inf:
            raise InputError("--bias-gain must be more than 0")
        if self.spatial_rows < 4:
            raise InputError("--num-spatial must be at least 4")
        if self.spatial_pos_max < MAX_NODES and self.spatial_encoding != "on":
            raise InputError("--spatial-pos-max needs the distances of --spatial-encoding on")

    @property
    def needs(self) -> Needs:
        paths = self.edge_encoding == "on" and self.spatial_encoding != "adjacency"
        return Needs(
            hops=self.multi_hop_max_dist if paths else 1,
            shortest_paths=paths or self.spatial_encoding == "on",
            edges=self.edge_encoding not in ("on", "off"),
            eigenvectors=self.laplacian_dim,
            node_steps=self.node_walk_steps,
            pair_steps=self.pair_walk_steps,
            rings=self.ring_encoding == "on",
            resistance=self.resistance_encoding == "on",
        )


@dataclass(frozen=True, kw_only=True)
class BaselineConfig(NetworkConfig):
    convolution: Literal["gcn", "gin"]

    @property
    def needs(self) -> Needs:
        return Needs(hops=1, shortest_paths=False, edges=True, eigenvectors=self.laplacian_dim)


def inputs_of(graphs: Graphs) -> dict[str, Any]:
    """The ``INPUTS`` of a network that reads these graphs."""
    features = graphs.node_features, graphs.kind_features, graphs.node_numbers, graphs.edge_numbers
    found = [graphs.featurisation, *(x.shape[1] for x in features)]
    descriptors = 0 if graphs.descriptors is None else graphs.descriptors.shape[1]
    return dict(zip(INPUTS, found, strict=True)) | {"descriptors": descriptors}


def differences(saved: NetworkConfig, asked: NetworkConfig) -> dict[str, str]:
    """The fields in which a checkpoint's weights would not fit, or would mean something else."""

    def values(config: NetworkConfig) -> dict[str, object]:
        return vars(config) | {"out_degree_rows": config.out_degree_rows or config.degree_rows}

    if type(saved) is not type(asked):
        return {"network": "one is a Graphormer, and the other a message-passing network"}
    return {
        name: f"{name} is {value} in the checkpoint, but {values(asked)[name]} here"
        for name, value in values(saved).items()
        if name not in DROPOUTS and value != values(asked)[name]
        if value or not name.endswith("_columns")
    }
