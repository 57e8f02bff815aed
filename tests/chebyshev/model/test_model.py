"""The fitted function, against SciPy's polynomials, and the views of it."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import eval_chebyt
from support import shop

from skde import DEChebyshevRegressor
from skde.chebyshev.model import Bases, Expansion, Terms


def test_expansion(rng):
    X, coef = rng.uniform(-1, 1, (50, 3)), rng.normal(size=4)
    terms = Terms.of([((0, 1),), ((0, 3),), ((0, 2), (2, 4))])
    domain, none = np.c_[[-1.0, 1]].repeat(3, 1), np.zeros(3, int)
    function = Expansion(Bases.linear(domain, none, "linear", none, none), terms, coef)
    degrees = np.array([[1, 0, 0], [3, 0, 0], [2, 0, 4]])
    A = np.c_[np.ones(50), eval_chebyt(degrees, X[:, None]).prod(axis=2)]
    assert_allclose(function(X), A @ coef)


def test_the_model_is_all_that_predict_needs(rng):
    X, signal = shop(rng, 100)
    estimator = DEChebyshevRegressor(max_terms=20, link="log").fit(X, np.exp(signal))
    model = estimator.model_
    assert_array_equal(
        model.predict(model.schema.transform(X))[:, 0], estimator.predict(X)
    )
    assert np.shares_memory(estimator.coef_, model.coef)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.link = "identity"


def test_a_line_without_end_can_be_asked_for_after_the_fit(rng):
    x = rng.random((40, 1))
    model = DEChebyshevRegressor(1).fit(x, y := rng.normal(x[:, 0], 0.3))
    line = np.polyval(np.polyfit(x[:, 0], y, 1), 1e4)
    assert model.predict([[1e4]])[0] < line / 100
    model.margin_, model.reach_ = np.zeros(1), np.full(1, np.inf)
    assert model.predict([[1e4]])[0] == pytest.approx(line)


def test_single_rows_with_gaps_predict_as_the_whole_design_does(rng):
    X = rng.integers(-3, 4, (300, 3)) * 1.0
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2 + 9 * (is_missing := rng.random(300) < 0.2)
    X[is_missing, 0] = np.nan
    model = DEChebyshevRegressor(optimizer="exact").fit(X, y).model_
    X[::7, 1] = np.nan
    found = [model.linear_predictor(row[None])[0] for row in X]
    assert_allclose(found, model.expansion(X), atol=1e-9)
