"""``graphormer predict``, ``evaluate``, ``embed`` and ``info``, and the command as a whole."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

from graphormer import Targets, parallel
from graphormer.data.tables.writing import writing_table
from graphormer.prediction.interval import Interval

from .file_forms import FORMS, ROWS, delimited
from .models import BINARY, MULTICLASS, command, exported, random_model, read_csv, refusal
from .toy_table import SMILES


def saved(tmp_path, rows):
    (tmp_path / "in.csv").write_text(delimited(rows))
    return tmp_path / "in.csv"


def predicted(tmp_path, model, rows):
    command("predict", exported(model, tmp_path), saved(tmp_path, rows), "-o", tmp_path / "out.csv")
    return read_csv(tmp_path / "out.csv")


def numbers(rows, column):
    return np.array([float(row[column] or "nan") for row in rows])


@pytest.mark.parametrize("chunk_size", [2, 100])
def test_every_row_comes_out_in_order_with_its_own_cells(tmp_path, chunk_size, monkeypatch, caplog):
    monkeypatch.setattr(parallel, "CHUNK_SIZE", chunk_size)
    rows = [["007", "CCO"], ["b", "C("], ["c", ""], ["2", "4-D", "CC"], ["é\nf", "CN"], ["g"]]
    model = random_model()
    found = predicted(tmp_path, model, [["id", "Smiles"], *rows, ["h", "C" * 200_000]])
    assert list(found[0]) == ["id", "Smiles", "pred_y", "pred_z", "error"]
    assert [[row["id"], row["Smiles"]] for row in found[:6]] == [
        *rows[:3],
        ["2", "4-D,CC"],
        rows[4],
        ["g", ""],
    ]
    expected = np.full(7, np.nan)
    expected[[0, 4]] = model.predict(["CCO", "CN"])[:, 1]
    np.testing.assert_allclose(numbers(found, "pred_z"), expected, 1e-5)
    assert [row["error"] for row in found[:6]] == [
        "",
        "'C(' is not valid SMILES",
        "the SMILES is empty",
        "it has 3 cells, but the header has 2",
        "",
        "the SMILES is empty",
    ]
    assert "200,000 characters, over the limit" in found[6]["error"]
    assert "5 of 7 rows could not be used, first row 3" in caplog.text


def test_every_form_of_a_file_gets_the_same_predictions(tmp_path):
    folder = exported(model := random_model(), tmp_path)
    for name, content in FORMS.items():
        (tmp_path / name).write_bytes(content)
        command("predict", folder, tmp_path / name, "-o", tmp_path / "out.csv")
        found = numbers(read_csv(tmp_path / "out.csv"), "pred_y")
        np.testing.assert_allclose(found, model.predict([row[0] for row in ROWS])[:, 0], 1e-6)


def test_no_cell_becomes_a_formula_but_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "-1.5", "+2", "-1,5e3", "a=b"]
    model = random_model(Targets(("=y",)))
    found = predicted(tmp_path, model, [["smiles", "=name"], *(["C", cell] for cell in cells)])
    assert list(found[0]) == ["smiles", "'=name", "pred_=y", "error"]
    expected = ["'=1+1", "'+cmd|x", "'-2+3", "'@SUM(A1)", "'=1", *cells[5:]]
    assert [row["'=name"] for row in found] == expected


def test_a_cell_that_another_separator_would_split_is_quoted(tmp_path):
    path = tmp_path / "out.csv"
    with writing_table(path) as write:
        for cell in ("a;=1", "a\t=1", "a\r=1"):
            write([cell])
    assert path.read_bytes() == b'"a;=1"\n"a\t=1"\n"a\r=1"\n'


def test_earlier_predictions_are_kept_under_another_name(tmp_path):
    rows = [["smiles", "pred_y", "error", "error_input"], ["C", "1", "2", "3"]]
    (row,) = predicted(tmp_path, random_model(BINARY), rows)
    assert [row[name] for name in ("pred_y_input", "error_input_input", "error_input")] == [*"123"]
    assert 0 < float(row["pred_y"]) < 1


def test_an_ensemble_adds_its_spread_and_interval(tmp_path):
    model = random_model(networks=2, interval=Interval((1.0, 2.0), (0.1, 0.2)))
    found = predicted(tmp_path, model, [["smiles"], ["CCO"], ["CN"]])
    expected = model.predict_with_uncertainty(["CCO", "CN"])
    for suffix, values in zip(["", "_spread", "_lower", "_upper"], expected, strict=True):
        np.testing.assert_allclose(numbers(found, f"pred_z{suffix}"), values[:, 1], 1e-6)


def test_a_multiclass_model_names_the_class_and_gives_each_probability(tmp_path):
    model = random_model(MULTICLASS)
    *found, bad = predicted(tmp_path, model, [["smiles"], *zip(SMILES), ["?"]])
    expected, (classes,) = model.predict(SMILES)[:, 0], MULTICLASS.class_names
    assert [row["pred_y"] for row in found] == [classes[n] for n in expected.argmax(1)]
    np.testing.assert_allclose(numbers(found, "pred_y=base"), expected[:, 1], 1e-5)
    assert bad["pred_y"] == ""


def test_output_can_be_gzipped_tsv_or_printed(tmp_path, capsys):
    arguments = "predict", exported(random_model(), tmp_path), saved(tmp_path, [["smiles"], ["C"]])
    command(*arguments)
    printed = capsys.readouterr().out
    command(*arguments, "-o", tmp_path / "out.tsv.gz")
    unzipped = gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).decode()
    assert printed.startswith("smiles,pred_y,pred_z,error\nC,")
    assert unzipped == printed.replace(",", "\t")


def test_a_failure_leaves_the_input_and_an_earlier_output_alone(tmp_path):
    model, path = exported(random_model(), tmp_path), tmp_path / "in.csv"
    path.write_text(text := "smiles\n" + "C\n" * 200 + '"C\n')
    (out := tmp_path / "out.csv").write_text("earlier")
    assert "row 202" in refusal("predict", model, path, "-o", out)
    assert "would replace the input" in refusal("predict", model, path, "-o", path)
    assert "part of a model" in refusal("evaluate", model, path, "-o", model / "model.json")
    assert "ends in .csv" in refusal("predict", model, path, "-o", tmp_path / "out.xlsx")
    assert "No such file" in refusal("predict", model, tmp_path / "absent.csv", "-o", out)
    assert "No such file" in refusal("predict", tmp_path / "absent", path, "-o", out)
    assert (path.read_text(), out.read_text()) == (text, "earlier")
    assert sorted(p.name for p in tmp_path.iterdir()) == ["in.csv", "model", "out.csv"]


def evaluated(tmp_path, model, rows, *flags):
    out = tmp_path / "scores.json"
    command("evaluate", exported(model, tmp_path), saved(tmp_path, rows), "-o", out, *flags)
    return json.loads(out.read_text())["scores"]


def test_regression_scores_are_those_of_scikit_learn(tmp_path, caplog):
    model = random_model(networks=2, interval=Interval((1.0, 1.0), (0.5, 0.5)))
    value, _, lower, upper = model.predict_with_uncertainty(SMILES)
    y = value[:, 0] + np.random.default_rng(0).normal(0, 4, len(SMILES))
    rows = [["smiles", "b", "a"], ["?", 1, 1], ["C", "", ""], *zip(SMILES, y * 0, y, strict=True)]
    first, second, mean = evaluated(tmp_path, model, rows, "--target", "a", "b")
    assert first["labels"] == len(SMILES)
    for part, predictions in {"model": value[:, 0], "baseline": y * 0 + 10}.items():
        assert first[part] == pytest.approx(
            {
                "mae": metrics.mean_absolute_error(y, predictions),
                "rmse": metrics.root_mean_squared_error(y, predictions),
                "r2": metrics.r2_score(y, predictions),
            },
            1e-4,
        )
    assert 0 < first["coverage"] == np.mean((lower[:, 0] <= y) & (y <= upper[:, 0])) < 1
    assert second["model"]["r2"] is None
    assert mean["model"]["mae"] == pytest.approx(
        (first["model"]["mae"] + second["model"]["mae"]) / 2
    )
    assert "Unusable molecules, left out: 1, first row 2" in caplog.text


def test_binary_scores_are_those_of_scikit_learn(tmp_path):
    model, y = random_model(BINARY), np.array(["N" in smiles for smiles in SMILES])
    rows = [["smiles", "y"], *zip(SMILES, np.where(y, "Active", "inactive"), strict=True)]
    (found,), p = evaluated(tmp_path, model, rows), model.predict(SMILES)[:, 0]
    assert found["model"]["auc"] == pytest.approx(metrics.roc_auc_score(y, p), 1e-3)
    assert found["model"]["accuracy"] == metrics.accuracy_score(y, p > 0.5)
    assert found["baseline"] == pytest.approx(
        {"auc": 0.5, "ap": y.mean(), "accuracy": 1 - y.mean()}
    )


def test_words_for_a_model_of_zeros_and_ones_are_shown_as_they_are_numbered(tmp_path, caplog):
    model = random_model(Targets(("y",), "binary"))
    evaluated(tmp_path, model, [["smiles", "y"], ["C", "hit"], ["N", "miss"]])
    assert "taken to be 'hit', 'miss'" in caplog.text


def test_the_multiclass_baseline_is_the_commonest_class(tmp_path):
    rows = [["smiles", "y"], ["C", "neutral"], ["N", "base"], ["O", "neutral"], ["S", "neutral"]]
    assert evaluated(tmp_path, random_model(MULTICLASS), rows)[0]["baseline"] == {"accuracy": 0.75}


@pytest.mark.parametrize(
    ("targets", "label", "message"),
    [
        (BINARY, "2.5", "row 2: 2.5 in 'y' is not a class"),
        (Targets(("y",)), ">5", "is a bound"),
        (Targets(("logS",)), "1", "no column 'logS'"),
        (Targets(("y",)), "", "no row with both"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, targets, label, message):
    path = saved(tmp_path, [["smiles", "y"], ["C", label]])
    assert message in refusal("evaluate", exported(random_model(targets), tmp_path), path)


def test_embeddings_have_a_row_for_each_input_row(tmp_path):
    model, path = random_model(), saved(tmp_path, [["smiles"], ["CCO"], ["?"], ["CN"]])
    command("embed", exported(model, tmp_path), path, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as found:
        np.testing.assert_array_equal(found["embeddings"][[0, 2]], model.embed(["CCO", "CN"]))
        assert np.isnan(found["embeddings"][1]).all()
        assert (found["smiles"].tolist(), found["row"].tolist()) == (["CCO", "", "CN"], [2, 3, 4])


def test_info_describes_a_model(tmp_path, capsys):
    command("info", exported(random_model(BINARY, networks=2), tmp_path))
    printed = capsys.readouterr().out
    for fact in ("'y' (binary)", "'inactive', 'active'", "2 layers of width 20", "2 networks"):
        assert fact in printed


def test_info_says_why_the_kernel_does_not_build(monkeypatch, capsys):
    from graphormer.cli import info

    def fail(*_):
        raise info.KernelError("there is no nvcc")

    monkeypatch.setattr(info.torch.version, "cuda", "13.0")
    monkeypatch.setattr(info, "build_kernel", fail)
    monkeypatch.setattr(info, "load_kernel", fail)
    command("info")
    printed = capsys.readouterr().out
    assert info.version("rdkit") in printed
    assert "does not build: there is no nvcc" in printed


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["predict"],
        ["predict", "a", "b", "--what"],
        ["train", "a", "-o", "b", "--ensemble", "0"],
    ],
)
def test_a_wrong_command_line_gets_one_line(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        command(*arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert line.endswith("--help`")


def test_help_imports_nothing_slow():
    script = """
import sys; sys.modules.update(dict.fromkeys(["torch", "rdkit", "fairseq", "pandas", "matplotlib"]))
from graphormer.cli import main; main(["train", "--help"])
"""
    assert "--ensemble K" in subprocess.check_output([sys.executable, "-c", script], text=True)
