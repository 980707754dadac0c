"""fairseq tasks, installed as ``graphormer.tasks``. Importing this registers them."""

from .graph_prediction import GraphPredictionTask
from .with_flag import WithFlagTask

__all__ = ["GraphPredictionTask", "WithFlagTask"]
