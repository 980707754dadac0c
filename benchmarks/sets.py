"""The accuracy benchmark's data sets, each as SMILES, one label and its usual split."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd


class DataSet(NamedTuple):
    file: str  # in the data folder
    target: str
    metric: str


SETS = {
    "esol": DataSet("ogbg_molesol", "measured log solubility in mols per litre", "rmse"),
    "freesolv": DataSet("ogbg_molfreesolv", "expt", "rmse"),
    "bbbp": DataSet("ogbg_molbbbp", "p_np", "auc"),
    "molhiv": DataSet("ogbg_molhiv", "HIV_active", "auc"),
    "qm9": DataSet("qm9.csv.gz", "gap", "mae"),
    "zinc": DataSet("zinc12k/zinc12k.csv.gz", "logP_SA_cycle_normalized", "mae"),
}


def read_set(name: str, data_dir: Path) -> pd.DataFrame:
    """The columns ``smiles``, ``y`` and ``split``."""
    if (path := data_dir / SETS[name].file).is_dir():
        table = pd.read_csv(path / "mapping/mol.csv.gz").assign(split="")
        for split in ("train", "valid", "test"):
            rows = pd.read_csv(path / f"split/scaffold/{split}.csv.gz", header=None)[0]
            table.loc[rows, "split"] = split
    else:
        table = pd.read_csv(path).replace({"split": {"val": "valid"}})
    return table.rename(columns={SETS[name].target: "y"})[["smiles", "y", "split"]]
