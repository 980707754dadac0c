"""``graphormer train``, through the real ``fairseq-train``."""

import json
import shlex
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import graphormer
from graphormer import InputError
from graphormer.data.flags import DataFlags
from graphormer.training import assembly
from graphormer.training.dataset import choose_dataset

from .fairseq_runs import TINY, run
from .file_forms import delimited
from .helpers import tiny_model
from .models import command, read_csv, refusal
from .pages import HOSTILE, Page
from .toy_table import SMILES, SPLIT, validate, weights

COLUMNS = {
    "smiles": SMILES,
    "size": [len(smiles) / 4 for smiles in SMILES],
    "amine": ["active" if "N" in smiles else "inactive" for smiles in SMILES],
    HOSTILE: [HOSTILE if "N" in smiles else "base" if "O" in smiles else "c" for smiles in SMILES],
    "set": SPLIT,
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("train") / "<b>data.csv"
    path.write_text(delimited([[*COLUMNS], *zip(*COLUMNS.values(), strict=True)]))
    return path


def arguments(table, out, target, *extra, shape=TINY):
    data = ["--target", target, "--split-column", "set", "--cache-dir", table.parent / "cache"]
    return ["train", table, *data, "--out", out, "--cpu", *shape, "--lr", 0.01, *extra]


@pytest.fixture(scope="module")
def ensemble(table):
    """The folder, and the command that made it."""
    out = table.parent / "ensemble"
    command(
        *(made := arguments(table, out, "size", "--epochs", 15, "--ensemble", 2, "--fingerprints"))
    )
    return out, made


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_run_holds_the_split_and_the_scores_of_its_model(ensemble):
    out, _ = ensemble
    assert [row["split"] for row in read_csv(out / "split.csv")] == SPLIT.tolist()
    smiles, sizes = np.array(SMILES), np.array(COLUMNS["size"])
    predictions = graphormer.load(out).predict(smiles[SPLIT == "test"])[:, 0]
    (scores,) = json.loads((out / "metrics.json").read_text())["scores"]
    labels, mean = sizes[SPLIT == "test"], sizes[SPLIT == "train"].mean()
    assert scores["model"]["rmse"] == pytest.approx(root_mean_squared_error(labels, predictions))
    assert scores["baseline"]["mae"] == pytest.approx(np.abs(labels - mean).mean())
    assert scores["model"]["rmse"] < scores["baseline"]["rmse"] / 2
    written = [float(row["pred_size"]) for row in read_csv(out / "test_predictions.csv")]
    np.testing.assert_allclose(written, predictions, 1e-6)


def test_the_model_is_each_networks_best_checkpoint_calibrated_on_the_valid_split(ensemble):
    model = graphormer.load(ensemble[0])
    for number, network in enumerate(model.networks, 1):
        best = weights(ensemble[0] / f"checkpoints/{number}/checkpoint_best.pt")
        assert all(best[name].equal(weight) for name, weight in network.state_dict().items())
    _, spread, lower, upper = model.predict_with_uncertainty(np.array(SMILES)[SPLIT == "valid"])
    labels = np.array(COLUMNS["size"])[SPLIT == "valid", None]
    assert spread.min() > 0
    assert ((lower - 1e-6 <= labels) & (labels <= upper + 1e-6)).sum() == 33  # ⌈0.9 · (35 + 1)⌉
    assert str(model.blend) == "a Gaussian process, with a share of 0.5"
    assert np.ptp(model.predict(["C1=CCC1", "C1CC=C1"])) < 1e-5


@pytest.mark.parametrize(
    ("target", "descriptors", "small_set", "expected"),
    [
        ("size", "on", 4000, "a Gaussian process, with a share of 0.5"),
        ("amine", "off", 4000, "a random forest, with a share of 0.5"),
        ("size", "off", 4000, "a random forest, with a share of 1"),
        ("size", "on", 10, "a random forest, with a share of 1"),
    ],
)
def test_the_partner_and_its_share_follow_the_data(
    table, monkeypatch, target, descriptors, small_set, expected
):
    """The network is far off, so the valid split gives it no share where that split decides."""
    monkeypatch.setattr(assembly, "SMALL_SET", small_set)
    cache = str(table.parent / "cache")
    asked = DataFlags(dataset_name=str(table), split_column="set", cache_dir=cache)
    data = choose_dataset(replace(asked, descriptors=descriptors), [target], None)
    network = tiny_model(targets=replace(data.targets, mean=(1000.0,)), featurisation="canonical")
    assert str(assembly.assemble([network], data, "rmse", blended=True).blend) == expected


def test_the_logged_command_makes_the_same_network(ensemble, tmp_path):
    program, *flags = shlex.split((ensemble[0] / "train.log").read_text().splitlines()[0])
    assert program == "fairseq-train"
    run("train", [*flags, "--save-dir", tmp_path])
    ours, again = (
        graphormer.load(folder).predict(SMILES)
        for folder in (ensemble[0] / "checkpoints/1", tmp_path)
    )
    np.testing.assert_allclose(again, ours, atol=0.02)  # the number of threads differs


def test_the_report_stands_alone(ensemble):
    page = Page(ensemble[0] / "report.html")
    assert "<b>data.csv" in page.text
    assert all(word in page.picture_text() for word in ("epoch", "rmse", "measured", "predicted"))
    rows = read_csv(ensemble[0] / "test_predictions.csv")
    worst = max(rows, key=lambda row: abs(float(row["size"]) - float(row["pred_size"])))
    assert page.text.partition("The worst predictions")[2].split()[:2] == ["Row", worst["row"]]


def test_running_it_again_changes_nothing(ensemble, capsys):
    before = contents(ensemble[0])
    command(*ensemble[1])
    assert "already trained" in capsys.readouterr().out
    assert contents(ensemble[0]) == before


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (["--epochs", 16], "network or schedule"),
        (["--dropout", 0.3], "network or schedule"),
        (["--seed", 2], "--seed"),
        (["--ensemble", 3], "--ensemble"),
        (["--split-column", ""], "split"),
    ],
)
def test_another_run_does_not_overwrite_it(ensemble, extra, named):
    before = contents(ensemble[0])
    assert f"differ in: {named}" in refusal(*ensemble[1], *extra)
    assert contents(ensemble[0]) == before


def test_nor_does_one_on_edited_data_or_into_a_folder_in_use(ensemble, table, tmp_path):
    (edited := tmp_path / "data.csv").write_text(table.read_text().replace("0.5", "0.6"))
    assert "differ in: data" in refusal("train", edited, *ensemble[1][2:])
    assert "is not a run" in refusal(*arguments(table, tmp_path, "size"))
    assert "is a file" in refusal(*arguments(table, edited, "size"))
    with FileLock(ensemble[0] / ".lock"):
        assert "another process" in refusal(*ensemble[1])


def test_scoring_the_training_file_gets_a_warning(ensemble, table, caplog):
    command("evaluate", ensemble[0], table)
    assert "The model was trained on " in caplog.text


def test_a_mistyped_flag_is_named_and_can_be_corrected_in_the_same_folder(table, tmp_path, capsys):
    start = arguments(table, tmp_path, "amine", "--epochs", 200, "--patience", 3)
    assert "unrecognized arguments: --dropuot" in refusal(*start, "--dropuot", 0)
    with pytest.raises(InputError, match="not finished"):
        graphormer.load(tmp_path)
    command(*start, "--dropout", 0)

    printed = capsys.readouterr().out
    assert "(binary, 'active' as 1)" in printed
    assert "| INFO |" not in printed
    assert "early stop" in (tmp_path / "train.log").read_text()
    rows = read_csv(tmp_path / "test_predictions.csv")
    labels, found = zip(
        *((r["amine"] == "active", float(r["pred_amine"])) for r in rows), strict=True
    )
    (scores,) = json.loads((tmp_path / "metrics.json").read_text())["scores"]
    assert scores["model"]["auc"] == pytest.approx(roc_auc_score(labels, found))
    assert scores["model"]["auc"] > 0.9
    text = Page(tmp_path / "report.html").picture_text()
    assert "true positive rate" in text
    assert "recall" in text


def test_fine_tuning_a_run_on_classes_with_hostile_names(ensemble, table, tmp_path):
    command(*arguments(table, tmp_path, HOSTILE, "--from", ensemble[0], "--epochs", 2, shape=[]))
    assert "starting from the pretrained model" in (tmp_path / "train.log").read_text()
    model = graphormer.load(tmp_path)
    assert model.targets.class_names == ((HOSTILE, "base", "c"),)
    assert model.networks[0].config.encoder_embed_dim == 16
    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.text
    assert HOSTILE[:14] in page.picture_text()
    assert "script" not in page.tags
    assert {row[f"'{HOSTILE}"] for row in read_csv(tmp_path / "split.csv")} == {
        f"'{HOSTILE}",
        "base",
        "c",
    }
    assert validate(tmp_path / "checkpoints/1/checkpoint_best.pt").status == 0


def test_a_killed_run_leaves_no_process_and_resumes(table, tmp_path):
    start = [*map(str, arguments(table, tmp_path, "size", "--epochs", 40, "--patience", -1))]
    script = "from graphormer.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, *start]) as process:
        # Saving is over for a while once an epoch's training loss has been logged.
        history = tmp_path / "checkpoints/1/history.jsonl"
        while not (history.exists() and history.read_text().count('"train"') >= 2):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    command(*start)
    log = (tmp_path / "train.log").read_text()
    assert (log.count("Loaded checkpoint"), log.count("done training")) == (1, 1)
    epochs = {json.loads(line)[1]["epoch"] for line in history.read_text().splitlines()}
    assert epochs == set(range(1, 41))
