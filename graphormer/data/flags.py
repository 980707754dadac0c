"""The flags that name a data set, for fairseq's commands and our own alike."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from graphormer.data.graphs import MAX_NODES
from graphormer.flags import option


@dataclass
class DataFlags:
    dataset_source: str = option("auto", "file for a table; with ogb or pyg too, the name decides")
    dataset_name: str = option("", "the set's name, or the table's path")
    data_dir: str = option("data", "the folder that holds named sets, or receives them")
    cache_dir: str = option("", "where stores are kept (default: ~/.cache/graphormer)")
    user_data_dir: str = option("", "a folder of modules that call register_dataset")
    max_nodes: int = option(MAX_NODES, "skip a table's molecules with more atoms")

    smiles_column: str = option("smiles", "the table's column of SMILES")
    target_columns: str = option("", "the table's columns of labels, separated by commas")
    split_column: str = option("", "the table's column that says train, valid or test")
    split_method: str = option("scaffold", "scaffold or random, for a table without such a column")
    split_seed: int = option(0, "the seed of a table's random split")
    seed: int = option(1, "the run's seed, which splits graphs that come without a split")


def data_flags(settings: Mapping[str, Any]) -> DataFlags:
    """Those of ``settings`` that are about the data."""
    return DataFlags(**{f.name: settings[f.name] for f in fields(DataFlags) if f.name in settings})
