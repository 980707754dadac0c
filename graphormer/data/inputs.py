"""What a program hands to a model: SMILES, or graphs as arrays."""

from collections.abc import Iterable
from typing import Any

from graphormer.data.arrays import graphs_from_arrays, is_graph
from graphormer.data.graphs import FEATURISATION, Graphs
from graphormer.errors import InputError, listing


def graphs_from(items: Iterable[Any], featurisation: str = FEATURISATION) -> Graphs:
    """An unusable item is an error, and is never left out."""
    if isinstance(items, str) or is_graph(items):
        raise InputError("give a list of SMILES or graphs, not one string or graph")
    items = list(items)
    if items and is_graph(items[0]):
        return graphs_from_arrays(items)
    if featurisation != FEATURISATION:
        raise InputError(
            "this model was trained on graphs with features of their own, which cannot be made "
            "from a SMILES. Give it graphs with those features"
        )
    from graphormer.data.molecules import featurise  # imports RDKit

    graphs, rejected, _ = featurise(items)
    if rejected:
        reasons = [f"index {index}: {reason}" for index, reason in rejected.items()]
        raise InputError(f"some SMILES cannot be used:{listing(reasons)}")
    return graphs
