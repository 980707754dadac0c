"""The user's own table of SMILES and labels."""

from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from graphormer.data.graphs import MAX_NODES, short_digest
from graphormer.data.splits import named_split, random_split, scaffold_split
from graphormer.data.store import Store, StoreWriter
from graphormer.data.tables.labelled import Table, read_table
from graphormer.errors import InputError


@dataclass(frozen=True)
class FileSource:
    """A row whose molecule cannot be used is skipped, together with its labels, and listed."""

    path: Path
    smiles_column: str
    target_columns: tuple[str, ...]
    split_column: str | None = None
    split_method: str = "scaffold"  # or "random"; counts only without a split column
    split_seed: int = 0
    max_nodes: int = MAX_NODES
    skip_censored: bool = False
    skip_unlabelled: bool = False
    canonical: bool = True
    descriptors: bool = False
    table: Table | None = field(default=None, compare=False, repr=False)  # if it has been read

    @property
    def name(self) -> str:
        return self.path.name

    def files(self) -> list[Path]:
        return [self.path]

    def options(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("path", "table")}

    def read(self) -> Table:
        columns = self.smiles_column, self.target_columns, self.split_column
        return self.table or read_table(self.path, *columns, skip_censored=self.skip_censored)

    def smiles(self, store: Store) -> list[str]:
        table = self.read()
        return [table.smiles[at] for at in table.row_numbers.searchsorted(store.row_numbers)]

    def write(self, writer: StoreWriter) -> None:
        from graphormer.data.journal import featurise_resumably  # imports RDKit

        table = self.read()
        rows = np.flatnonzero(~(self.skip_unlabelled & np.isnan(table.labels).all(1)))
        if not len(rows):
            raise InputError(f"{self.path}: no row has a label")
        by_scaffold = self.split_column is None and self.split_method == "scaffold"
        rejected, scaffolds = {}, array("q")
        for chunk in featurise_resumably(
            [table.smiles[row] for row in rows],
            writer.journal,
            canonical=self.canonical,
            max_nodes=self.max_nodes,
            scaffolds=by_scaffold,
            descriptors=self.descriptors,
        ):
            writer.add(chunk.graphs)
            rejected.update(chunk.rejected)
            scaffolds.extend(short_digest(scaffold.encode()) for scaffold in chunk.scaffolds)

        skipped = [f"row {table.row_numbers[rows[at]]}: {why}" for at, why in rejected.items()]
        kept = np.delete(rows, list(rejected))
        if not len(kept):
            raise InputError(f"{self.path}: no row has a usable molecule; {skipped[0]}")
        if by_scaffold:
            splits = scaffold_split(scaffolds, self.split_seed)
        elif self.split_column is None:
            splits = random_split(len(kept), self.split_seed)
        else:
            splits = named_split(np.array(table.split_names)[kept])
        writer.finish(
            labels=table.labels[kept],
            row_numbers=table.row_numbers[kept],
            splits=splits,
            target_names=table.target_names,
            class_names=table.class_names,
            skipped=skipped,
        )
