"""Numbers and dates that stand in for a missing value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde._data import confirm_fill_values, find_fill_values


@pytest.mark.parametrize("codes", [[-999], [9999], [-999, 999], [-9999, -998, -997]])
def test_far_repeated_values_are_found(codes, rng):
    x = np.r_[rng.uniform(0, 100, 200), np.repeat(codes, 5), np.nan]
    assert find_fill_values(x).tolist() == codes


@pytest.mark.parametrize(
    "x",
    [
        np.repeat([0, 0.1, 1, 10, 100], 6),
        np.r_[np.zeros(100), np.geomspace(1, 1e6, 100)],
        np.r_[:100, 1e6],
        np.repeat([0, 1, 999], 30),
        np.full(5, np.nan),
    ],
    ids=["doses", "many zeros", "one outlier", "three values", "empty"],
)
def test_other_extremes_are_values(x):
    assert not len(find_fill_values(x))


@pytest.mark.parametrize("is_date", [False, True])
def test_a_fill_value_is_a_missing_value(is_date, rng):
    days, is_known = rng.integers(3000, size=400), rng.random(400) < 0.85
    y = rng.normal(np.where(is_known, days / 1000, 5), 0.3)
    x, fill, missing = 1.0 * days, -99_999, np.nan
    if is_date:
        x = (np.datetime64("2015-01-01") + days.astype("m8[D]")).astype("M8[s]")
        fill, missing = np.array(["9999-12-31", "NaT"], "M8[s]")
    filled, clean = (
        pd.DataFrame({"x": np.where(is_known, x, value)}) for value in (fill, missing)
    )
    found, expected = (
        DEChebyshevRegressor(optimizer="exact").fit(X, y).predict(X)
        for X in (filled, clean)
    )
    assert_allclose(found, expected)
    assert filled.x.notna().all()


@pytest.mark.parametrize(
    ("far", "means", "is_missing"),
    [
        ([100, 200], [10, 20], False),
        ([100, 200], [1, 1.2], False),
        ([100], [10], False),
        ([9999, np.nan], [1, 0], False),
        ([9999], [5], True),
        ([-1.7e308], [5], True),
        ([96, 98], [2, 2], True),
        ([-999, 9999, np.nan], [0.2, 0.2, 0.2], True),
    ],
)
def test_the_target_tells_far_values_from_missing_ones(far, means, is_missing):
    for rng in map(np.random.default_rng, range(20)):
        rows, z = rng.integers(4 + len(far), size=600), rng.normal(size=600)
        x, mean = np.r_[0, 1, 2, 5, far][rows], np.r_[0, 0.1, 0.2, 0.5, means][rows]
        found, y = {0: find_fill_values(x)}, rng.normal(mean + 10 * z, 0.1)
        assert len(found[0])
        assert bool(confirm_fill_values(found, np.c_[x, z], np.c_[y])) == is_missing


def test_high_doses_are_doses(rng):
    x = rng.choice([0, 1, 2, 5, 100, 200], (600, 1))
    model = DEChebyshevRegressor(optimizer="exact").fit(
        x, rng.normal(x[:, 0] / 10, 0.1)
    )
    assert_allclose(model.predict([[100], [150], [200]]), [10, 15, 20], atol=0.1)
    labels = np.where(rng.random(600) < 0.1 + x[:, 0] / 250, "cured", "ill")
    model = DEChebyshevClassifier(optimizer="exact").fit(x, labels)
    assert_allclose(model.predict_proba([[100], [200]])[:, 0], [0.5, 0.9], atol=0.12)


def test_a_given_domain_keeps_every_number(rng):
    x = np.r_[rng.uniform(0, 1, 100), np.full(20, 999)][:, None]
    model = DEChebyshevRegressor(domain=(0, 999), optimizer="exact").fit(x, x[:, 0])
    assert not model.model_.schema.fill_values
    assert_allclose(model.predict([[500], [999]]), [500, 999])
