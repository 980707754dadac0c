"""fairseq criterions, installed as ``graphormer.criterions``. Importing this registers them."""

from . import aliases, classification, pretraining, regression
from .base import GraphCriterion

__all__ = ["GraphCriterion", "aliases", "classification", "pretraining", "regression"]
