"""fairseq tasks, installed as ``graphormer.tasks``. Importing this registers them."""

from .graph_prediction import GraphPredictionTask

__all__ = ["GraphPredictionTask"]
