"""What the plus presets add to the paper's model."""

from torch import Tensor, nn

from graphormer.data.batch import LARGEST_RING, Batch
from graphormer.nn.config import GraphormerConfig
from graphormer.ops.lookup import lookup

_RING_ROWS = LARGEST_RING + 1
_GAIN = 8  # a typical probability is a tenth, and would be learned from slowly


def node_encodings(config: GraphormerConfig) -> dict[str, nn.Module]:
    found: dict[str, nn.Module] = {}
    if config.node_walk_steps:
        found["walks"] = LinearEncoding("returns", config.node_walk_steps, config.encoder_embed_dim)
    if config.ring_encoding == "on":
        found["rings"] = NodeRingEncoding(config)
    return found


def pair_encodings(config: GraphormerConfig) -> dict[str, nn.Module]:
    found: dict[str, nn.Module] = {}
    heads = config.encoder_attention_heads
    if config.pair_walk_steps:
        found["walks"] = LinearEncoding("reaches", config.pair_walk_steps, heads)
    if config.resistance_encoding == "on":
        found["resistance"] = LinearEncoding("closeness", 1, heads)
    if config.ring_encoding == "on":
        found["rings"] = PairRingEncoding(config)
    return found


class LinearEncoding(nn.Module):
    """A linear map of one of the batch's fields, whose values lie between 0 and 1."""

    def __init__(self, field: str, columns: int, size: int) -> None:
        super().__init__()
        self.field, self.map = field, nn.Linear(columns, size, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        return self.map(_GAIN * getattr(batch, self.field).to(self.map.weight.dtype))


class NodeRingEncoding(nn.Module):
    """A vector for the size of a node's smallest ring, plus one for its largest."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.sizes = nn.Embedding(2 * _RING_ROWS, config.encoder_embed_dim)

    def forward(self, batch: Batch) -> Tensor:
        return lookup(self.sizes.weight, batch.node_rings, rows_per_term=_RING_ROWS)


class PairRingEncoding(nn.Module):
    """A bias for the size of a pair's smallest common ring. Bonded pairs have their own."""

    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        self.sizes = nn.Embedding(2 * _RING_ROWS, config.encoder_attention_heads)

    def forward(self, batch: Batch) -> Tensor:
        rows = batch.pair_rings + _RING_ROWS * (batch.distances == 1)[:, None]
        return lookup(self.sizes.weight, rows)
