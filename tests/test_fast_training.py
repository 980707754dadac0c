"""The fast step through the real fairseq-train. On the CPU, the tape stands in for CUDA graphs."""

import re
from itertools import product

import numpy as np
import pytest
import torch

from . import tape
from .paths import GPU
from .toy_table import FLAT, NO_DROPOUT, train, train_on_two_ranks, validate, weights

REPLAYED = [*FLAT, "--cuda-graphs", "on"]
LONG_RUN = [
    *("--max-update", 200, "--max-epoch", 99, "--criterion", "mse_loss", "--clip-norm", 5),
    *("--lr", 1e-3, "--batch-size", 32),  # smaller batches are chaotic, and magnify any rounding
    *("--fp16-init-scale", 4, "--weight-decay", 0.01, "--lr-scheduler", "polynomial_decay"),
    *("--warmup-updates", 20, "--total-num-update", 200, "--log-interval", 1),
    *("--adam-eps", 1e-14),  # fairseq's Adam adds it before the bias correction, and torch's after
    *("--target-columns", "count N,oxygens", "--no-save", "--disable-validation", *NO_DROPOUT),
]


def on(device):
    return {"gpu": True} if device == "gpu" else {"prepare": tape.install}


def last(folder):
    return weights(folder / "checkpoint_last.pt")


@pytest.fixture(scope="module")
def plain_losses(data, tmp_path_factory):
    """With fairseq's Adam and PyTorch's attention, in fp32 on the CPU."""
    extra = [*LONG_RUN, "--attention-backend", "torch"]
    return np.array(train(data, tmp_path_factory.mktemp("plain"), *extra).each_update("loss"))


@pytest.mark.parametrize(
    ("device", "precision"),
    [*product(["cpu"], ["fp32", "bf16", "fp16"]), *product(["gpu"] * GPU, ["auto", "fp16"])],
)
def test_the_fast_step_learns_what_the_plain_one_learns(
    data, plain_losses, tmp_path, device, precision
):
    run = train(data, tmp_path, *LONG_RUN, *REPLAYED, "--precision", precision, **on(device))
    assert "recorded the step as 3 CUDA graphs" in run.log
    assert "WARNING" not in run.log
    losses = np.array(run.each_update("loss"))
    assert len(losses) == 200
    # The loss starts at 1, and the log gives it to five places.
    rounding = {"fp32": 1e-5, "bf16": 2**-7, "fp16": 2**-10}[
        re.search(r"training in (\w+)", run.log)[1]
    ]
    assert abs(losses - plain_losses).mean() < rounding
    assert abs(losses - plain_losses).max() < 8 * rounding
    assert losses[-10:].mean() < 0.2 * losses[:10].mean()


@pytest.mark.parametrize("device", ["cpu", *["gpu"] * GPU])
def test_a_resumed_run_ends_like_one_that_never_stopped(data, tmp_path, device):
    extra = [*REPLAYED, "--precision", "bf16" if device == "cpu" else "auto", "--max-epoch", 3]
    extra += ["--update-freq", 2, "--compile-layers", "off"]
    whole = train(data, tmp_path / "whole", *extra, **on(device))
    for updates in (4, 9):
        train(data, tmp_path / "parts", *extra, "--max-update", updates, **on(device))
    torch.testing.assert_close(last(tmp_path / "parts"), last(tmp_path / "whole"), atol=0, rtol=0)

    assert {tensor.dtype for tensor in last(tmp_path / "whole").values()} == {torch.float32}
    in_training = whole.stats("valid")[-1]["mae"]
    (in_fp32,), (in_bf16,) = (
        validate(tmp_path / "whole/checkpoint_last.pt", "--precision", precision).stats("valid")
        for precision in ("fp32", "bf16")
    )
    assert in_training == pytest.approx(in_fp32["mae"], rel=0.01)
    assert in_fp32["mae"] != in_bf16["mae"]
    assert device == "gpu" or in_training == pytest.approx(in_bf16["mae"], rel=1e-4)


def test_two_ranks_that_replay_make_the_updates_of_one(data, tmp_path):
    # One molecule is left over, so the second rank's last batch is all filler. A large epsilon
    # keeps Adam from magnifying the rounding in gradients that should be zero.
    extra = ["--train-subset", "valid", "--batch-size", 17, "--adam-eps", 1e-2]
    extra += ["--max-epoch", 2, *NO_DROPOUT]
    train(data, tmp_path / "one", *extra, *FLAT, "--batch-size", 34)
    train_on_two_ranks(data, tmp_path / "two", *extra, *REPLAYED, prepare=tape.install)
    torch.testing.assert_close(last(tmp_path / "two"), last(tmp_path / "one"), atol=1e-6, rtol=0)


def test_scoring_the_training_split_leaves_its_filler_out(data, tmp_path):
    extra = [*REPLAYED, "--valid-subset", "train", "--criterion", "multiclass_cross_entropy"]
    run = train(data, tmp_path, *extra, "--max-tokens", 150, targets="count O", **on("cpu"))
    (again,) = validate(tmp_path / "checkpoint_last.pt", "--valid-subset", "train").stats("train")
    assert f'"train_accuracy": "{again["accuracy"]:g}"' in run.log


@pytest.mark.parametrize("first", ["adam", "sgd"])
def test_a_run_is_resumed_only_with_its_own_optimiser(data, tmp_path, first):
    for updates in (1, 2):
        train(data, tmp_path, "--optimizer", first, "--max-update", updates)
    log = train(data, tmp_path, *FLAT, "--max-epoch", 2, status=1).log
    assert f"was trained with --optimizer {first}" in log
    assert train(data, tmp_path, *FLAT, "--max-epoch", 2, "--reset-optimizer").stats("valid")


def test_running_out_of_memory_while_recording_stops_the_run(data, tmp_path):
    log = train(data, tmp_path, *REPLAYED, prepare=tape.install_without_memory, status=1).log
    assert "ran out of memory. Lower --batch-size" in log


@pytest.mark.skipif(not GPU, reason="fairseq handles an overflow only on a GPU")
def test_on_a_gpu_updates_that_overflow_are_skipped(data, tmp_path):
    extra = ["--precision", "fp16", "--fp16-init-scale", 2**30, "--compile-layers", "off"]
    extra += ["--max-epoch", 99, "--max-update", 5, "--log-interval", 1, "--disable-validation"]
    run = train(data, tmp_path, *FLAT, *extra, gpu=True)
    assert "overflow detected" in run.log
    assert len(run.each_update("loss")) == 5
    assert all(tensor.isfinite().all() for tensor in last(tmp_path).values())
