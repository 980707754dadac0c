"""Molecules/s on one core: from SMILES to a store beside ogb's featuriser, and from it to batches.

Every row's features are first compared with ogb's, and a batch's distances with RDKit's.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rdkit import Chem, rdBase

from graphormer.data.batch import UNREACHABLE, Needs, pack
from graphormer.data.bundle import bundle
from graphormer.data.graphs import Graphs
from graphormer.data.prepare import prepare
from graphormer.data.store import Store
from graphormer.data.tables.labelled import read_table

from .common import LABEL_COLUMNS, Row, parser_for, report, source_of

LEAST_SPEED_UP = 2
LEAST_PCQM_BATCHING = 100_000
BATCH, HOPS, BATCHES = 1024, 5, 100


def check_features(graphs: Graphs, expected: list[dict[str, Any]]) -> None:
    assert len(graphs) == len(expected), "we and ogb read different rows"
    for g, theirs in enumerate(expected):
        nodes, bonds = (slice(*x[g : g + 2]) for x in (graphs.node_offsets, graphs.edge_offsets))
        bond_features = graphs.kind_features[graphs.edge_kinds[bonds]]
        assert np.array_equal(graphs.node_features[nodes], theirs["node_feat"]), g
        assert np.array_equal(graphs.edges[bonds], theirs["edge_index"].T[::2]), g
        assert np.array_equal(bond_features, theirs["edge_feat"][::2]), g


def check_distances(graphs: Graphs, smiles: list[str]) -> None:
    for row, text in enumerate(smiles[:BATCH]):
        expected = Chem.GetDistanceMatrix(Chem.MolFromSmiles(text))
        found = pack(graphs, [row], Needs(HOPS)).distances.view(len(expected) + 1, -1)[1:, 1:]
        assert np.array_equal(found, np.where(expected < 1e6, expected, UNREACHABLE)), text


def batching_rate(store: Store) -> float:
    """Paths, packing and bundling: all that is done for a batch while training."""
    batches = np.random.default_rng(0).choice(len(store.graphs), (BATCHES, BATCH))
    start = time.perf_counter()
    for rows in batches:
        bundle(pack(store.graphs, rows, Needs(HOPS)), torch.from_numpy(store.labels[rows]))
    return batches.size / (time.perf_counter() - start)


def measure(name: str, table: Path, cache: Path) -> list[Row]:
    sys.modules["outdated"] = None  # type: ignore[assignment]  # or ogb checks its version online
    from ogb.utils import smiles2graph

    start = time.perf_counter()
    store = prepare(source_of(name, table), cache)
    ours = len(store.graphs) / (time.perf_counter() - start)

    smiles = [text for text in read_table(table, "smiles", []).smiles if Chem.MolFromSmiles(text)]
    start = time.perf_counter()
    expected = list(map(smiles2graph, smiles))
    theirs = len(smiles) / (time.perf_counter() - start)
    check_features(store.graphs, expected)
    check_distances(store.graphs, smiles)

    featurising: Row = {"work": f"SMILES to store, {name}", "ours": ours, "ogb": theirs}
    featurising |= {"speed-up": ours / theirs, "target": LEAST_SPEED_UP * theirs}
    batching: Row = {"work": f"paths and packing, {name}", "ours": batching_rate(store)}
    if name == "pcqm":
        batching["target"] = LEAST_PCQM_BATCHING
    rows = [featurising, batching]
    return [row | {"met": row["ours"] >= row["target"]} if "target" in row else row for row in rows]


def main() -> None:
    args = parser_for(__doc__, *LABEL_COLUMNS).parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # joblib then starts no workers
    torch.set_num_threads(1)
    rdBase.DisableLog("rdApp.*")
    import graphormer.data.molecules  # noqa: F401 (importing is not part of the work)

    with tempfile.TemporaryDirectory() as cache:
        rows = [
            row for name in LABEL_COLUMNS for row in measure(name, getattr(args, name), Path(cache))
        ]
    report(sorted(rows, key=lambda row: row["work"][0]), "molecules/s", args.json, gpu=False)


if __name__ == "__main__":
    main()
