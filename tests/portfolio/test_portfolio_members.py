"""The kernel against scikit-learn's Gaussian process, and the encoding of levels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

from skde.portfolio import (
    EncodedClassifier,
    EncodedRegressor,
    LaplaceKernelClassifier,
    LaplaceKernelRegressor,
)
from skde.portfolio._gaussian_process import _Block, _likelihood, solve


@pytest.mark.parametrize("n_rows", [200, 1500])
def test_the_kernel_is_a_gaussian_process_that_finds_what_matters(n_rows, rng):
    X, weights = rng.normal(size=(n_rows, 5)), rng.uniform(0.5, 2, n_rows)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=n_rows)
    model = LaplaceKernelRegressor().fit(X, y, weights)
    assert model.scales_[:2].min() > 2 * model.scales_[2:].max()
    noise, mean = model.alpha_ * weights.mean() / weights + 1e-3, model.intercept_
    peer = GaussianProcessRegressor(
        Matern(1 / model.scales_, nu=0.5), alpha=noise, optimizer=None
    )
    new = rng.normal(size=(50, 5))
    expected = peer.fit(X, y - mean).predict(new) + mean
    assert_allclose(model.predict(new), expected, atol=2e-3)


def test_the_likelihood_has_the_slopes_that_it_claims(rng):
    X, Y = rng.normal(size=(2, 40, 3)), rng.normal(size=(2, 40, 3))

    def at(logs):
        scales, noise = np.exp(logs[:3]), np.full(40, 0.3 * np.exp(logs[3]))
        return _likelihood([_Block.of(X[i] * scales, Y[i], noise) for i in (0, 1)])

    slopes = [(at(step)[0] - at(-step)[0]) / 0.02 for step in 0.01 * np.eye(4)]
    assert_allclose(np.r_[at(np.zeros(4))[1:]], slopes, atol=0.02)


def test_left_out_predictions_are_those_of_refits(rng):
    X, Y, noise = rng.normal(size=(30, 2)), rng.normal(size=(30, 1)), np.full(30, 0.1)
    peer = GaussianProcessRegressor(Matern(nu=0.5), alpha=0.101, optimizer=None)
    expected = [
        peer.fit(np.delete(X, i, 0), np.delete(Y, i)).predict(X[[i]])
        for i in range(25, 30)
    ]
    assert_allclose(solve(X, Y, noise, 5)[1], expected, atol=1e-4)


def test_thousands_of_exact_repeats(rng):
    X = rng.integers(2, size=(4000, 2)) * 1.0
    model = LaplaceKernelRegressor().fit(X, X @ [1, 2])
    assert_allclose(model.predict(X[:20]), X[:20] @ [1, 2], atol=0.01)


def test_the_kernels_probabilities_are_near_the_true_ones(rng):
    X = rng.normal(size=(4000, 2))
    true = 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    y = rng.random(4000) < true
    found = LaplaceKernelClassifier().fit(X[:800], y[:800]).predict_proba(X[800:])
    assert log_loss(y[800:], found) < 1.05 * log_loss(y[800:], true[800:])


def test_too_many_rows_for_a_kernel_are_refused_or_sampled(rng):
    X, y = rng.normal(size=(30_001, 1)), rng.normal(size=30_001)
    with pytest.raises(ValueError, match="more than 30,000 rows"):
        LaplaceKernelRegressor().fit(X, y)
    model = EncodedRegressor(LaplaceKernelRegressor(), max_samples=100).fit(X, y)
    assert len(model.estimator_.X_fit_) == 100


@pytest.mark.parametrize("seed", range(5))
def test_target_encoding_does_not_leak(seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(1000) // 4
    X = pd.DataFrame({"customer": pd.Categorical(groups)})
    y, of_groups = rng.normal(size=1000), rng.normal(size=250)[groups]
    model = EncodedRegressor(LinearRegression())
    assert abs(model.fit(X, y).estimator_.coef_).max() < 0.15
    assert model.fit(X, of_groups).score(X, of_groups) > 0.9
    assert model.fit(X, of_groups, groups=groups).score(X, of_groups) < 0.01


def test_pairs_of_levels_and_new_ones(rng):
    a, b = rng.integers(8, size=(2, 3000))
    X, y = pd.DataFrame({"a": a, "b": b}).astype("category"), (a + b) % 2 * 1.0
    plain = EncodedRegressor(LinearRegression(), max_categories=2)
    assert plain.fit(X, y).score(X, y) < 0.05
    assert plain.set_params(max_paired=2).fit(X, y).score(X, y) > 0.99
    new = pd.DataFrame({"a": [99, 0], "b": [0, 1]})
    assert_allclose(plain.predict(new), [0.5, 1], atol=0.06)


def test_a_sample_keeps_a_class_of_one_row(rng):
    X, y = rng.normal(size=(2000, 2)), np.r_[2, np.arange(1999) % 2]
    boosting = HistGradientBoostingClassifier(early_stopping=True)
    model = EncodedClassifier(boosting, max_samples=20).fit(X, y)
    assert model.predict_proba(X).shape == (2000, 3)


@pytest.mark.parametrize("wild", [1e4, -1e12])
def test_one_wild_target_does_little_harm(wild, rng):
    X = rng.uniform(-1, 1, (600, 2))
    y = X @ [2, 1] + 0.3 * rng.normal(size=600)
    model = EncodedRegressor(LaplaceKernelRegressor()).fit(
        X[:300], np.r_[wild, y[1:300]]
    )
    assert model.score(X[300:], y[300:]) > 0.7


def test_new_values_of_an_identifier_are_no_surprise(rng):
    X = pd.DataFrame({"id": [f"c{i}" for i in range(200)], "x": rng.normal(size=200)})
    model = EncodedRegressor(LinearRegression()).fit(X[:100], X.x[:100])
    assert model.score(X[100:], X.x[100:]) > 0.9
