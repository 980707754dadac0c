"""Graphormer as a fairseq model, with an architecture for each preset."""

import logging
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Optional, Self

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model, register_model_architecture

from graphormer.checkpoint import load_checkpoint
from graphormer.errors import InputError, listing
from graphormer.nn.config import PRESETS, GraphormerConfig, differences
from graphormer.nn.model import Graphormer
from graphormer.tasks.config import option

logger = logging.getLogger(__name__)


@dataclass
class ModelFlags(FairseqDataclass):
    """Changes to the preset that ``--arch`` names."""

    encoder_layers: Optional[int] = option(None, "Transformer layers")
    encoder_embed_dim: Optional[int] = option(None, "the model's width")
    encoder_ffn_embed_dim: Optional[int] = option(None, "the FFN's width (default: the model's)")
    encoder_attention_heads: Optional[int] = option(None, "attention heads")
    pre_layernorm: Optional[bool] = option(None, "normalise before each block, not after it")
    multi_hop_max_dist: Optional[int] = option(None, "edges of a path that the edge encoding reads")
    dropout: Optional[float] = option(None, "on residual branches, and in v2 on the input too")
    input_dropout: Optional[float] = option(None, "on the node input")
    attention_dropout: Optional[float] = option(None, "on attention weights")
    act_dropout: Optional[float] = option(None, "inside the FFN")


@register_model("graphormer", dataclass=ModelFlags)
class GraphormerModel(Graphormer, BaseFairseqModel):
    """``--arch graphormer`` is the pretrained checkpoint's architecture, or ``graphormer_base``."""

    @classmethod
    def build_model(cls, flags: Any, task: Any) -> Self:
        if task.from_checkpoint:
            return cls(task.network_config, task.targets)
        if not (path := task.cfg.pretrained_model_name):
            preset = PRESETS.get(flags._name, PRESETS["graphormer_base"])
            return cls(_apply_flags(preset, flags), task.targets)

        pretrained = load_checkpoint(Path(path).expanduser())
        preset = PRESETS.get(flags._name, pretrained.config)
        hops = pretrained.config.multi_hop_max_dist  # a matter of the recipe, not of the preset
        config = _apply_flags(replace(preset, multi_hop_max_dist=hops), flags)
        if found := differences(pretrained.config, config):
            raise InputError(
                f"{path} does not fit --arch {flags._name} and the model's flags:{listing(found)}\n"
                "Use --arch graphormer, without those flags, to take the checkpoint's architecture"
            )
        model = cls(config, task.targets)
        model.encoder.load_state_dict(pretrained.encoder.state_dict())
        logger.info("starting from the encoder of %s, with a new head", path)
        return model

    def train(self, mode: bool = True) -> Self:
        """fairseq asks at every update, and a GPU would idle while each module was visited."""
        return self if mode == self.training else super().train(mode)


def _apply_flags(preset: GraphormerConfig, flags: Any) -> GraphormerConfig:
    names = (field.name for field in fields(ModelFlags) if field.name != "_name")
    given = {name: value for name in names if (value := getattr(flags, name)) is not None}
    if given.get("encoder_embed_dim", preset.encoder_embed_dim) != preset.encoder_embed_dim:
        given.setdefault("encoder_ffn_embed_dim", given["encoder_embed_dim"])
    if "dropout" in given and preset.style == "v2":
        given.setdefault("input_dropout", given["dropout"])
    return replace(preset, **given)


for _name in PRESETS:
    # fairseq wants a function that fills in defaults; build_model takes them from the preset.
    register_model_architecture("graphormer", _name)(lambda flags: None)
