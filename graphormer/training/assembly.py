"""From the trained networks to the finished model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphormer.fingerprints.bits import fingerprints
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.forest import ForestSettings
from graphormer.metrics import METRICS, as_outputs, score
from graphormer.nn.model import Network
from graphormer.prediction.interval import Interval
from graphormer.prediction.predictor import Prediction, Predictor
from graphormer.training.dataset import Dataset

_MOST_TREES, _LEAST_TREES = 500, 20
_TREES_TIMES_LABELS = 5_000_000  # bounds the forests' time and size


def assemble(networks: Sequence[Network], data: Dataset, metric: str, blended: bool) -> Predictor:
    """The forest's share and the interval are both fitted to the valid split."""
    model, labels = Predictor(tuple(networks)), data.store.labels[data.rows("valid")]
    if blended:
        model = replace(model, blend=_blend(model, data, metric, labels))
    if len(networks) > 1 and model.targets.kind == "regression":
        value, spread, *_ = predict_split(model, data, "valid")
        assert spread is not None
        model = replace(model, interval=Interval.calibrated(value, spread, labels))
    return model


def predict_split(model: Predictor, data: Dataset, split: str) -> Prediction:
    return model.predict_with_uncertainty(data.smiles[data.rows(split)])


def _blend(model: Predictor, data: Dataset, metric: str, valid_labels: NDArray) -> Blend:
    train, valid, kind = data.rows("train"), data.rows("valid"), model.targets.kind
    labels = data.store.labels[train]
    trees = np.clip(_TREES_TIMES_LABELS // np.isfinite(labels).sum(), _LEAST_TREES, _MOST_TREES)
    settings = ForestSettings(int(trees), seed=data.flags.seed)
    bits = fingerprints([*data.smiles], canonical=model.networks[0].config.canonical)
    blend = Blend(settings.grow_each(bits[train], labels, model.targets), alpha=0)
    measure = METRICS[kind].get(metric) or next(iter(METRICS[kind].values()))

    def merit(blended: NDArray) -> float:
        value = score(measure, as_outputs(blended, kind), valid_labels)
        return -value if kind == "regression" else value

    forest = blend.predict_with_forests(bits[valid])
    return blend.tuned(predict_split(model, data, "valid").value, forest, merit)
