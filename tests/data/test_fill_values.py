"""Numbers and dates that stand in for a missing value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skde import DEChebyshevRegressor
from skde._data import find_fill_values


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


def test_a_given_domain_keeps_every_number(rng):
    x = np.r_[rng.uniform(0, 1, 100), np.full(20, 999)][:, None]
    model = DEChebyshevRegressor(domain=(0, 999), optimizer="exact").fit(x, x[:, 0])
    assert not model.model_.schema.fill_values
    assert_allclose(model.predict([[500], [999]]), [500, 999])
