"""The flags that name a data set, for fairseq's commands and our own alike."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from graphormer.data.graphs import MAX_NODES
from graphormer.flags import flag, option


@dataclass
class DataFlags:
    dataset_source: str = option("auto", "file for a table; with ogb or pyg too, the name decides")
    dataset_name: str = option("", "the set's name, or the table's path")
    data_dir: str = option("data", "the folder that holds named sets, or receives them")
    cache_dir: str = option("", "where stores are kept (default: ~/.cache/graphormer)")
    user_data_dir: str = option("", "a folder of modules that call register_dataset")
    max_nodes: int = option(MAX_NODES, "skip a table's molecules with more atoms")

    smiles_column: str = option("", "the table's column of SMILES (default: found by itself)")
    target_columns: str = option("", "the table's columns of labels, separated by commas")
    split_column: str = option("", "the table's column that says train, valid or test")
    split_method: str = option("scaffold", "scaffold or random, for a table without such a column")
    split_seed: int = option(0, "the seed of a table's split; scaffold with 0 is OGB's")
    censored: str = option("stop", "stop or skip, at a label such as >10000")
    unlabelled: str = option("keep", "keep or skip a table's rows that have no label at all")
    atom_order: str = option("canonical", "canonical or written, for a table's molecules")
    descriptors: str = option("off", "on or off: RDKit's descriptors as inputs, for a table")
    seed: int = option(1, "the run's seed, which splits graphs that come without a split")

    @property
    def cache_path(self) -> Path | None:
        return Path(self.cache_dir).expanduser() if self.cache_dir else None

    def as_arguments(self) -> list[str]:
        """Those that were changed, but for the seed. The ``=`` lets a value start with ``-``."""
        given = {
            f.name: x for f in fields(self) if (x := getattr(self, f.name)) not in (f.default, "")
        }
        return [f"{flag(name)}={value}" for name, value in given.items() if name != "seed"]

    def for_model(self, *, canonical: bool, descriptors: bool) -> Self:
        """A trained model reads molecules in the way that it was trained on."""
        order = "canonical" if canonical else "written"
        return replace(self, atom_order=order, descriptors="on" if descriptors else "off")


CHOICES = {
    "split_method": ("scaffold", "random"),
    "censored": ("stop", "skip"),
    "unlabelled": ("keep", "skip"),
    "atom_order": ("canonical", "written"),
    "descriptors": ("on", "off"),
}


def data_flags(settings: Mapping[str, Any]) -> DataFlags:
    """Those of ``settings`` that are about the data."""
    return DataFlags(**{f.name: settings[f.name] for f in fields(DataFlags) if f.name in settings})
