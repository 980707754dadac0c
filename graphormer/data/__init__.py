"""Molecules, files and arrays in, packed batches out.

RDKit is imported only to featurise, and without torch. So a finished store is read without RDKit,
and the processes that featurise stay small.
"""

from graphormer.data.registry import register_dataset

__all__ = ["register_dataset"]
