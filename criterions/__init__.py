"""fairseq criterions, installed as ``graphormer.criterions``. Importing this registers them."""

from . import classification, regression
from .base import GraphCriterion

__all__ = ["GraphCriterion", "classification", "regression"]
