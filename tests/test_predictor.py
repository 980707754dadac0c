"""``graphormer.load`` and its result, exports, and the ensemble's interval."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from pandas import DataFrame
from rdkit import Chem
from safetensors.numpy import load_file

import graphormer
from graphormer import InputError, Predictor, parallel
from graphormer.fingerprints.bits import fingerprints
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.forest import ForestSettings
from graphormer.prediction.interval import Interval

from .helpers import as_arrays, random_digraph, tiny_model
from .models import BINARY, MULTICLASS, REGRESSION, command, exported, random_model, refusal
from .test_parity import VECTORS
from .toy_table import SMILES

INTERVAL = Interval(factors=(2.0, None), floors=(0.25, 0.5))


def with_forest(model):
    labels = np.array([[len(smiles) % 2] * len(model.targets.names) for smiles in SMILES], float)
    forests = ForestSettings(trees=3).grow_each(
        fingerprints(SMILES, canonical=False), labels, model.targets
    )
    return replace(model, blend=Blend(forests, 0.25))


@pytest.mark.parametrize("chunk_size", [2, 100])
def test_a_bad_molecule_is_nan_in_its_place_with_a_warning(chunk_size, monkeypatch):
    monkeypatch.setattr(parallel, "CHUNK_SIZE", chunk_size)
    model = with_forest(random_model())
    inputs = ["CCO", Chem.MolFromSmiles("CN"), "C(", None, np.nan, "c1ccccc1"]
    with pytest.warns(UserWarning, match=r"3 of 6 .* index 2: 'C\(' is not valid") as caught:
        found = model.predict(inputs)
    assert caught[0].filename == __file__
    assert np.isnan(found[2:5]).all()
    np.testing.assert_allclose(found[[0, 1, 5]], model.predict(["CCO", "CN", "c1ccccc1"]), 1e-5)


@pytest.mark.parametrize(("targets", "shape"), [(REGRESSION, (0, 2)), (MULTICLASS, (0, 1, 3))])
def test_no_molecules_give_an_empty_array(targets, shape):
    assert with_forest(random_model(targets)).predict([]).shape == shape


@pytest.mark.parametrize("one", ["CCO", Chem.MolFromSmiles("CCO"), DataFrame({"CC": ["C"]})])
def test_one_molecule_or_a_whole_table_is_not_a_list(one):
    with pytest.raises(InputError, match="give a list"):
        random_model().predict(one)


def test_graphs_can_be_given_as_arrays():
    network = tiny_model(featurisation="custom").eval()
    graphs = [as_arrays(random_digraph(np.random.default_rng(0), size)) for size in (3, 6)]
    np.testing.assert_array_equal(Predictor((network,)).predict(graphs), network.predict(graphs))


def test_an_ensemble_gives_the_mean_and_deviation_of_its_networks_and_an_interval():
    model = random_model(networks=3, interval=INTERVAL)
    each = np.array([network.predict(SMILES[:5]) for network in model.networks])
    value, spread, lower, upper = model.predict_with_uncertainty(SMILES[:5])
    np.testing.assert_allclose(value, each.mean(0))
    np.testing.assert_allclose(spread, each.std(0, ddof=1))
    np.testing.assert_allclose(upper[:, 0] - value[:, 0], 2 * (spread[:, 0] + 0.25))
    np.testing.assert_allclose(value - lower, upper - value)
    assert np.isnan(lower[:, 1]).all()
    assert random_model().predict_with_uncertainty(["C"])[1:] == (None, None, None)


def test_the_interval_covers_nine_in_ten_whatever_the_errors_are_like():
    """With 19 exchangeable rows to calibrate on, the expected coverage is exactly 18 / 20."""
    random = np.random.default_rng(0)
    spreads = random.uniform(0.1, 1, (40, 2000))
    errors = random.standard_t(2, spreads.shape) * spreads**2
    interval = Interval.calibrated(np.zeros((19, 2000)), spreads[:19], errors[:19])
    covered = np.abs(errors[19:]) <= interval.half_widths(spreads[19:])
    assert covered.mean() == pytest.approx(0.9, abs=0.01)


def test_a_task_needs_nine_labels_for_an_interval():
    labels = np.array([[1.0] * 9, [1.0] * 8 + [np.nan]]).T
    assert Interval.calibrated(np.zeros((9, 2)), np.ones((9, 2)), labels).factors == (0.5, None)


def test_an_embedding_is_what_each_networks_head_reads():
    model = random_model(networks=2)
    halves = torch.from_numpy(model.embed(SMILES[:4])).chunk(2, 1)
    for network, half in zip(model.networks, halves, strict=True):
        read = network.head(half).detach().numpy() * REGRESSION.std + REGRESSION.mean
        np.testing.assert_allclose(read, network.predict(SMILES[:4]), 1e-5)


@pytest.mark.parametrize("targets", [REGRESSION, BINARY, MULTICLASS])
def test_an_export_holds_the_whole_model(tmp_path, targets):
    interval = INTERVAL if targets is REGRESSION else None
    model = with_forest(random_model(targets, networks=2, interval=interval))
    loaded = graphormer.load(str(exported(model, tmp_path)))
    assert loaded.targets == targets
    for found, expected in zip(
        *(m.predict_with_uncertainty(SMILES) for m in (loaded, model)), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


def test_a_checkpoint_is_exported_to_plain_safetensors_and_json(tmp_path):
    command("export", VECTORS / "post_ln.pt", "-o", tmp_path / "out")
    network = graphormer.load_checkpoint(VECTORS / "post_ln.pt")
    weights = load_file(tmp_path / "out/model.safetensors")
    assert weights.keys() == {f"networks.0.{name}" for name in network.state_dict()}
    assert json.loads((tmp_path / "out/model.json").read_text())["format_version"] == 1
    found = graphormer.load(tmp_path / "out/model.json").predict(["C1=CCC1", "C1CC=C1"])
    np.testing.assert_array_equal(found, network.predict(["C1=CCC1", "C1CC=C1"]))
    assert "exists" in refusal("export", VECTORS / "pre_ln.pt", "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], "damaged"),
        ("model.json", lambda data: data[:-9], "damaged"),
        ("model.json", lambda data: b"[]", "damaged"),
        ("model.json", lambda data: data.replace(b'"mean": [', b'"mean": [1,'), "checksum"),
        ("model.json", lambda data: data.replace(b'version": 1', b'version": 2'), "newer"),
    ],
)
def test_a_bad_export_is_named(tmp_path, name, change, message):
    folder = exported(random_model(), tmp_path)
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=f"{folder}.*{message}"):
        graphormer.load(folder)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match=f"no model in {tmp_path}"):
        graphormer.load(tmp_path)


def test_loading_and_predicting_need_no_fairseq(tmp_path):
    model = random_model()
    script = f"""
import sys; sys.modules["fairseq"] = None
import graphormer
print(graphormer.load({str(exported(model, tmp_path))!r}).predict(["CCO"])[0, 0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert float(printed) == pytest.approx(model.predict(["CCO"])[0, 0])


def test_workers_stay_only_a_little_ahead_of_their_consumer():
    taken = []
    results = parallel.map_in_parallel(abs, (taken.append(n) or -n for n in range(10_000)))
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    assert len(taken) <= 3 + 2 * parallel.joblib.cpu_count()
