"""What makes any of the networks a fairseq model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Optional, Self

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model_architecture

from graphormer import microsoft
from graphormer.errors import InputError, listing
from graphormer.flags import option
from graphormer.labels import split_rows
from graphormer.nn.config import SWITCHES, NetworkConfig, differences, inputs_of
from graphormer.nn.transfer import start_from


@dataclass
class NetworkFlags(FairseqDataclass):
    """Changes to the preset that ``--arch`` names."""

    encoder_layers: Optional[int] = option(None, "layers")
    encoder_embed_dim: Optional[int] = option(None, "the model's width")
    dropout: Optional[float] = option(None, "on each layer's results, and in v2 on the input too")
    centrality_encoding: Optional[str] = option(None, "on or off")
    laplacian_dim: Optional[int] = option(None, "eigenvectors to add to the node input")
    num_atoms: Optional[int] = option(None, "rows of the table of node categories")
    num_edges: Optional[int] = option(None, "rows of the table of edge categories")
    num_in_degree: Optional[int] = option(None, "rows of the table of in-degrees")
    num_out_degree: Optional[int] = option(None, "rows of the table of out-degrees")


class FairseqNetwork(BaseFairseqModel):
    """An ``--arch`` that is not among the ``presets`` takes the pretrained checkpoint's."""

    flags: ClassVar[type[NetworkFlags]]
    presets: ClassVar[Mapping[str, NetworkConfig]]
    default_preset: ClassVar[str]

    @classmethod
    def build_model(cls, flags: Any, task: Any) -> Self:
        if task.from_checkpoint:
            config = task.network_config
            if found := differences(config, cls._configured(config, flags)):
                raise InputError(
                    f"--model-overrides cannot change a trained model:{listing([*found.values()])}"
                )
            return cls(config, task.targets)
        preset = cls.presets.get(flags._name, cls.presets[cls.default_preset])
        if pretrained := task.pretrained:
            saved = vars(pretrained.config)
            if type(pretrained.config) is not type(preset):
                raise InputError(
                    f"--arch {flags._name} is another kind of network than the pretrained one. "
                    "A Graphormer needs --arch graphormer, and a baseline --arch message_passing"
                )
            # Switches are a matter of the recipe, not of the preset.
            kept = saved if flags._name not in cls.presets else saved.keys() & SWITCHES
            preset = replace(preset, **{name: saved[name] for name in kept})

        config = replace(cls._configured(preset, flags), **inputs_of(task.store.graphs))
        model = cls(config, task.targets)
        if model.descriptors:
            rows = split_rows(task.store, task.cfg.train_subset)
            model.descriptors.scale.fit(torch.from_numpy(task.store.graphs.descriptors[rows]))
        if pretrained:
            start_from(pretrained, model, task.cfg.load_pretrained_model_output_layer)
        return model

    @classmethod
    def _configured(cls, preset: NetworkConfig, flags: Any) -> NetworkConfig:
        values = {field.name: getattr(flags, field.name, None) for field in fields(cls.flags)}
        given = {name: value for name, value in values.items() if value is not None}
        return replace(preset, **cls.changes(preset, given))

    @classmethod
    def changes(cls, preset: Any, given: dict[str, Any]) -> dict[str, Any]:
        """The fields of the configuration that the ``given`` flags set."""
        alike = {name: value for name, value in given.items() if name in vars(preset)}
        return microsoft.translate_flags(given) | alike

    @classmethod
    def register_presets(cls, model_name: str) -> None:
        for name in cls.presets:
            # fairseq wants a function that fills in defaults; build_model has them from the preset.
            register_model_architecture(model_name, name)(lambda flags: None)

    def train(self, mode: bool = True) -> Self:
        """fairseq asks at every update, and a GPU would idle while each module was visited."""
        return self if mode == self.training else super().train(mode)
