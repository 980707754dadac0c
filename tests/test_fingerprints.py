"""The forest against scikit-learn's, and the blend through the ``graphormer`` command."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem, MACCSkeys
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score

from graphormer import InputError, Targets, load_checkpoint
from graphormer.cli import main
from graphormer.cli.score import table
from graphormer.fingerprints.bits import fingerprints
from graphormer.fingerprints.forest import Forest, ForestSettings
from graphormer.fingerprints.saving import state_of

from .helpers import read_scores
from .toy_table import LABELS, ROWS, SMILES, train, validate

KINDS = {
    "regression": ("l1_loss", ["count N", "oxygens"], mean_absolute_error),
    "binary": ("binary_logloss", ["has N", "long"], roc_auc_score),
    "multiclass": (
        "multiclass_cross_entropy",
        ["count O"],
        lambda y, p: accuracy_score(y, p.argmax(1)),
    ),
}


def test_the_bits_are_rdkits_morgan_and_maccs():
    smiles = ["CC(=O)Oc1ccccc1C(=O)O", "C", "[Na+].[Cl-]"]
    expected = [
        [*AllChem.GetMorganFingerprintAsBitVect(m, 2, nBits=2048), *MACCSkeys.GenMACCSKeys(m)]
        for m in map(Chem.MolFromSmiles, smiles)
    ]
    np.testing.assert_array_equal(fingerprints(smiles, canonical=False), expected)
    assert fingerprints(["O[Si]123O[Si]3(O1)(O2)O"], canonical=False).any()
    assert fingerprints([], canonical=False).shape == (0, 2215)


@pytest.mark.parametrize(
    ("targets", "labels"),
    [
        (Targets(("y",)), LABELS["oxygens"]),
        (Targets(("y",), "binary"), LABELS["long"]),
        (Targets(("y",), "binary"), np.zeros(len(SMILES))),
        (Targets(("y",), "binary"), np.ones(len(SMILES))),
        (Targets(("y",), "multiclass", 8), 2 * LABELS["count O"]),
    ],
)
def test_the_arrays_predict_what_scikit_learn_does(targets, labels):
    bits = fingerprints(SMILES, canonical=False)
    grown = ForestSettings(20, positive_weight=10).grow(bits[:100], labels[:100], targets)
    if targets.kind == "regression":
        expected = grown.predict(bits)[:, None]
    else:
        expected = np.zeros((len(bits), max(targets.classes, 2)))
        expected[:, grown.classes_] = grown.predict_proba(bits)
    found = Forest.from_sklearn(grown, targets).predict(bits)
    np.testing.assert_allclose(found, expected[:, -targets.classes :], atol=1e-7)


@pytest.mark.parametrize("unit", [2.0**-40, 1.0, 2.0**40])
def test_a_forest_learns_the_same_in_any_unit(unit):
    bits, labels = fingerprints(SMILES, canonical=False), LABELS["oxygens"].astype(np.float32)
    settings, targets = ForestSettings(20), Targets(("y",))
    expected = settings.grow(bits, labels, targets).predict(bits)
    found = settings.grow_each(bits, labels[:, None] * unit, targets).predict(bits, None)
    np.testing.assert_allclose(found[:, 0] / unit, expected, atol=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        {"jumps": [0, 0, 0]},
        {"jumps": [3, 0, 0]},
        {"bits": [2215, -1, -1]},
        {"roots": [3]},
        {"bits": [5, -1, 5]},
    ],
    ids=str,
)
def test_a_forest_that_would_loop_or_stray_is_refused(damage):
    stump = Forest(np.array([0]), np.array([5, -1, -1]), np.array([2, 0, 0]), np.ones((3, 1)))
    with pytest.raises(InputError, match="damaged"):
        replace(stump, **{name: np.array(values) for name, values in damage.items()})


@pytest.fixture(scope="module", params=KINDS)
def trained(request, data, tmp_path_factory):
    criterion, names, metric = KINDS[request.param]
    out = tmp_path_factory.mktemp("trained")
    train(data, out, "--criterion", criterion, "--max-epoch", 3, targets=",".join(names))

    def score(predictions, split):
        rows = ROWS[split]
        tasks = zip(
            (LABELS[name][rows] for name in names), predictions[rows].swapaxes(0, 1), strict=True
        )
        return np.mean([metric(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in tasks])

    return out / "checkpoint_last.pt", score


def blend(checkpoint, out, *extra):
    main([*map(str, ["blend", checkpoint, "--out", out, "--trees", 10, *extra])])
    return load_checkpoint(out)


def test_the_blend_is_chosen_on_valid_saved_used_and_reported(trained, tmp_path, capsys):
    checkpoint, score = trained
    model = blend(checkpoint, tmp_path / "blend.pt")
    report = read_scores(capsys.readouterr().out)
    network = load_checkpoint(checkpoint).predict(SMILES)
    forest = blend(checkpoint, tmp_path / "forest.pt", "--alpha", 1).predict(SMILES)
    alpha = model.blend.alpha
    parts = {"network": network, "forest": forest, "blend": (1 - alpha) * network + alpha * forest}
    np.testing.assert_allclose(model.predict(SMILES), parts["blend"], atol=1e-9)

    for row, (part, predictions) in zip(report, parts.items(), strict=True):
        _, name, _, *scores = row.values()
        assert name == part
        expected = [score(predictions, split) for split in ("valid", "test")]
        assert [*map(float, scores)] == pytest.approx(expected, abs=1e-4)
    best = min if model.targets.kind == "regression" else max
    each = [score((1 - a) * network + a * forest, "valid") for a in np.linspace(0, 1, 21)]
    assert score(parts["blend"], "valid") == pytest.approx(best(each), abs=1e-6)
    assert "scoring the network alone" in validate(tmp_path / "blend.pt").log


@pytest.mark.parametrize(
    ("scores", "printed"),
    [([0.1, 0.3], "0.2000 ± 0.1414"), ([1e-9, 3e-9], "2.000e-09 ± 1.414e-09"), ([0.0], "0.0000")],
)
def test_a_score_keeps_its_digits_in_any_unit(scores, printed):
    [row] = read_scores(table({"run": [{"network": {"valid": score}} for score in scores]}))
    assert row["valid"] == printed


def test_scoring_another_split_than_the_runs_own_gets_a_warning(trained, caplog):
    main(["score", str(trained[0])])
    assert "too good" not in caplog.text
    main(["score", str(trained[0]), "--split-column", "", "--split-method", "random"])
    assert "too good" in caplog.text


def test_test_labels_and_skipped_rows_change_nothing(trained, data, tmp_path):
    header, *lines = data[3].read_text().splitlines()
    for row, source in zip(ROWS["test"], ROWS["test"][::-1], strict=True):
        labels = data[3].read_text().splitlines()[source + 1].split(",", 1)[1]
        lines[row] = f"{SMILES[row]},{labels}"
    (tmp_path / "other.csv").write_text("\n".join([header, "C(,train,1,1,1,1,1,1", *lines]))
    first = blend(trained[0], tmp_path / "a.pt")
    second = blend(trained[0], tmp_path / "b.pt", "--dataset-name", tmp_path / "other.csv")
    torch.testing.assert_close(state_of(second.blend), state_of(first.blend), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--alpha", 1.5], "share must be between 0 and 1, not 1.5"),
        (["--trees", 0], "--trees and --positive-weight must be more than 0"),
        (["--metric", "r2"], "--metric must be one of"),
        (["--out", "absent/blend.pt"], "a folder that exists"),
        (["--split-column", "", "--split-method", "random"], "may have seen the valid split"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(trained, tmp_path, extra, message):
    with pytest.raises(SystemExit, match=message):
        blend(trained[0], tmp_path / "blend.pt", *extra)
    assert not [*tmp_path.iterdir()]
