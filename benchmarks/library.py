"""Prints molecules to pretrain on: the benchmark's training ones, and any of further tables.

None is like a valid or a test molecule of any of its sets, even in another salt or stereoisomer.
"""

import argparse
from pathlib import Path

import pandas as pd
from rdkit import Chem, rdBase

from benchmarks.sets import SETS, read_set
from graphormer.data.tables.labelled import read_table


def skeleton(smiles: str) -> str | None:
    """The largest fragment, without its stereochemistry."""
    molecule = Chem.MolFromSmiles(max(smiles.strip().split("."), key=len))
    return molecule and Chem.MolToSmiles(molecule, isomericSmiles=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("tables", type=Path, nargs="*")
    parser.add_argument("--most", type=int, default=15_000, help="from any one set")
    args = parser.parse_args()
    rdBase.DisableLog("rdApp.*")
    sets = [read_set(name, args.data_dir) for name in SETS]
    seen = {None, *(skeleton(x) for table in sets for x in table.smiles[table.split != "train"])}
    sources = [table.smiles[table.split == "train"] for table in sets]
    sources += [pd.Series(read_table(path, "", []).smiles) for path in args.tables]
    for source in sources:
        for smiles in source.sample(min(len(source), args.most), random_state=0):
            if (key := skeleton(smiles)) not in seen:
                seen.add(key)
                print(smiles.strip())


if __name__ == "__main__":
    main()
