"""A ``--user-dir`` that adds a stopwatch and the padded reference model to Graphormer's own."""

import graphormer.models

from . import padded, timed

__all__ = ["graphormer", "padded", "timed"]
