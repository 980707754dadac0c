"""``graphormer pretrain``: its labels, its loss, and the command."""

import json
from types import SimpleNamespace

import numpy as np
import torch

import graphormer
from graphormer.data.capacity import Capacity, fill
from graphormer.nn.embeddings import MASK
from graphormer.pretraining.table import robustly_scaled

from .helpers import randomised, tiny_model
from .models import command, read_csv, refusal
from .toy_table import SMILES


def test_one_absurd_value_does_not_change_the_scale():
    values = np.arange(101, dtype=np.float32)
    np.testing.assert_allclose(robustly_scaled(values)[[10, 50, 90]], [-1, 0, 1])
    values[-1] = 1e30
    np.testing.assert_allclose(robustly_scaled(values)[[10, 50, 90, 100]], [-1, 0, 1, 4])
    assert np.isnan(robustly_scaled(values // 95)).all()


def test_the_loss_hides_some_real_atoms_and_asks_for_just_their_elements():
    from graphormer.criterions.pretraining import MaskedMseLoss

    model, seen = randomised(tiny_model(node_columns=9)), {}
    task = SimpleNamespace(targets=model.targets, flag=None, network_config=model.config)
    batch, labels = model.batch(SMILES), torch.ones(len(SMILES), 1)
    real = len(batch.node_features)
    batch, labels = fill(batch, labels, Capacity(len(SMILES) + 2, real + 99, 10**5))
    model.encoder.register_forward_hook(lambda _, given, h: seen.update(batch=given[0], h=h))
    found = MaskedMseLoss(task).loss(model, batch, labels)

    masked = (seen["batch"].node_features == MASK).all(1)
    assert seen["batch"].node_features[~masked].equal(batch.node_features[~masked])
    assert 0.07 < masked.sum() / (real - len(SMILES)) < 0.13
    assert not masked[batch.virtual_tokens].any() | masked[real:].any()
    logits = seen["h"][masked] @ model.encoder.node_input.atom.weight[2:121].T
    right = logits.log_softmax(1).gather(1, batch.node_features[masked, :1].long())
    squares = (model(seen["batch"])[: len(SMILES)] - 1).square()
    torch.testing.assert_close(found, squares.sum() - 0.1 * right.sum())


def test_a_list_of_molecules_becomes_a_model_to_start_from(tmp_path, capsys, caplog):
    (library := tmp_path / "library.smi").write_text("\n".join(["C(", *SMILES]))
    small = ["--cpu", "--cache-dir", tmp_path, "--encoder-layers", 1, "--encoder-embed-dim", 32]
    command("pretrain", library, "--out", base := tmp_path / "base", "--epochs", 25, *small)
    assert "Unusable molecules, left out: 1, first row 1" in caplog.text
    assert "library.smi" in (base / "report.html").read_text()
    assert all(name.startswith("scaled ") for name in graphormer.load(base).targets.names)
    assert len(read_csv(base / "split.csv")) == len(SMILES)
    mean = json.loads((base / "metrics.json").read_text())["scores"][-1]
    assert mean["model"]["rmse"] < 0.8 * mean["baseline"]["rmse"]

    table = tmp_path / "table.csv"
    table.write_text("".join(f"{smiles},{len(smiles)}\n" for smiles in SMILES))
    command("train", table, "--from", base, "--out", tmp_path / "tuned", "--epochs", 1, *small[:3])
    other_size = ["--out", tmp_path / "other", "--encoder-layers", 2, *small[:3]]
    assert "encoder_layers is 1 in" in refusal("train", table, "--from", base, *other_size)
    before, after = (graphormer.load(tmp_path / name).networks[0] for name in ("base", "tuned"))
    weights = [model.encoder.layers[0].ffn[0].weight.flatten() for model in (before, after)]
    assert torch.cosine_similarity(*weights, 0) > 0.99


def test_too_few_molecules_are_refused_and_so_are_descriptors_as_inputs(tmp_path):
    (library := tmp_path / "library.smi").write_text("CCO\nCCN\n")
    message = refusal("pretrain", library, "--out", tmp_path / "base", "--cache-dir", tmp_path)
    assert "has 2 usable molecules" in message
    assert "reads no labels" in refusal("pretrain", library, "--out", "base", "--target", "y")
    flags = ["--out", tmp_path / "base", "--cache-dir", tmp_path, "--descriptors", "on"]
    library.write_text("\n".join(SMILES))
    assert "sets --descriptors itself" in refusal("pretrain", library, *flags)
