"""A blend's prediction intervals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import predictions

from skde import DEBlendRegressor


def prices(rng, means):
    P = means[:, None] * np.exp(0.05 * rng.normal(size=(len(means), 3)))
    return P, rng.gamma(4, means / 4)


def covered(blend, P, y):
    low, high = blend.predict_interval(P).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("seed", range(5))
def test_cheap_and_dear_rows_are_covered_alike(seed):
    rng = np.random.default_rng(seed)
    blend = DEBlendRegressor().fit(*prices(rng, rng.lognormal(size=2000)))
    P, y = prices(rng, np.sort(rng.lognormal(size=10_000)))
    assert_allclose(covered(blend, P, y).reshape(5, -1).mean(axis=1), 0.9, atol=0.06)
    assert blend.predict_interval(P).min() >= 0


def test_errors_go_on_growing_only_if_they_did():
    shares, widths = [], []
    for rng in map(np.random.default_rng, range(10)):
        means = np.exp(np.linspace(0, 4, 1000))
        P, y = prices(rng, means)
        blend = DEBlendRegressor().fit(P[:700], y[:700])
        shares.append(covered(blend, P[700:], y[700:]).mean())
        blend.fit(means[:700, None] + 9, means[:700] + 9 + rng.normal(size=700))
        widths.append(np.ptp(blend.predict_interval([[60]])))
    assert 0.83 < np.mean(shares) < 0.95
    assert np.mean(widths) < 1.25 * 3.29


def test_they_are_settled_by_the_fit_and_store_no_rows():
    P, y = predictions(5000)
    before = (blend := DEBlendRegressor().fit(P, y)).predict_interval(P)
    assert_array_equal(blend.set_params(shrinkage=1).predict_interval(P), before)
    assert len(pickle.dumps(blend)) < 25_000


def test_their_units_are_the_targets():
    P, y = predictions()
    bounds = [
        DEBlendRegressor(optimizer="exact")
        .fit(P * unit, y * unit)
        .predict_interval(P * unit)
        / unit
        for unit in (10, 1e9)
    ]
    assert_allclose(*bounds, rtol=1e-6)


def test_a_growing_series_may_pass_a_hundred(rng):
    means = np.linspace(10, 130, 900)
    y = means * np.exp(0.05 * rng.normal(size=900))
    blend = DEBlendRegressor().fit(means[:500, None], y[:500])
    assert covered(blend, means[650:, None], y[650:]).mean() > 0.8


def test_prices_stay_positive_where_the_members_do_not(rng):
    x = rng.normal(size=4000)
    P, y = np.c_[1.6 + 1.6 * x], rng.gamma(9, np.exp(x) / 9)
    blend = DEBlendRegressor().fit(P[:1500], y[:1500])
    assert blend.predict_interval(np.r_[P, [[-50]]]).min() >= 0
    assert covered(blend, P[1500:], y[1500:])[x[1500:] < -1].mean() > 0.83
