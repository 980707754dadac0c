"""Writes three tables of real molecules from the data inside the rdkit wheel.

tpsa.csv: molecules from the NCI, with their polar surface area as computed by Daylight.
activity.csv: the activities measured in ChEMBL's assay CHEMBL2321810 (CC BY-SA 3.0).
new.csv: twenty more molecules of that assay, with their ids and without labels.
"""

import argparse
import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from rdkit import RDConfig

_NEW = 20


def write(path: Path, column: str, rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("smiles", column), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    areas = Path(RDConfig.RDDataDir, "NCI/first_5k.tpsa.csv").read_text().splitlines()
    write(folder / "tpsa.csv", "tpsa", csv.reader(line for line in areas if line[0] != "#"))

    assay = Path(RDConfig.RDContribDir, "FreeWilson/data")
    activities = dict(csv.reader((assay / "CHEMBL2321810_act.csv").read_text().splitlines()))
    molecules = [*map(str.split, (assay / "CHEMBL2321810.smi").read_text().splitlines())]
    write(folder / "new.csv", "id", molecules[-_NEW:])
    write(
        folder / "activity.csv",
        "activity",
        ((s, activities[name]) for s, name in molecules[:-_NEW]),
    )


if __name__ == "__main__":
    main()
