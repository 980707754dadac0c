"""Compares our features with ogb's on every row of a table, and times both featurisers."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from rdkit import rdBase

from graphormer.data.molecules import featurise
from graphormer.data.table import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a table with a smiles column")
    smiles = read_table(parser.parse_args().table, "smiles", []).smiles

    sys.modules["outdated"] = None  # type: ignore[assignment]  # or ogb checks its version online
    from ogb.utils import smiles2graph

    start = time.perf_counter()
    graphs, rejected, _ = featurise(smiles, any_valence=True)
    our_seconds, their_seconds = time.perf_counter() - start, 0.0

    equal = unreadable = 0
    rdBase.DisableLog("rdApp.*")
    for g, text in enumerate(text for index, text in enumerate(smiles) if index not in rejected):
        start = time.perf_counter()
        try:
            theirs = smiles2graph(text)
        except AttributeError:  # its way of saying that RDKit returned None
            unreadable += 1
            continue
        their_seconds += time.perf_counter() - start
        nodes, bonds = (
            slice(*graphs.node_offsets[g : g + 2]),
            slice(*graphs.edge_offsets[g : g + 2]),
        )
        equal += (
            np.array_equal(graphs.node_features[nodes], theirs["node_feat"])
            and np.array_equal(graphs.edges[bonds], theirs["edge_index"].T[::2])
            and np.array_equal(
                graphs.kind_features[graphs.edge_kinds[bonds]], theirs["edge_feat"][::2]
            )
        )

    different = len(graphs) - unreadable - equal
    print(f"{equal:,} rows equal, {different} different, {unreadable} that only we can read")
    print(f"{len(rejected)} rows that we reject")
    our_rate, their_rate = len(smiles) / our_seconds, equal / their_seconds
    print(f"molecules/s on one core: ours {our_rate:,.0f}, ogb {their_rate:,.0f}")
    sys.exit(bool(different or rejected))


if __name__ == "__main__":
    main()
