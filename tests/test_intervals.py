"""Intervals hold within a level, at an exposure, and inside the target's range."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

from skde import DEChebyshevRegressor
from skde.losses import Tweedie


def exact(**settings):
    return DEChebyshevRegressor(optimizer="exact", **settings)


def hits(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.mark.parametrize("seed", range(3))
def test_each_level_has_its_own_noise(seed):
    rng = np.random.default_rng(seed)
    site, x = rng.integers(8, size=22_000), rng.uniform(0, 10, 22_000)
    X = pd.DataFrame({"site": site.astype(str), "x": x})
    y = rng.normal(2 * x, np.array([0.3, 1, 1, 1, 1, 1, 2, 5])[site])
    found = hits(exact().fit(X[:2000], y[:2000]).predict_interval(X[2000:]), y[2000:])
    assert_allclose(pd.Series(found).groupby(site[2000:]).mean(), 0.9, atol=0.06)


@pytest.mark.parametrize("power", [0, -0.5], ids=["survey weights", "exposures"])
def test_what_a_weight_says_of_the_noise_is_learnt(power, rng):
    X, weights = rng.uniform(size=(12_000, 2)), rng.lognormal(3, 1.5, 12_000)
    y = rng.normal(3 * X[:, 0], weights**power)
    model = exact().fit(X[:2000], y[:2000], weights[:2000])
    X, y, weights = X[2000:], y[2000:], weights[2000:]
    found = hits(model.predict_interval(X, sample_weight=weights), y)
    by_fifth = pd.Series(found).groupby(pd.qcut(weights, 5, labels=False)).mean()
    assert_allclose(by_fifth, 0.9, atol=0.04)
    mixed = np.average(hits(model.predict_interval(X), y), weights=weights)
    # Such uneven weights are worth 200 rows, so that the standard error is 0.02.
    assert mixed == pytest.approx(0.9, abs=0.06)


def test_after_equal_weights_a_heavier_row_is_a_mean(regression):
    X, y = regression
    model = exact(degree=1).fit(X, y)
    widths = [
        np.ptp(model.predict_interval(X, sample_weight=np.full(150, w)), axis=1)
        for w in (1, 0.25)
    ]
    assert_allclose(widths[0], np.ptp(model.predict_interval(X), axis=1))
    # The standard error of the fit does not grow with them.
    assert 1.9 < np.median(widths[1] / widths[0]) < 2


@pytest.mark.parametrize("weights", [[1, 0], [1, -1], [1], [1, np.nan]])
def test_bad_weights(weights, regression):
    model = exact(degree=1).fit(*regression)
    with pytest.raises(ValueError, match="sample_weight"):
        model.predict_interval(regression[0][:2], sample_weight=weights)


def test_rare_claims_are_covered_in_every_class_of_risk(rng):
    X, years = rng.uniform(size=(16_000, 2)), rng.uniform(0.1, 1, 16_000)
    y = rng.gamma(2 * rng.poisson(years * np.exp(3 * X[:, 0] - 3.5))) / years
    model = exact(loss=Tweedie(1.5)).fit(X[:6000], y[:6000], years[:6000])
    found = hits(model.predict_interval(X[6000:], sample_weight=years[6000:]), y[6000:])
    assert pd.Series(found).groupby(X[6000:, 0] // 0.1).mean().min() > 0.85


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (lambda rng, x: rng.poisson(np.exp(2 - 5 * x)), 0, np.inf),
        (lambda rng, x: rng.beta(0.5 + 9 * x, 9.5 - 9 * x), 0, 1),
        (lambda rng, x: 100 * rng.beta(0.5 + 9 * x, 9.5 - 9 * x), 0, 100),
        (lambda rng, x: rng.normal(6 * x).round().clip(1, 5), 1, 5),
        (lambda rng, x: -rng.exponential(0.01 + x), -np.inf, 0),
    ],
    ids=["sales", "shares", "percentages", "ratings", "losses"],
)
def test_bounds_stay_in_the_natural_range(make, low, high, rng):
    X = rng.uniform(size=(4800, 2))
    y = make(rng, X[:, 0])
    bounds = exact(link="identity").fit(X[:800], y[:800]).predict_interval(X[800:])
    assert low <= bounds.min() < bounds.max() <= high
    assert hits(bounds, y[800:]).mean() > 0.87


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_limit_that_no_row_tested_is_none(unit):
    found = []
    for rng in map(np.random.default_rng, range(5)):
        x = rng.uniform(size=(300, 1))
        y = unit * rng.normal(60 + 30 * x[:, 0], 3)
        bounds, doubled = (
            exact(link="identity").fit(x, k * y).predict_interval([[1.3]])[0]
            for k in (1, 2)
        )
        assert_allclose(2 * bounds, doubled)
        found.append(bounds / unit)
    assert_allclose(np.mean(found, axis=0), [94, 104], atol=2)


def test_a_trend_may_leave_the_range_that_it_had(rng):
    x = rng.uniform(0, 5, (200, 1))
    model = exact().fit(x, rng.normal(8 - x[:, 0], 0.3))
    assert hits(model.predict_interval([[15]]), -7).all()


@pytest.mark.parametrize("n_levels", [3, 4, 6])
def test_doubt_lies_between_the_levels_of_a_grid(n_levels, rng):
    def function(X):
        return np.sin(2 * X[:, 0] + 1) * np.exp(X[:, 1]) + np.tanh(2 * X[:, 2])

    X = np.array(list(product(np.linspace(-1, 1, n_levels), repeat=3)))
    model, new = exact().fit(X, function(X)), rng.uniform(-1, 1, (500, 3))
    bounds, errors = model.predict_interval(new), model.predict(new) - function(new)
    assert hits(bounds, function(new)).mean() > 0.8
    assert np.ptp(bounds, axis=1).mean() < 30 * np.abs(errors).mean()


@pytest.mark.parametrize("seed", range(3))
def test_rare_events_get_narrower_bounds_at_a_larger_exposure(seed):
    rng = np.random.default_rng(seed)
    X, years = rng.normal(size=(3000, 1)), rng.uniform(0.05, 1, 3000)
    y = rng.poisson(0.3 * np.exp(0.4 * X[:, 0]) * years) / years
    model = exact(loss="poisson").fit(X, y, years)
    highs = model.predict_interval([[0], [0]], sample_weight=[1, 100])[:, 1]
    assert_allclose(highs, poisson.ppf(0.95, [0.3, 30]) / [1, 100], rtol=0.7)
