"""Training, fine-tuning and validation through the real fairseq-train and fairseq-validate."""

import re

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from graphormer import InputError, load_checkpoint

from .fairseq_runs import TINY
from .toy_table import FLAT, LABELS, SMILES, SPLIT, train, validate, weights


def labelled_outputs(checkpoint, split="valid"):
    """For each task, the checkpoint's outputs and the labels, found without fairseq."""
    model, rows = load_checkpoint(checkpoint), np.flatnonzero(split == SPLIT)
    batch = model.batch(SMILES[row] for row in rows)
    with torch.no_grad():
        outputs = model(batch).double().numpy()
    columns = [LABELS[name][rows] for name in model.targets.names]
    return [(outputs[~np.isnan(y), task], y[~np.isnan(y)]) for task, y in enumerate(columns)]


@pytest.fixture(scope="module")
def pretrained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("pretrained")
    extra = ["--max-epoch", 25, "--best-checkpoint-metric", "mae", "--multi-hop-max-dist", 3]
    extra += ["--lr-scheduler", "polynomial_decay", "--total-num-update", 150]
    extra += ["--criterion", "mse_loss", "--warmup-updates", 15, "--no-epoch-checkpoints"]
    return out / "checkpoint_best.pt", train(data, out, *extra)


def test_regression_learns_and_is_scored_in_the_users_units(pretrained):
    checkpoint, training = pretrained
    tasks = labelled_outputs(checkpoint)
    (stats,) = validate(checkpoint).stats("valid")
    assert stats["mae"] == pytest.approx(np.mean([abs(x - y).mean() for x, y in tasks]), rel=1e-3)
    rmse = np.mean([np.sqrt(((x - y) ** 2).mean()) for x, y in tasks])
    assert stats["rmse"] == pytest.approx(rmse, rel=1e-3)
    assert stats["mae"] == pytest.approx(min(s["mae"] for s in training.stats("valid")), rel=1e-3)

    means = [np.nanmean(LABELS[name][SPLIT == "train"]) for name in ("mass", "oxygens")]
    baselines = [abs(y - mean).mean() for (_, y), mean in zip(tasks, means, strict=True)]
    assert stats["baseline_mae"] == pytest.approx(np.mean(baselines), rel=1e-3)
    for (x, y), baseline in zip(tasks, baselines, strict=True):  # the tiny target counts as much
        assert abs(x - y).mean() < baseline / 2


def test_a_checkpoint_alone_rebuilds_the_model(pretrained):
    model = load_checkpoint(pretrained[0])
    assert (model.config.encoder_ffn_embed_dim, model.config.multi_hop_max_dist) == (16, 3)
    assert model.targets.names == ("mass", "oxygens")
    labels = np.stack([LABELS["mass"], LABELS["oxygens"]])[:, SPLIT == "train"]
    assert model.targets.mean == pytest.approx(np.nanmean(labels, 1))
    assert model.targets.std == pytest.approx(np.nanstd(labels, 1))


def test_a_checkpoint_does_not_keep_validation_outputs(pretrained):
    meters = torch.load(pretrained[0], weights_only=True)["extra_state"]["metrics"]["valid"]
    assert [state["tensor"] for *_, state in meters if "tensor" in state] == [None, None]


def test_the_log_names_the_attention_path_and_is_quiet(pretrained):
    for log in (pretrained[1].log, validate(pretrained[0]).log):
        assert log.count("attention: compiled kernel on cpu") == 1
        assert "Warning" not in log
        assert max(map(len, log.splitlines())) < 500


@pytest.mark.parametrize(("criterion", "power"), [("l1_loss", 1), ("mse_loss", 2)])
def test_regression_losses_are_means_over_labelled_cells(data, tmp_path, criterion, power):
    training = train(data, tmp_path, "--criterion", criterion, "--best-checkpoint-metric", "rmse")
    checkpoint = tmp_path / "checkpoint_best.pt"
    tasks = zip(labelled_outputs(checkpoint), load_checkpoint(checkpoint).targets.std, strict=True)
    errors = np.concatenate([abs(x - y) / std for (x, y), std in tasks])
    assert training.stats("valid")[0]["loss"] == pytest.approx((errors**power).mean(), rel=1e-3)


def assert_binary_scores(stats, checkpoint):
    tasks = labelled_outputs(checkpoint)
    logits, labels = map(np.concatenate, zip(*tasks, strict=True))
    expected = {
        "loss": log_loss(labels, 1 / (1 + np.exp(-logits))),
        "auc": np.mean([roc_auc_score(y, x) for x, y in tasks]),
        "ap": np.mean([average_precision_score(y, x) for x, y in tasks]),
        "accuracy": np.mean([((x > 0) == y).mean() for x, y in tasks]),
    }
    assert {name: stats[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert expected["auc"] < 1  # or a mean over batches could give the same


BINARY = ["--criterion", "binary_logloss", "--maximize-best-checkpoint-metric"]


@pytest.mark.parametrize("metric", ["auc", "ap"])
def test_binary_scores_cover_the_whole_split(data, tmp_path, metric):
    extra = [*BINARY, "--best-checkpoint-metric", metric, "--max-epoch", 2, "--batch-size-valid", 4]
    training = train(data, tmp_path, *extra, targets="has N,long")
    epochs = training.stats("valid")
    assert_binary_scores(epochs[-1], tmp_path / "checkpoint_last.pt")
    (best,) = validate(tmp_path / "checkpoint_best.pt").stats("valid")
    assert_binary_scores(best, tmp_path / "checkpoint_best.pt")
    assert best[metric] == max(epoch[metric] for epoch in epochs)


def test_a_new_binary_model_predicts_each_tasks_share_of_positives(data, tmp_path):
    train(data, tmp_path, "--criterion", "binary_logloss", "--lr", 1e-12, targets="has N,long")
    shares = [np.nanmean(LABELS[name][SPLIT == "train"]) for name in ("has N", "long")]
    (predicted,) = load_checkpoint(tmp_path / "checkpoint_last.pt").predict(["CCO"])
    assert predicted == pytest.approx(shares, abs=0.04)
    assert predicted != pytest.approx([0.5, 0.5], abs=0.08)


def test_multiclass_tasks(data, tmp_path):
    extra = ["--criterion", "multiclass_cross_entropy", "--max-epoch", 3]
    best = ["--best-checkpoint-metric", "accuracy", "--maximize-best-checkpoint-metric"]
    stats = train(data, tmp_path, *extra, *best, targets="count O,count N").stats("valid")[-1]
    tasks = labelled_outputs(tmp_path / "checkpoint_last.pt")
    logits, labels = map(np.concatenate, zip(*tasks, strict=True))
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    assert stats["loss"] == pytest.approx(
        log_loss(labels, probabilities, labels=range(4)), rel=1e-4
    )
    accuracy = np.mean([(x.argmax(1) == y).mean() for x, y in tasks])
    assert stats["accuracy"] == pytest.approx(accuracy, rel=1e-4)


@pytest.mark.parametrize("arch", [["graphormer"], ["graphormer_paper_slim", *TINY]])
def test_fine_tuning_keeps_the_encoder_and_gets_a_new_head(data, pretrained, tmp_path, arch):
    start = tmp_path / "start.pt"
    start.write_bytes(pretrained[0].read_bytes())
    extra = ["--pretrained-model-name", start, "--lr", 1e-12, "--dropout", 0.3]
    train(data, tmp_path, *extra, targets="count O,count N,long", arch=arch)
    before, after = load_checkpoint(start), load_checkpoint(tmp_path / "checkpoint_last.pt")
    torch.testing.assert_close(after.encoder.state_dict(), before.encoder.state_dict())
    assert after.head.out_features == 3
    assert (after.config.multi_hop_max_dist, after.config.dropout) == (3, 0.3)
    assert max(after.targets.mean) < 2

    start.unlink()  # the fine-tuned checkpoint stands alone
    assert validate(tmp_path / "checkpoint_last.pt", "--valid-subset", "test").stats("test")


def test_a_resumed_run_ends_like_one_that_never_stopped(data, tmp_path):
    train(data, tmp_path / "whole", "--max-epoch", 3)
    for updates in (6, 9, 18):  # at an epoch's end, and in the middle of one
        train(data, tmp_path / "parts", "--max-epoch", 3, "--max-update", updates)
    whole, parts = (weights(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (["--target-columns", "has N"], "its training data was not the same"),
        (["--criterion", "l1_loss"], "its criterion was not the same"),
        (["--encoder-layers", 3], "encoder_layers is 2 in the checkpoint, but 3 here"),
        (["--task", "graph_prediction_with_flag"], "its FLAG was not the same"),
        (["--pretrained-model-name"], "its pretrained checkpoint was not the same"),
    ],
)
def test_a_different_run_is_neither_resumed_nor_overwritten(
    data, pretrained, tmp_path, extra, reason
):
    first = ["--criterion", "binary_logloss", "--multi-hop-max-dist", 3]
    train(data, tmp_path, *first, targets="long")
    before = (tmp_path / "checkpoint_last.pt").read_bytes()
    extra = extra if len(extra) == 2 else [*extra, pretrained[0]]
    log = train(data, tmp_path, *first, *extra, "--max-epoch", 2, targets="long", status=1).log
    assert f"is from a different run:\n  {reason}" in log
    assert (tmp_path / "checkpoint_last.pt").read_bytes() == before


def test_running_a_finished_run_again_says_that_it_is_finished(data, tmp_path):
    logs = [train(data, tmp_path, "--max-update", 2).log for _ in range(2)]
    assert ["has already made its 2 updates" in log for log in logs] == [False, True]


def test_a_checkpoint_with_a_suffix_is_guarded_too(data, tmp_path):
    train(data, tmp_path, "--checkpoint-suffix", "_x")
    log = train(data, tmp_path, "--checkpoint-suffix", "_x", targets="mass", status=1).log
    assert "checkpoint_last_x.pt is from a different run" in log


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ("y", "the valid split has only one class"),
        ("y,z", "'z' has no label in the training split"),
    ],
)
def test_labels_that_cannot_train_or_pick_a_model_are_refused(data, tmp_path, targets, message):
    (tmp_path / "few.csv").write_text("smiles,y,z,split\nC,0,,train\nO,1,,train\nN,1,0,valid\n")
    extra = [*BINARY, "--best-checkpoint-metric", "auc", "--dataset-name", tmp_path / "few.csv"]
    assert message in train(data, tmp_path, *extra, targets=targets, status=1).log


def test_batches_are_made_anew_each_epoch_within_both_limits(data, tmp_path):
    limits = ["--batch-size", 8, "--max-tokens", 66, "--max-epoch", 2, "--log-interval", 1]
    steps = re.findall(
        r'"epoch": (\d), "update".*?"wpb": "(\d+)", "bsz": "(\d+)"',
        train(data, tmp_path, *limits).log,
    )
    steps = np.array(steps, int)
    first, second = (steps[steps[:, 0] == epoch, 1:] for epoch in (1, 2))
    assert first.sum(0).tolist() == second.sum(0).tolist()
    assert first[:, 1].sum() == 96
    assert 60 < steps[:, 1].max() <= 66
    assert steps[:, 2].max() == 8
    assert sorted(first.tolist()) != sorted(second.tolist())


def test_fp16_rounds_neither_labels_nor_scores(data, tmp_path):
    training = train(
        data, tmp_path, "--fp16", "--fp16-no-flatten-grads", "--fp16-init-scale", 1, targets="mass"
    )
    ((x, y),) = labelled_outputs(tmp_path / "checkpoint_last.pt")
    assert training.stats("valid")[0]["mae"] == pytest.approx(abs(x - y).mean(), rel=0.01)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--dataset-name", "absent.csv"], "cannot read absent.csv: No such file"),
        (["--target-columns", "logP"], "has no column 'logP'"),
        (["--target-columns", "smiles"], "each target must be a column of its own"),
        (["--criterion", "binary_logloss"], "row 2: 100060 in 'mass'"),
        (["--criterion", "cross_entropy"], "--criterion must be one of"),
        (["--best-checkpoint-metric", "auc"], "must be one of loss, mae, rmse"),
        ([*BINARY[:2], "--best-checkpoint-metric", "auc"], "add --maximize-best-checkpoint-metric"),
        (["--valid-subset", "dev"], "there is no 'dev' split"),
        (["--max-tokens", 10], "--max-tokens 10 cannot hold the largest graph"),
        (["--precision", "bf16"], "--precision bf16 needs --optimizer flat_adam"),
        ([*FLAT, "--fp16"], "takes --precision, in place of --fp16"),
        ([*FLAT, "--precision", "fp16"], "--precision fp16 needs a GPU"),
        ([*FLAT, "--cuda-graphs", "on"], "--cuda-graphs on needs a GPU"),
        ([*FLAT, "--zero-sharding", "os"], "need --optimizer adam"),
        ([*FLAT, "--adam-betas", "0.9,0.99,0.5"], "--adam-betas takes two numbers"),
        ([*FLAT, "--adam-eps=-1"], "Invalid epsilon value"),
        (["--bf16"], "--bf16 is for TPUs"),
        (["--num-classes", 5], "the data has 2 targets"),
        (["--attention-backend", "cuda"], "the CUDA kernel was asked for, but the model is on cpu"),
        (["--pretrained-model-name", "absent.pt"], "cannot load absent.pt: No such file"),
        (["--pretrained-model-name", __file__], "it is damaged, or not a checkpoint"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_gets_a_message_and_no_traceback(data, tmp_path, extra, message):
    log = train(data, tmp_path, *extra, status=1).log
    assert message in log
    assert "Traceback" not in log


def test_an_architecture_that_does_not_fit_is_explained(data, pretrained, tmp_path):
    extra = ["--pretrained-model-name", pretrained[0], "--encoder-layers", 3]
    log = train(data, tmp_path, *extra, status=1).log
    assert "encoder_layers is 2 in the checkpoint, but 3 here" in log


def test_scoring_a_split_other_than_the_runs_own_gets_a_warning(pretrained):
    resplit = ["--split-column", "", "--split-method", "random", "--criterion", "mse_loss"]
    assert "scores are too good" in validate(pretrained[0], *resplit).log
    assert "WARNING" not in validate(pretrained[0], *resplit, "--valid-subset", "all").log
    assert "WARNING" not in validate(pretrained[0], "--valid-subset", "valid,test").log


def test_validating_against_reordered_targets_is_refused(pretrained):
    log = validate(pretrained[0], "--target-columns", "oxygens,mass", status=1).log
    assert "in the same order" in log


def test_a_checkpoint_of_a_newer_format_is_refused(pretrained, tmp_path):
    state = torch.load(pretrained[0], weights_only=True)
    state["task_state"]["graphormer"]["format_version"] += 1
    torch.save(state, tmp_path / "newer.pt")
    with pytest.raises(InputError, match=r"newer\.pt: it is from a newer Graphormer"):
        load_checkpoint(tmp_path / "newer.pt")
