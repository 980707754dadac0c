"""The accuracy benchmark, on a small set in OGB's layout."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import accuracy, library
from benchmarks.sets import SETS

from .helpers import read_scores
from .toy_table import LABELS, ROWS, SMILES, SPLIT


def test_its_table_has_the_mean_and_spread_of_each_seeds_test_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    folder, out = tmp_path / SETS["esol"].file, tmp_path / "out"
    tables = {f"split/scaffold/{name}": pd.Series(rows) for name, rows in ROWS.items()}
    tables["mapping/mol"] = pd.DataFrame({"smiles": SMILES, SETS["esol"].target: LABELS["mass"]})
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / f"{name}.csv.gz", index=False, header=name == "mapping/mol")
    flags = f"--sets esol --seeds 1 2 --jobs 2 --test --epochs 1 --cpu --cache-dir {tmp_path}"
    accuracy.main([str(tmp_path), str(out), *flags.split()])

    saved = [pd.read_csv(out / f"esol/seed{seed}/test_predictions.csv") for seed in (1, 2)]
    errors = [np.sqrt(np.mean((table.pred_y - table.y) ** 2)) for table in saved]
    (row,) = read_scores((out / "scores.md").read_text())
    found = [*map(float, row["test"].split("±"))]
    np.testing.assert_allclose(found, [np.mean(errors), np.std(errors, ddof=1)], atol=0.1)
    assert saved[0].smiles.tolist() == np.array(SMILES)[SPLIT == "test"].tolist()


def test_the_library_has_no_salt_or_stereoisomer_of_a_held_out_molecule(monkeypatch, capsys):
    smiles = {
        "train": ["CCCO", "C[C@H](N)O.Cl", "OCCC", "[NH3+]CC.[Cl-]", "?"],
        "test": ["C[C@@H](N)O"],
    }
    rows = [(x, split) for split, part in (smiles | {"valid": ["CCN"]}).items() for x in part]
    table = pd.DataFrame(rows, columns=["smiles", "split"])
    monkeypatch.setattr(library, "read_set", lambda *_: table)
    monkeypatch.setattr(sys, "argv", ["library", "data"])
    library.main()
    assert capsys.readouterr().out in ("CCCO\n", "OCCC\n")
