"""Graphormer as a fairseq model, with an architecture for each preset."""

from dataclasses import dataclass
from typing import Any, Optional

from fairseq.models import register_model
from torch import Tensor

from graphormer import microsoft
from graphormer.errors import InputError
from graphormer.flags import flag, option
from graphormer.models.base import FairseqNetwork, NetworkFlags
from graphormer.nn.model import Graphormer
from graphormer.nn.presets import PRESETS


@dataclass
class ModelFlags(NetworkFlags):
    encoder_ffn_embed_dim: Optional[int] = option(None, "the FFN's width (default: the model's)")
    encoder_attention_heads: Optional[int] = option(None, "attention heads")
    pre_layernorm: Optional[bool] = option(None, "normalise before each block, not after it")
    activation_fn: Optional[str] = option(None, "in the FFN, and in v2's head")
    input_dropout: Optional[float] = option(None, "on the node input")
    attention_dropout: Optional[float] = option(None, "on attention weights")
    act_dropout: Optional[float] = option(None, "inside the FFN")

    spatial_encoding: Optional[str] = option(None, "on, adjacency or off")
    edge_encoding: Optional[str] = option(None, "on, bonds, nodes, values or off")
    multi_hop_max_dist: Optional[int] = option(None, "edges of a path that the edge encoding reads")
    spatial_pos_max: Optional[int] = option(None, "mask pairs that are at least this far apart")
    num_spatial: Optional[int] = option(None, "rows of the table of distances")
    num_edge_dis: Optional[int] = option(None, "hop matrices")

    node_walk_steps: Optional[int] = option(None, "steps of the return probabilities, or 0")
    pair_walk_steps: Optional[int] = option(None, "steps of the pairs' walk probabilities, or 0")
    resistance_encoding: Optional[str] = option(None, "on or off")
    ring_encoding: Optional[str] = option(None, "on or off")
    bias_gain: Optional[float] = option(None, "a factor on the attention bias")

    # For Microsoft's command lines.
    edge_type: Optional[str] = option(None, "any but multi_hop means --edge-encoding bonds")
    encoder_normalize_before: Optional[bool] = option(None, "always so in the v2 presets")
    apply_graphormer_init: Optional[bool] = option(None, "always so in the v2 presets")


@register_model("graphormer", dataclass=ModelFlags)
class GraphormerModel(Graphormer, FairseqNetwork):
    flags = ModelFlags
    presets = PRESETS
    default_preset = "graphormer_base"

    @classmethod
    def changes(cls, preset: Any, given: dict[str, Any]) -> dict[str, Any]:
        for name in ("encoder_normalize_before", "apply_graphormer_init"):
            if given.get(name) and preset.style != "v2":
                raise InputError(f"{flag(name)} describes the v2 presets, and not the paper's")
        found = super().changes(preset, given)
        if found.get("encoder_embed_dim", preset.encoder_embed_dim) != preset.encoder_embed_dim:
            found.setdefault("encoder_ffn_embed_dim", found["encoder_embed_dim"])
        if "dropout" in found and preset.style == "v2":
            found.setdefault("input_dropout", found["dropout"])
        return found

    def upgrade_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        if microsoft.has_their_names(state_dict):
            translated = microsoft.translate_weights(state_dict, like=self.state_dict())
            state_dict.clear()
            state_dict.update(translated)


GraphormerModel.register_presets("graphormer")
