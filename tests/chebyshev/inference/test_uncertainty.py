"""Standard errors, intervals, the held-out loss, and warnings of a poor fit."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from support import fits_noise

from skde import DEChebyshevRegressor


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


def covered(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level).T
    return (low <= y) & (y <= high)


def test_a_linear_model_has_the_textbook_errors(rng):
    X = rng.normal(size=(400, 3))
    y = X @ [1, 2, 3] + rng.normal(size=400)
    model, A = exact(1, alpha=0, scaling="minmax").fit(X, y), np.c_[np.ones(400), X]
    variance = np.linalg.lstsq(A, y)[1][0] / 396
    expected = np.sqrt(variance * np.vecdot(A @ np.linalg.inv(A.T @ A), A))
    prediction, std = model.predict(X, return_std=True)
    assert_allclose(prediction, model.predict(X))
    assert_allclose(std, expected, rtol=0.15)
    unseen = cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())
    assert model.cv_loss_ == pytest.approx(mean_squared_error(y, unseen))


@pytest.mark.parametrize(
    ("loss", "metric"),
    [("squared_error", mean_squared_error), ("absolute_error", mean_absolute_error)],
)
@pytest.mark.slow
def test_claims_hold_on_fresh_rows(loss, metric):
    claims, shares = [], []
    for seed in range(6):
        X, y = make_friedman1(3200, 8, noise=1, random_state=seed)
        model = exact(loss=loss).fit(X[:200], y[:200])
        claims.append(metric(y[200:], model.predict(X[200:])) / model.cv_loss_)
        shares.append([covered(model, X[200:], y[200:], p).mean() for p in (0.5, 0.9)])
    assert gmean(claims) == pytest.approx(1, abs=0.15)
    assert_allclose(np.mean(shares, axis=0), [0.5, 0.9], atol=0.04)


@pytest.mark.parametrize("n_features", [1, 4])
def test_intervals_follow_the_noise_and_its_skew(n_features, rng):
    X = rng.uniform(size=(21_500, n_features))
    y = np.sin(3 * X[:, -1]) + (0.05 + X[:, 0]) * (rng.exponential(size=len(X)) - 1)
    model = exact().fit(X[:1500], y[:1500])
    X, y = X[1500:], y[1500:]
    for part in (X[:, 0] < 0.3, X[:, 0] > 0.7):
        low, high = model.predict_interval(X[part]).T
        # The noise ends sharply below, so doubt about the mean leaves few rows there.
        assert 0 < np.mean(y[part] < low) < 0.075
        assert np.mean(y[part] > high) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("extrapolation", ["linear", "constant"])
def test_doubt_grows_away_from_the_rows(extrapolation, rng):
    x = np.r_[rng.uniform(0, 1, 80), rng.uniform(2, 3, 80)][:, None]
    y = np.sin(3 * x[:, 0]) + 0.1 * rng.normal(size=160)
    model = exact(extrapolation=extrapolation).fit(x, y)
    points = np.c_[[0.5, 1.5, 4, 8, 100]]
    std = model.predict(points, return_std=True)[1]
    assert std[1] > 3 * std[0]
    assert (np.diff(std) > 0).all()
    assert (np.diff(np.ptp(model.predict_interval(points), axis=1)) > 0).all()


def test_each_target_has_its_own_uncertainty_in_its_own_units(regression):
    X, y = regression
    Y = np.c_[y, 1e-6 * y + 3]
    model = exact(scaling="minmax").fit(X, Y)
    bounds, std = model.predict_interval(X), model.predict(X, return_std=True)[1]
    assert bounds.shape == (150, 2, 2)
    assert_allclose(bounds[:, 0], (bounds[:, 1] - 3) * 1e6, atol=1e-4)
    assert_allclose(std[:, 0], 1e6 * std[:, 1], rtol=1e-4)
    assert_allclose(bounds[:, 0], model.fit(X, y).predict_interval(X))


@pytest.mark.parametrize("level", [0, 1, 90, np.nan, "high"])
def test_bad_levels(level, regression):
    with pytest.raises((TypeError, ValueError), match="level"):
        exact(1).fit(*regression).predict_interval(regression[0], level)


@pytest.mark.parametrize("shape", [(3, 1), (2, 3), (4, 3)])
def test_very_few_rows(shape, rng):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    model = exact().fit(X, y)
    assert covered(model, X, y, 0.99).all()
    assert np.isfinite(model.predict(X + 1, return_std=True)).all()


@pytest.mark.parametrize(
    ("n_rows", "settings"), [(1, {}), (2, {}), (5, {"degree": 4, "alpha": 0})]
)
def test_a_fit_through_every_row_claims_nothing(n_rows, settings, rng):
    X, y = np.c_[:n_rows], rng.normal(size=n_rows)
    model = exact(**settings).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert np.isnan(model.cv_loss_)
    with pytest.raises(ValueError, match="uncertainty is unknown"):
        model.predict_interval(X)


@pytest.mark.parametrize("n_levels", [1, 2])
@fits_noise
def test_repeats_at_one_or_two_levels_show_the_noise(n_levels, rng):
    X = np.c_[:n_levels].repeat(100, axis=0)
    std = exact().fit(X, rng.normal(5 * X[:, 0])).predict(X, return_std=True)[1]
    assert_allclose(std, 0.1, rtol=0.2)


@pytest.mark.slow
def test_more_columns_than_rows_still_give_intervals():
    shares = []
    for rng in map(np.random.default_rng, range(5)):
        X = rng.normal(size=(1030, 60))
        y = rng.normal(X[:, :3].sum(axis=1), 0.3)
        shares.append(covered(exact().fit(X[:30], y[:30]), X[30:], y[30:]).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "trimmed"])
def test_one_row_with_nearly_all_the_weight(loss, rng):
    x = rng.uniform(0, 6, (100, 1))
    y, weights = rng.normal(np.sin(x[:, 0]), 0.1), np.r_[1e6, np.ones(99)]
    model = DEChebyshevRegressor(loss=loss, random_state=0).fit(x, y, weights)
    assert model.predict(x[:1]) == pytest.approx(y[0], abs=1e-3)


def messages(X, y, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exact(**settings).fit(X, y)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("shape", [(30, 1), (200, 1), (30, 5), (200, 5)])
@pytest.mark.slow
def test_noise_draws_a_warning_and_signal_does_not(shape):
    warned = 0
    for rng in map(np.random.default_rng, range(10)):
        X, noise = rng.normal(size=shape), rng.normal(size=shape[0])
        warned += "no better than a constant" in messages(X, noise)
        assert not messages(X, 3 * X[:, 0] + noise)
    assert warned >= 8
    assert not messages(X, np.full(len(X), 0.1))


@pytest.mark.slow
def test_a_constant_is_judged_under_the_users_own_loss():
    def cost(y, predictions):
        return np.mean(np.maximum(predictions - y, 0) + 300 * (predictions < y))

    warned = np.zeros(2)
    for rng in map(np.random.default_rng, range(5)):
        x, noise = rng.random((500, 1)), rng.normal(size=500)
        for k, spread in enumerate([1 + 20 * x[:, 0], 10]):
            settings = {"loss": cost, "random_state": 0}
            with warnings.catch_warnings(record=True, action="always") as caught:
                DEChebyshevRegressor(**settings).fit(x, 100 + spread * noise)
            warned[k] += any("than a constant" in str(w.message) for w in caught)
    assert warned[0] == 0
    assert warned[1] >= 4


def test_a_limit_on_degree_draws_a_warning_unless_it_was_asked_for(rng):
    X = rng.random((2000, 2))
    # The first wave needs a degree near 85, and the second one beyond the limit of 200.
    y = np.sin(150 * X[:, 1]) + 5 * X[:, 0]
    assert exact().fit(X, y).loss_ < 1e-3
    y = np.sin(600 * X[:, 1]) + 5 * X[:, 0]
    assert re.search("limit on degree.*feature 1", messages(X, y))
    assert not messages(X, y, degree=3)


@pytest.mark.slow
def test_a_limit_on_terms_draws_a_warning(rng):
    X = rng.uniform(-1, 1, (5000, 60))
    # All 1,830 products matter, and so many rows allow for 1,298 terms.
    y = np.vecdot(X @ rng.normal(size=(60, 60)), X)
    assert "limit on terms" in messages(X, y)
