"""GCN and GIN as fairseq architectures."""

from fairseq.models import register_model

from graphormer.models.base import FairseqNetwork, NetworkFlags
from graphormer.nn.model import Baseline
from graphormer.nn.presets import BASELINES


@register_model("message_passing", dataclass=NetworkFlags)
class BaselineModel(Baseline, FairseqNetwork):
    flags = NetworkFlags
    presets = BASELINES
    default_preset = "gin_virtual"


BaselineModel.register_presets("message_passing")
