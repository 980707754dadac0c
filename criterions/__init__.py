"""fairseq criterions, installed as ``graphormer.criterions``. Importing this registers them."""

from . import aliases, classification, regression
from .base import GraphCriterion

__all__ = ["GraphCriterion", "aliases", "classification", "regression"]
