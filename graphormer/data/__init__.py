"""Molecules and files in, packed batches out.

Only ``molecules`` imports RDKit, and it does not import torch. So a finished store is read without
RDKit, and the processes that featurise stay small.
"""
