"""The Gaussian process against RDKit's, scikit-learn's and SciPy's parts of it."""

from dataclasses import replace

import numpy as np
import pytest
from rdkit import DataStructs
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.preprocessing import RobustScaler

import graphormer
from graphormer import InputError, Predictor
from graphormer.data.descriptors import NAMES
from graphormer.fingerprints import gaussian_process
from graphormer.fingerprints.blend import Blend
from graphormer.fingerprints.gaussian_process import GaussianProcess, likeliest_variances
from graphormer.prediction.chunk import read_chunk

from .helpers import randomised, tiny_model
from .models import BINARY, REGRESSION, exported
from .toy_table import SMILES

Y = np.array([[smiles.count("O"), smiles.count("N")] for smiles in SMILES], float)


def features(smiles):
    graphs, _, bits = read_chunk(smiles, canonical=True, descriptors=True, with_fingerprints=True)
    return bits, graphs.descriptors


BITS, DESCRIPTORS = features(SMILES)


def fitted(labels=Y, descriptors=DESCRIPTORS):
    """To the first 100 molecules."""
    return GaussianProcess.fit(BITS[:100], descriptors[:100], labels[:100])


def test_the_kernels_are_tanimotos_the_linear_and_the_gaussian():
    vectors = [DataStructs.CreateFromBitString("".join(map(str, row * 1))) for row in BITS]
    tanimoto = [DataStructs.BulkTanimotoSimilarity(vector, vectors[:100]) for vector in vectors]
    values = DESCRIPTORS.astype(float)
    scaler = RobustScaler(quantile_range=(10, 90)).fit(values[:100])
    scaler.scale_[np.ptp(np.percentile(values[:100], [10, 90], axis=0), axis=0) > 0] /= 2
    x = scaler.transform(values).clip(-6, 6) / np.sqrt(len(NAMES))
    expected = [tanimoto, linear_kernel(x, x[:100]), rbf_kernel(x, x[:100], gamma=0.5)]
    np.testing.assert_allclose(fitted().kernels(BITS, DESCRIPTORS), expected, atol=1e-9)


def test_the_prediction_is_kernel_ridge_regression_with_the_variances(monkeypatch):
    monkeypatch.setattr(gaussian_process, "likeliest_variances", lambda *_: [0.5, 2, 1, 0.1])
    monkeypatch.setattr(gaussian_process, "_MOST_FOR_VARIANCES", 30)
    monkeypatch.setattr(gaussian_process, "_PAIRS_AT_ONCE", 1000)
    process = fitted()
    kernel = np.tensordot([0.5, 2, 1], process.kernels(BITS, DESCRIPTORS), 1)
    mean = Y[:100].mean(0)
    ridge = KernelRidge(0.1, kernel="precomputed").fit(kernel[:100], Y[:100] - mean)
    found = process.predict(BITS, DESCRIPTORS)
    np.testing.assert_allclose(found, mean + ridge.predict(kernel), atol=1e-8)


def test_the_variances_approach_those_of_the_highest_likelihood():
    kernels = fitted().kernels(BITS[:100], DESCRIPTORS[:100])

    def covariance(variances):
        return np.tensordot(variances[:3], kernels, 1) + variances[3] * np.eye(100)

    def misfit(variances):
        return -multivariate_normal.logpdf(labels, cov=covariance(variances))

    truth = np.array([0.9, 0.3, 0.3, 0.02])
    labels = np.linalg.cholesky(covariance(truth)) @ np.random.default_rng(0).normal(size=100)
    best = minimize(misfit, truth, bounds=[(1e-6, None)] * 4).fun
    start, default, end = (
        misfit(likeliest_variances(kernels, labels, *rounds)) for rounds in ([0], [], [200])
    )
    assert end == pytest.approx(best, abs=0.01)
    assert default - best < (start - best) / 2


def test_a_change_of_units_changes_nothing_else():
    found, expected = (fitted(y).predict(BITS, DESCRIPTORS) for y in (1e-9 * (Y + 5), Y))
    np.testing.assert_allclose(1e9 * found - 5, expected, atol=1e-6)


def test_it_follows_a_trend_past_its_labels():
    chains = ["C" * n + end for n in range(1, 11) for end in ("O", "N", "Cl")]
    lengths = np.array([[chain.count("C") - chain.count("Cl")] for chain in chains], float)
    process = GaussianProcess.fit(*features(chains), lengths)
    assert process.predict(*features(["C" * 14 + "O"])) == pytest.approx(14, abs=1)


def test_a_task_uses_only_the_rows_that_have_its_label():
    labels = np.full((100, 3), np.nan)
    labels[::2, 0], labels[7, 1], labels[:, 2] = Y[:100:2, 0], 3, 5
    process = fitted(labels)
    found = process.predict(BITS, DESCRIPTORS)
    assert not process.weights[:, 1::2, 0].any()
    assert np.abs(found[:, 0] - Y[:, 0]).mean() < Y[:, 0].std() / 5
    np.testing.assert_array_equal(found[:, 1:], [[3, 5]] * len(found))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [slice(None), slice(0, None, 3)])
def test_missing_descriptors_are_the_median(rows):
    (descriptors := DESCRIPTORS.copy())[rows, 0] = np.nan
    process = fitted(descriptors=descriptors)
    filled = np.where(np.isnan(descriptors), process.centres, descriptors)
    found = process.predict(BITS, descriptors)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, process.predict(BITS, filled), atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_one_molecule_many_times_gives_its_mean_label():
    process = GaussianProcess.fit(*features(["CCO"] * 20), np.arange(20.0)[:, None])
    assert process.predict(*features(["OCC"])) == pytest.approx(9.5)


def blended(targets=REGRESSION, descriptors=DESCRIPTORS.shape[1]):
    network = tiny_model(targets=targets, featurisation="canonical", descriptors=descriptors)
    return Predictor((randomised(network),), Blend(fitted(), 0.25))


def test_an_export_predicts_the_blend_and_skips_bad_molecules(tmp_path):
    model = blended()
    loaded = graphormer.load(exported(model, tmp_path))
    expected = 0.75 * model.networks[0].predict(SMILES) + 0.25 * fitted().predict(BITS, DESCRIPTORS)
    with pytest.warns(UserWarning, match="index 0"):
        np.testing.assert_allclose(loaded.predict(["C(", *SMILES])[1:], expected, atol=1e-9)
    assert loaded.predict([]).shape == (0, 2)


@pytest.mark.parametrize("unlike", [{"targets": BINARY}, {"descriptors": 0}], ids=str)
def test_a_process_that_does_not_fit_its_network_is_refused(tmp_path, unlike):
    with pytest.raises(InputError, match="does not match its network"):
        graphormer.load(exported(blended(**unlike), tmp_path))


@pytest.mark.parametrize("name", ["bits", "descriptors", "centres", "spreads", "weights", "means"])
@pytest.mark.parametrize("damage", [lambda x: x[1:], lambda x: x > 0], ids=["short", "bool"])
def test_a_process_with_a_wrong_array_is_refused(name, damage):
    process = fitted()
    with pytest.raises(InputError, match="damaged"):
        replace(process, **{name: damage(getattr(process, name))})


def test_a_process_that_would_predict_nan_is_refused():
    process = fitted()
    with pytest.raises(InputError, match="damaged"):
        replace(process, weights=process.weights * np.nan)
