"""What a program hands to a model: SMILES, RDKit's molecules, or graphs as arrays."""

from collections.abc import Iterable
from typing import Any

from graphormer.data.arrays import graphs_from_arrays, is_graph
from graphormer.data.graphs import Graphs
from graphormer.errors import InputError, listing


def as_list(items: Iterable[Any]) -> list[Any]:
    if isinstance(items, str) or is_graph(items) or not isinstance(items, Iterable):
        raise InputError("give a list of SMILES, molecules or graphs, even if there is only one")
    if len(getattr(items, "shape", [0])) != 1:  # a data frame would give its columns' names
        raise InputError("give a list or one column, not a whole table")
    return list(items)


def graphs_from(items: list[Any], **reading: Any) -> Graphs:
    """An unusable item is an error, and is never left out. ``reading`` goes to ``featurise``."""
    if items and is_graph(items[0]):
        return graphs_from_arrays(items)
    from graphormer.data.molecules import featurise  # imports RDKit

    graphs, rejected, _ = featurise(items, **reading)
    if rejected:
        reasons = [f"index {index}: {reason}" for index, reason in rejected.items()]
        raise InputError(f"some SMILES cannot be used:{listing(reasons)}")
    return graphs
