"""From the trained networks to the finished model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphormer.fingerprints.bits import fingerprints
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.forest import Forests, ForestSettings
from graphormer.fingerprints.gaussian_process import GaussianProcess
from graphormer.metrics import METRICS, as_outputs, score
from graphormer.nn.model import Network
from graphormer.prediction.interval import Interval
from graphormer.prediction.predictor import Prediction, Predictor
from graphormer.training.dataset import SMALL_SET, Dataset

_MOST_TREES, _LEAST_TREES = 500, 20
_TREES_TIMES_LABELS = 5_000_000  # bounds the forests' time and size

# A small valid split cannot choose a share. It has chosen the network's best epoch, so it flatters
# the network.
_EVEN_SHARE = 0.5


def assemble(networks: Sequence[Network], data: Dataset, metric: str, blended: bool) -> Predictor:
    model = Predictor(tuple(networks))
    if blended:
        model = replace(model, blend=_blend(model, data, metric))
    if len(networks) > 1 and model.targets.kind == "regression":
        value, spread, *_ = predict_split(model, data, "valid")
        assert spread is not None
        labels = data.store.labels[data.rows("valid")]
        model = replace(model, interval=Interval.calibrated(value, spread, labels))
    return model


def predict_split(model: Predictor, data: Dataset, split: str) -> Prediction:
    return model.predict_with_uncertainty(data.smiles[data.rows(split)])


def _blend(model: Predictor, data: Dataset, metric: str) -> Blend:
    def bits_of(split: str) -> NDArray[np.bool_]:
        smiles = [*data.smiles[data.rows(split)]]
        return fingerprints(smiles, canonical=model.networks[0].config.canonical)

    train, kind, descriptors = data.rows("train"), data.targets.kind, data.store.graphs.descriptors
    bits, labels = bits_of("train"), data.store.labels[train]
    is_small = len(data.store.labels) <= SMALL_SET
    if is_small and kind != "regression":
        return Blend(_grow(bits, labels, data), _EVEN_SHARE)
    if is_small and descriptors is not None:
        return Blend(GaussianProcess.fit(bits, descriptors[train], labels), _EVEN_SHARE)

    # Even on a small set: a forest's values can be far worse than the network's.
    measure = METRICS[kind].get(metric) or next(iter(METRICS[kind].values()))
    valid_labels = data.store.labels[data.rows("valid")]

    def merit(blended: NDArray) -> float:
        value = score(measure, as_outputs(blended, kind), valid_labels)
        return -value if kind == "regression" else value

    blend = Blend(_grow(bits, labels, data), alpha=0)
    forest = blend.partner.predict(bits_of("valid"), descriptors=None)
    return blend.tuned(predict_split(model, data, "valid").value, forest, merit)


def _grow(bits: NDArray[np.bool_], labels: NDArray, data: Dataset) -> Forests:
    trees = np.clip(_TREES_TIMES_LABELS // np.isfinite(labels).sum(), _LEAST_TREES, _MOST_TREES)
    return ForestSettings(int(trees), seed=data.flags.seed).grow_each(bits, labels, data.targets)
