"""The user's own table of SMILES and labels."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from graphormer.data.graphs import MAX_NODES
from graphormer.data.splits import named_split, random_split, scaffold_split
from graphormer.data.store import Store, StoreWriter
from graphormer.data.table import read_table
from graphormer.errors import InputError, listing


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

    @property
    def name(self) -> str:
        return self.path.name

    def files(self) -> list[Path]:
        return [self.path]

    def options(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "path"}

    def smiles(self, store: Store) -> list[str]:
        table = read_table(self.path, self.smiles_column, self.target_columns)
        return [table.smiles[at] for at in table.row_numbers.searchsorted(store.row_numbers)]

    def write(self, writer: StoreWriter) -> None:
        from graphormer.data.molecules import featurise_in_parallel  # imports RDKit

        table = read_table(self.path, self.smiles_column, self.target_columns, self.split_column)
        by_scaffold = self.split_column is None and self.split_method == "scaffold"
        rejected, scaffolds = {}, []
        for chunk in featurise_in_parallel(
            table.smiles, max_nodes=self.max_nodes, scaffolds=by_scaffold
        ):
            writer.add(chunk.graphs)
            rejected.update(chunk.rejected)
            scaffolds += chunk.scaffolds

        skipped = [f"row {table.row_numbers[index]}: {why}" for index, why in rejected.items()]
        kept = np.delete(np.arange(len(table.smiles)), list(rejected))
        if not len(kept):
            raise InputError(f"{self.path}: no row has a usable molecule:{listing(skipped)}")
        if by_scaffold:
            splits = scaffold_split(scaffolds)
        elif self.split_column is None:
            splits = random_split(len(kept), self.split_seed)
        else:
            splits = named_split(np.array(table.split_names)[kept])
        writer.finish(
            labels=table.labels[kept],
            row_numbers=table.row_numbers[kept],
            splits=splits,
            target_names=self.target_columns,
            skipped=skipped,
        )
