"""Graphormer, the graph Transformer for molecular property prediction.

The names in ``__all__`` are the public API. They load on first use, so that importing the package
costs nothing, and none of them imports fairseq.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphormer.checkpoint import load_checkpoint
    from graphormer.errors import InputError
    from graphormer.nn.config import GraphormerConfig
    from graphormer.nn.model import Graphormer
    from graphormer.nn.presets import PRESETS
    from graphormer.prediction.loading import load
    from graphormer.prediction.predictor import Predictor
    from graphormer.targets import Targets

__version__ = "0.1.0"
__all__ = [
    "PRESETS",
    "Graphormer",
    "GraphormerConfig",
    "InputError",
    "Predictor",
    "Targets",
    "load",
    "load_checkpoint",
]

_MODULES = {
    "PRESETS": "nn.presets",
    "Graphormer": "nn.model",
    "GraphormerConfig": "nn.config",
    "InputError": "errors",
    "Predictor": "prediction.predictor",
    "Targets": "targets",
    "load": "prediction.loading",
    "load_checkpoint": "checkpoint",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
