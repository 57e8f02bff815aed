"""Noiseless tables, and fields of many outputs, against the functions behind them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc
from sklearn.decomposition import PCA

from skde import DEChebyshevRegressor


def exact(**settings):
    return DEChebyshevRegressor(optimizer="exact", **settings)


def error(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2) / y.var(axis=0).mean())


def ripples(X):
    return np.cos(5 * X[:, 0]) + np.sin(3 * X[:, 1]) * X[:, 2] ** 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "max_error"])
def test_sparse_targets_reach_rounding(loss, seed):
    X, new = np.random.default_rng(seed).uniform(-1, 1, (2, 200, 4))
    model = exact(domain=(-1, 1), loss=loss).fit(X, ripples(X))
    assert error(model.predict(new), ripples(new)) < 1e-11
    assert not model.term_degrees_[:, 3].any()


def test_the_search_finds_them_too_in_any_units(rng):
    X, new = rng.uniform(-1, 1, (2, 200, 3))
    model = DEChebyshevRegressor(domain=(0, 2e4), polish=False, random_state=0)
    model.fit(1e4 * (X + 1), 1e-6 * (ripples(X) + 5))
    assert error(1e6 * model.predict(1e4 * (new + 1)) - 5, ripples(new)) < 1e-9


def test_a_polynomial_of_skewed_columns_and_levels_is_found_term_by_term(rng):
    X = pd.DataFrame(rng.lognormal(size=(150, 2)), columns=["a", "b"])
    X["kind"] = rng.choice(list("xyz"), 150)
    y = X.a**2 * X.b + 3 * X.b * (X.kind == "y")
    model = exact().fit(X, y)
    inside = X.assign(a=X.a.to_numpy()[::-1])
    expected = inside.a**2 * X.b + 3 * X.b * (X.kind == "y")
    assert_allclose(model.predict(inside), expected, atol=1e-8)


def test_a_few_levels_do_not_vouch_for_a_wild_polynomial(rng):
    X = np.c_[rng.choice([1, 2, 5, 10, 20, 50, 100], 200), rng.random(200)]
    model = exact().fit(X, np.log(X[:, 0]) + X[:, 1])
    between = np.c_[np.linspace(1, 100, 50), np.zeros(50)]
    assert np.abs(model.predict(between) - np.log(between[:, 0])).max() < 0.5


def test_precision_holds_just_beyond_the_runs(rng):
    X, new = rng.uniform(-1, 1, (200, 3)), rng.uniform(-1, 1, (5000, 3))
    assert error(exact().fit(X, ripples(X)).predict(new), ripples(new)) < 1e-8


@pytest.mark.parametrize("seed", range(8))
def test_a_threshold_gets_a_sane_model_and_error_bars(seed):
    def excess(X):
        return np.maximum(X[:, 0] + X[:, 1] - 1, 0) * (1 + X[:, 2])

    X, new = np.random.default_rng(seed).random((2, 150, 3))
    mean, std = exact().fit(X, excess(X)).predict(new, return_std=True)
    assert error(mean, excess(new)) < 0.12
    assert np.median(std) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_failed_run_does_not_bend_a_robust_surrogate(seed):
    def conversion(X):
        a, b, c, d = X.T
        return (
            1
            - np.exp(-np.exp(2 - 3 / (1 + 0.6 * a)) * (0.5 + 2 * b) * (1 + c) / 2)
            + 0.03 * a * d
        )

    X, new = (qmc.LatinHypercube(4, rng=s).random(120) for s in (seed, 99))
    model = exact(loss="huber").fit(X, conversion(X) * (np.arange(120) != 5))
    assert error(model.predict(new), conversion(new)) < 0.01


@pytest.mark.slow
def test_accuracy_keeps_rising_with_the_runs(rng):
    def wave(X):
        return np.cos(1 + X @ [2.5, 1.5, 1, 0.6, 0.3, 0.2])

    X, new = rng.random((2, 1500, 6))
    models = (exact(domain=(0, 1)).fit(X[:n], wave(X[:n])) for n in (150, 500, 1500))
    errors = [error(model.predict(new), wave(new)) for model in models]
    assert errors[0] > 3 * errors[1] > 9 * errors[2]


def field(X, n_points=40):
    t, (a, b, c) = np.linspace(0, 1, n_points), X.T[..., None]
    return a * np.sin(np.pi * t) + b * c * t**2 + c**2 * np.sin(4 * t)


def test_a_field_of_three_shapes_needs_three_components(rng):
    X, new = rng.random((2, 80, 3))
    units = 10.0 ** rng.integers(-6, 6, 40)
    model = DEChebyshevRegressor(domain=(0, 1)).fit(X, field(X) * units)
    model = pickle.loads(pickle.dumps(model))
    assert model.components_.shape == (3, 40)
    assert_allclose(model.predict(new) / units, field(new), atol=1e-12)
    parts = model.explain(new).sum(axis=1) + model.baseline_
    assert_allclose(parts / units, field(new), atol=1e-9)


def test_a_noisy_field_is_as_good_as_through_pca_and_knows_its_error(rng):
    X, new = rng.random((120, 3)), rng.random((500, 3))
    Y, truth = rng.normal(field(X), 0.1), field(new)
    model, pca = exact().fit(X, Y), PCA(3).fit(Y)
    peer = pca.inverse_transform(exact().fit(X, pca.transform(Y)).predict(new))
    mean, std = model.predict(new, return_std=True)
    assert error(mean, truth) < 1.1 * error(peer, truth)
    assert 0.7 < np.sqrt(np.mean(std**2) / np.mean((mean - truth) ** 2)) < 1.4

    observed, bounds = rng.normal(truth, 0.1), model.predict_interval(new)
    is_inside = (bounds[..., 0] < observed) & (observed < bounds[..., 1])
    assert is_inside.mean() == pytest.approx(0.9, abs=0.03)
    assert model.cv_loss_ == pytest.approx(np.mean((mean - observed) ** 2), rel=0.15)
    assert model.loss_ == pytest.approx(np.mean((model.predict(X) - Y) ** 2))


def test_an_odd_target_is_not_lost_in_a_field(rng):
    X = rng.random((120, 4))
    Y = rng.normal(np.c_[np.sin(5 * X[:, 3]), field(X[:, :3])], 0.05)
    model = exact().fit(X, Y)
    assert model.components_ is not None
    assert error(model.predict(X)[:, 0], np.sin(5 * X[:, 3])) < 0.1


def test_unrelated_targets_are_fitted_one_by_one(rng):
    X = rng.uniform(-1, 1, (60, 10))
    model = exact(domain=(-1, 1)).fit(X, X**2)
    assert model.components_ is None
    assert_allclose(model.coef_, np.eye(10) / 2, atol=1e-12)


def test_targets_that_nothing_predicts_do_not_spoil_a_field(rng):
    X = rng.random((80, 3))
    model = exact().fit(X, np.c_[field(X), rng.normal(size=(80, 2))])
    assert error(model.predict(X)[:, :40], field(X)) < 1e-6
