"""Two CPU ranks over gloo."""

import time
from datetime import timedelta

import numpy as np
import pytest
import torch
from sklearn import metrics

import graphormer
from graphormer.data.file_source import FileSource

from .toy_table import FLAT, LABELS, NO_DROPOUT, ROWS, SMILES, train, train_on_two_ranks, weights

LAST = "checkpoint_last.pt"
# A large epsilon keeps Adam from magnifying the rounding in gradients that should be zero.
FAST = [*FLAT, "--adam-eps", 1e-2]
BINARY = ["--criterion", "binary_logloss"]


@pytest.mark.parametrize(
    ("target", "extra", "metric", "reference"),
    [
        ("count N", FAST, "mae", metrics.mean_absolute_error),
        ("count N", ["--optimizer", "sgd"], "mae", metrics.mean_absolute_error),
        ("has N", [*FAST, *BINARY], "auc", metrics.roc_auc_score),
    ],
)
def test_two_ranks_train_and_score_like_one(data, tmp_path, target, extra, metric, reference):
    # The 35 valid molecules leave one over for the first rank, and none for the second.
    extra = [*extra, *NO_DROPOUT, "--target-columns", target, "--max-epoch", 3]
    one = train(data, tmp_path / "one", *extra, "--batch-size", 34)
    two = train_on_two_ranks(data, tmp_path / "two", *extra, "--batch-size", 17)

    found, expected = (weights(tmp_path / name / LAST) for name in ("two", "one"))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    rows = ROWS["valid"][np.isfinite(LABELS[target][ROWS["valid"]])]
    predictions = graphormer.load(tmp_path / "two" / LAST).predict([SMILES[row] for row in rows])
    score = reference(LABELS[target][rows], predictions[:, 0])
    assert [run.stats("valid")[-1][metric] for run in (one, two)] == pytest.approx(
        [score] * 2, 1e-4
    )


def test_two_ranks_resume_exactly(data, tmp_path):
    extra = [*FLAT, "--task", "graph_prediction_with_flag", "--max-epoch", 9]
    train_on_two_ranks(data, tmp_path / "whole", *extra, "--max-update", 8)
    for updates in (4, 8):
        train_on_two_ranks(data, tmp_path / "resumed", *extra, "--max-update", updates)
    found, expected = (weights(tmp_path / name / LAST) for name in ("resumed", "whole"))
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


def prepare_for_longer_than_a_collective_waits():
    def slowly(source, writer, write=FileSource.write):
        assert torch.distributed.get_rank() == 0
        time.sleep(12)
        write(source, writer)

    FileSource.write = slowly
    torch.distributed.distributed_c10d.default_pg_timeout = timedelta(seconds=8)


def test_one_rank_prepares_while_the_other_waits_without_a_time_out(data, tmp_path):
    slow = prepare_for_longer_than_a_collective_waits
    run = train_on_two_ranks(data, tmp_path, "--cache-dir", tmp_path / "new", prepare=slow)
    assert run.log.count("preparing table.csv") == 1
    assert run.stats("valid")


def test_a_fault_in_the_data_stops_every_rank(data, tmp_path):
    log = train_on_two_ranks(data, tmp_path, "--target-columns", "logP", status=1).log
    assert "has no column 'logP'" in log
    assert "Traceback" not in log
