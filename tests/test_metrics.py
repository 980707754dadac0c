"""The scores, against OGB's evaluators and scikit-learn."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ogb.graphproppred import Evaluator
from sklearn.metrics import accuracy_score, mean_absolute_error

from graphormer.metrics import accuracy, auc, average_precision, mae, rmse, score

seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(
    ("metric", "name"), [(auc, "ogbg-moltox21"), (average_precision, "ogbg-molmuv")]
)
@given(seed=seeds)
def test_ranking_scores_with_ties_missing_labels_and_one_class_tasks(metric, name, seed):
    evaluator, random = Evaluator(name), np.random.default_rng(seed)
    shape = (12, evaluator.num_tasks)
    logits = random.integers(-3, 4, shape).astype(np.float32)
    labels = random.choice([0, 1, np.nan], shape, p=[0.5, 0.2, 0.3]).astype(np.float32)
    labels[:2, 0], labels[:, 1], labels[:, 2] = (0, 1), 1, np.nan
    (expected,) = evaluator.eval({"y_true": labels, "y_pred": logits}).values()
    assert score(metric, logits, labels) == pytest.approx(expected)


@given(seed=seeds)
def test_regression_scores_are_means_over_tasks(seed):
    predictions, labels = np.random.default_rng(seed).normal(size=(2, 20, 2))
    labels[:15, 1] = np.nan
    tasks = [(labels[:, :1], predictions[:, :1]), (labels[15:, 1:], predictions[15:, 1:])]
    evaluator = Evaluator("ogbg-molesol")
    rmses = [evaluator.eval({"y_true": y, "y_pred": x})["rmse"] for y, x in tasks]
    assert score(rmse, predictions, labels) == pytest.approx(np.mean(rmses))
    maes = [mean_absolute_error(*task) for task in tasks]
    assert score(mae, predictions, labels) == pytest.approx(np.mean(maes))


def test_accuracy():
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(50, 1, 3)), random.integers(0, 2, (50, 1)).astype(float)
    assert score(accuracy, logits, labels) == accuracy_score(labels, logits.argmax(2))
    assert score(accuracy, logits[..., 0], labels) == accuracy_score(labels, logits[..., 0] > 0)


def test_no_score_for_one_class_or_for_a_diverged_model():
    labels = np.array([[0.0, 0.0], [1.0, 1.0]])
    assert math.isnan(score(auc, labels, np.zeros((2, 2))))
    for metric in (mae, auc, accuracy):
        assert math.isnan(score(metric, np.array([[0.0, np.nan], [1.0, 1.0]]), labels))
