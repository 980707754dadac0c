"""The model, as plain torch modules.

Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", NeurIPS 2021.
Shapes are in the terms of ``Batch``: ``G`` graphs, ``T`` tokens and ``P`` pairs.
"""
