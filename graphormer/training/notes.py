"""What the user should know of a file that can be trained on."""

from collections.abc import Iterator

import numpy as np

from graphormer.data.store import Store
from graphormer.data.tables.labelled import Table
from graphormer.targets import TargetKind


def notes_on_labels(table: Table, kind: TargetKind) -> Iterator[str]:
    values = np.unique(table.labels[~np.isnan(table.labels)])
    if kind == "regression" and len(values) <= 10 and np.array_equal(values, range(len(values))):
        yield f"The labels are 0 to {len(values) - 1}. If those are classes, add --kind multiclass."
    if unlabelled := np.isnan(table.labels).all(1).sum():
        yield f"Rows without a label or a SMILES, left out: {unlabelled:,}."
    yield from table.notes


def notes_on_molecules(store: Store) -> Iterator[str]:
    if store.skipped:
        yield f"Unusable molecules, left out: {len(store.skipped):,}, first {store.skipped[0]}."
    identities = np.fromiter(store.graphs.identities(), np.int64, len(store.graphs))
    in_each = np.concatenate([np.unique(identities[rows]) for rows in store.splits.values()])
    distinct, splits = np.unique(in_each, return_counts=True)
    if len(straddling := distinct[splits > 1]):
        is_first = identities == identities[np.isin(identities, straddling).argmax()]
        first = " and ".join(
            f"row {row} ({split})"
            for split, rows in store.splits.items()
            for row in store.row_numbers[rows[is_first[rows]][:1]]
        )
        yield (
            f"Molecules that are in more than one split: {len(straddling):,}, first {first}. They "
            "make the scores too good; a scaffold split keeps duplicates together."
        )
