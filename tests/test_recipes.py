"""The experiments' scripts, run for real on small folders in their official layouts."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from ogb.graphproppred import Evaluator
from ogb.lsc import PCQM4MEvaluator, PCQM4Mv2Evaluator

from graphormer import load_checkpoint
from graphormer.cli import main

from .fairseq_runs import TINY
from .helpers import read_scores
from .ogb_folders import write, write_graph_set, write_pcqm
from .test_parity import VECTORS
from .toy_table import LABELS, ROWS, SMILES, train

SCRIPTS = Path(__file__).parents[1] / "scripts"
GAPS = np.where(np.isin(np.arange(len(SMILES)), ROWS["test"]), np.nan, LABELS["count N"] + 5)


@pytest.fixture
def experiment(tmp_path):
    """Runs a script, and returns the table that it kept."""

    def run(name, *arguments, **environment):
        places = ["--data-dir", tmp_path, "--cache-dir", tmp_path, "--save-dir", tmp_path / "a run"]
        command = [SCRIPTS / name, *arguments, *places, "--cpu", "--max-update", 4]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        done = subprocess.run(
            [*map(str, command), "--batch-size", "24"],
            env=os.environ | environment | {"PATH": path, "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        table = (tmp_path / "a run/scores.md").read_text()
        assert table in done.stdout
        return read_scores(table)

    return run


def predictions(checkpoint, split):
    return load_checkpoint(checkpoint).predict([SMILES[row] for row in ROWS[split]])


def assert_ogb_would_write_it(path, save):
    """OGB's evaluators take only a whole test split, so this compares names, keys and types."""
    (theirs := path.parent / "theirs").mkdir(exist_ok=True)
    save(str(theirs))
    ours, theirs = np.load(path), np.load(theirs / path.name)
    assert ours.files == theirs.files
    assert (ours["y_pred"].dtype, ours["y_pred"].ndim) == (theirs["y_pred"].dtype, 1)


def test_pcqm4m_gives_a_mean_and_deviation_over_seeds_and_their_submission(experiment, tmp_path):
    write_pcqm(tmp_path / "pcqm4m_kddcup2021", SMILES, GAPS, ROWS)
    (row,) = experiment("pcqm4m.sh", "small", *TINY, "--lr", 0.01, SEEDS="1 5")
    seeds = [tmp_path / f"a run/seed{seed}/checkpoint_best.pt" for seed in (1, 5)]
    evaluator, truth = PCQM4MEvaluator(), GAPS[ROWS["valid"]]
    maes = [
        evaluator.eval({"y_true": truth, "y_pred": predictions(seed, "valid")[:, 0]})["mae"]
        for seed in seeds
    ]
    assert [*row][2:] == ["seeds", "valid mae"]
    assert row["valid mae"] == f"{np.mean(maes):.4f} ± {np.std(maes, ddof=1):.4f}"
    assert maes[0] != maes[1]

    path = tmp_path / "a run/y_pred_pcqm4m.npz"
    mean = np.mean([predictions(seed, "test")[:, 0] for seed in seeds], axis=0)
    np.testing.assert_allclose(np.load(path)["y_pred"], mean, rtol=1e-6)
    whole = {"y_pred": np.zeros(377_423)}
    assert_ogb_would_write_it(path, lambda folder: evaluator.save_test_submission(whole, folder))


def test_pcqm4mv2_submits_either_test_split_in_its_own_order(experiment, tmp_path):
    tests = {"test-dev": ROWS["test"][:5], "test-challenge": ROWS["test"][:4:-1].copy()}
    splits = {"train": ROWS["train"], "valid": ROWS["valid"], **tests}
    write_pcqm(tmp_path / "pcqm4m-v2", SMILES, GAPS, splits)
    experiment("pcqm4mv2.sh", "base", *TINY)
    checkpoint, out = tmp_path / "a run/seed1/checkpoint_best.pt", tmp_path / "a run"
    main(["submit", str(checkpoint), "--out", str(out), "--split", "test-challenge"])
    for split, rows in tests.items():
        path = out / f"y_pred_pcqm4m-v2_{split}.npz"
        expected = load_checkpoint(checkpoint).predict([SMILES[row] for row in rows])[:, 0]
        np.testing.assert_allclose(np.load(path)["y_pred"], expected, rtol=1e-6)
        whole = {"y_pred": np.zeros({"test-dev": 147_037, "test-challenge": 147_432}[split])}
        save = partial(PCQM4Mv2Evaluator().save_test_submission, whole, mode=split)
        assert_ogb_would_write_it(path, save)
    with pytest.raises(SystemExit, match="has no split valid to submit"):
        main(["submit", str(checkpoint), "--out", str(out), "--split", "valid"])


def test_molpcba_scores_as_ogbs_evaluator_does(experiment, tmp_path):
    random = np.random.default_rng(0)
    labels = random.choice([0, 1, np.nan], (len(SMILES), 128), p=[0.5, 0.1, 0.4])
    tasks = {f"PCBA-{number}": column for number, column in enumerate(labels.T)}
    write_graph_set(tmp_path / "ogbg_molpcba", SMILES, tasks, ROWS)
    (row,) = experiment("molpcba.sh", VECTORS / "pre_ln.pt")
    for split in ("valid", "test"):
        predicted = predictions(tmp_path / "a run/seed1/checkpoint_best.pt", split)
        theirs = Evaluator("ogbg-molpcba").eval(
            {"y_true": labels[ROWS[split]], "y_pred": predicted}
        )
        assert float(row[f"{split} ap"]) == pytest.approx(theirs["ap"], abs=1e-4)


def test_molhiv_reports_network_forest_and_blend_and_the_baselines(experiment, tmp_path):
    labels = np.array([float("N" in smiles) for smiles in SMILES])
    write_graph_set(tmp_path / "ogbg_molhiv", SMILES, {"HIV_active": labels}, ROWS)
    rows = experiment("molhiv.sh", *TINY, TREES="10")
    assert [row["model"] for row in rows] == ["network", "forest", "blend"]
    predicted = predictions(tmp_path / "a run/seed1/checkpoint_best_blend.pt", "test")
    truth = labels[ROWS["test"], None]
    theirs = Evaluator("ogbg-molhiv").eval({"y_true": truth, "y_pred": predicted})
    assert float(rows[2]["test auc"]) == pytest.approx(theirs["rocauc"], abs=1e-4)

    experiment("baselines.sh", *TINY[:4], ROWS="gin-degrees")
    config = load_checkpoint(tmp_path / "a run/gin-degrees/seed1/checkpoint_best.pt").config
    assert (config.convolution, config.centrality_encoding) == ("gin", "on")


def test_zinc_trains_the_published_model_on_the_benchmarks_own_ids(experiment, tmp_path):
    splits = ["train", "train", "val", "test"]
    rows = [f"C,{number},{split}" for number, split in enumerate(splits)]
    write(tmp_path / "zinc12k/zinc12k.csv.gz", ["smiles,logP_SA_cycle_normalized,split", *rows])
    graphs = ["0 27,0-1-3", "4,", "0 1 2,0-1-1 1-2-2", "5 5,0-1-1"]
    write(tmp_path / "zinc12k/zinc12k_graphs.csv.gz", ["Atom_type, bonds", ",", *graphs])
    (row,) = experiment("zinc.sh")
    model = load_checkpoint(tmp_path / "a run/seed1/checkpoint_best.pt")
    assert sum(parameter.numel() for parameter in model.parameters()) == 489_481
    third = {"x": [0, 1, 2], "edge_index": [[0, 1, 1, 2], [1, 0, 2, 1]], "edge_attr": [1, 1, 2, 2]}
    assert float(row["valid mae"]) == pytest.approx(
        abs(model.predict([third]).item() - 2), abs=1e-4
    )


def test_the_ablations_table_keeps_the_rows_of_earlier_calls(experiment, data, tmp_path):
    source = [*data[:-2], "--target-columns", "count N", *TINY]
    experiment("ablation.sh", *source, ROWS="adjacency")
    rows = experiment("ablation.sh", *source, ROWS="laplacian")
    configs = [load_checkpoint(f"{row['run']}/seed1/checkpoint_best.pt").config for row in rows]
    assert [(c.laplacian_dim, c.spatial_encoding, c.edge_encoding) for c in configs] == [
        (8, "off", "off"),
        (0, "adjacency", "on"),
    ]
    with pytest.raises(SystemExit, match="differ in more than their seed"):
        main(["score", str(tmp_path / "a run")])


def test_runs_of_different_recipes_are_not_averaged_as_seeds(data, tmp_path):
    train(data, tmp_path / "seed1")
    train(data, tmp_path / "seed2", "--seed", 2, "--lr", 0.001)
    with pytest.raises(SystemExit, match=r"more than their seed: in optimization\.lr\. Move"):
        main(["score", str(tmp_path)])


def test_only_pcqm_has_a_submission(data, tmp_path):
    train(data, tmp_path, targets="mass")
    with pytest.raises(SystemExit, match="submissions are for --dataset-name pcqm4m or pcqm4mv2"):
        main(["submit", str(tmp_path), "--out", str(tmp_path)])
