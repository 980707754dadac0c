"""Prints molecules to pretrain on: the benchmark's training ones, and any of further tables.

None has the largest fragment of any set's valid or test molecule, in any charge or stereoisomer.
"""

import argparse
from pathlib import Path

import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem.MolStandardize import rdMolStandardize

from benchmarks.sets import SETS, read_set
from graphormer.data.tables.labelled import read_table

_UNCHARGER = rdMolStandardize.Uncharger()


def skeleton(smiles: str) -> str | None:
    """The fragment with the most atoms, without charges or stereochemistry."""
    if (molecule := Chem.MolFromSmiles(smiles.strip())) is None:
        return None
    largest = max(
        Chem.GetMolFrags(molecule, asMols=True), key=Chem.Mol.GetNumAtoms, default=molecule
    )
    return Chem.MolToSmiles(_UNCHARGER.uncharge(largest), isomericSmiles=False)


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
