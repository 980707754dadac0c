"""The ZINC benchmark's 12,000 graphs, with its own atom and bond ids, from two tables."""

from pathlib import Path
from typing import Any

import numpy as np

from graphormer.data.arrays import store_from_arrays
from graphormer.data.splits import named_split
from graphormer.data.store import Store
from graphormer.data.tables.labelled import read_table
from graphormer.errors import InputError

_TARGET = "logP_SA_cycle_normalized"


def open_zinc_tables(folder: Path) -> Store:
    table = read_table(folder / "zinc12k.csv.gz", "smiles", [_TARGET], "split")
    path = folder / "zinc12k_graphs.csv.gz"
    atoms, bonds = (read_table(path, column, []).smiles for column in ("atom_type", "bonds"))
    if len(atoms) != len(table.labels):
        raise InputError(f"{path} has {len(atoms):,} graphs, for {len(table.labels):,} labels")
    graphs = map(_graph, atoms, bonds, table.labels)
    try:
        splits = named_split(np.array(table.split_names))
        return store_from_arrays(graphs, splits, [_TARGET])
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _graph(atoms: str, bonds: str, labels: Any) -> dict[str, Any]:
    """``atoms`` is like ``0 1 0``, and ``bonds`` like ``0-1-2 1-2-1``: two atoms, then a type."""
    triples = np.array([bond.split("-") for bond in bonds.split()] or np.empty((0, 3)), np.int64)
    first, second, kinds = triples.T
    return {
        "x": np.array(atoms.split(), np.int64),
        "edge_index": [first, second],
        "edge_attr": kinds,
        "y": labels,
        "directed": False,
    }
