"""The portfolio in a stack."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from support import shop

from skde import (
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    FoldAverage,
    portfolio_classifiers,
    portfolio_regressors,
)


def some(*names):
    return [pair for pair in portfolio_regressors() if pair[0] in names]


@pytest.mark.slow
def test_it_beats_boosting_on_a_raw_frame(rng, routing, capsys):
    X, signal = shop(rng, 1500)
    y, weights = signal + 0.3 * rng.normal(size=1500), rng.uniform(0.5, 2, 500)
    stack = DEStackingRegressor(portfolio_regressors(), random_state=0, verbose=1)
    found = stack.fit(X[:500], y[:500], weights).predict(X[500:])
    numbers = pd.get_dummies(X.assign(day=X.day.astype("int64")))
    peer = HistGradientBoostingRegressor().fit(numbers[:500], y[:500])
    errors = [
        root_mean_squared_error(signal[500:], each)
        for each in (found, peer.predict(numbers[500:]))
    ]
    assert errors[0] < 0.6 * errors[1]
    assert capsys.readouterr().out.count("] fitted ") == 1 + 4 * 5
    assert_array_equal(pickle.loads(pickle.dumps(stack)).predict(X[500:]), found)
    assert b"skde.portfolio._" not in pickle.dumps(stack)


def test_classes_with_one_of_two_rows(rng):
    X, signal = shop(rng, 600)
    y = np.array(["low", "middle", "high"], object)[np.digitize(signal, [0.5, 1.7])]
    y[:2] = "rare"
    stack = DEStackingClassifier(portfolio_classifiers(), cv=2, random_state=0)
    found = stack.fit(X[:200], y[:200]).predict_proba(X[200:])
    assert log_loss(y[200:], found, labels=stack.classes_) < 0.5


def test_units_and_kind_of_frame_do_not_matter(rng):
    X, y = shop(rng, 200)
    stack = DEStackingRegressor(some("extra_trees", "kernel"), cv=2, random_state=0)
    expected = stack.fit(X, y).predict(X)
    other = pl.from_pandas(X.assign(price=X.price * 2.0**-40))
    found = stack.fit(other, y * 2.0**-30).predict(other)
    assert_allclose(found * 2.0**30, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("cv", "n_fits", "is_averaged"),
    [(3, 1, True), (GroupKFold(3), 4, True), (TimeSeriesSplit(3), 4, False)],
    ids=repr,
)
def test_the_folds_decide_how_members_are_fitted(
    cv, n_fits, is_averaged, regression, capsys
):
    groups = np.arange(150) // 3 if isinstance(cv, GroupKFold) else None
    stack = DEStackingRegressor(some("network", "shallow_boosting"), cv=cv, verbose=1)
    stack.fit(*regression, groups=groups)
    assert capsys.readouterr().out.count("fitted network") == n_fits
    assert isinstance(stack.estimators_[1], FoldAverage) == is_averaged


def test_rows_without_weight_send_the_network_to_the_folds(regression):
    (X, y), weights = regression, np.arange(150) % 10
    stack = DEStackingRegressor(some("network"), cv=2).fit(X, y, weights)
    params = {"sample_weight": weights}
    expected = cross_val_predict(some("network")[0][1], X, y, cv=2, params=params)
    assert_allclose(stack.oof_predictions_[:, 0], expected)


def test_stored_predictions_are_those_of_leaving_each_row_out(rng):
    X = rng.uniform(-1, 1, (40, 2))
    y = X @ [1, 2] + 0.3 * rng.normal(size=40)
    settings = {"max_interaction": 1, "alpha": 0, "optimizer": "exact"}
    model = DEChebyshevRegressor(1, store_cv_predictions=True, **settings).fit(X, y)
    expected = cross_val_predict(clone(model), X, y, cv=KFold(40))
    assert_allclose(model.cv_predictions_, expected, atol=1e-6)


@pytest.mark.slow
def test_rows_beyond_the_sample_get_left_out_predictions_too(rng):
    X = rng.uniform(-1, 1, (30_000, 2))
    y = (X[:, 0] + 0.5 * rng.normal(size=30_000)).round().clip(-1, 1)
    model = DEChebyshevClassifier(4, max_interaction=2, store_cv_predictions=True)
    left_out, fitted = model.fit(X, y).cv_predictions_, model.predict_proba(X)
    own = np.arange(30_000), y.astype(int) + 1
    assert np.mean(left_out[own] < fitted[own]) > 0.95
    assert_allclose(left_out, fitted, atol=0.05)


def test_boosting_stops_early_on_many_classes(rng):
    y = np.arange(240) % 12
    X = rng.normal(y[:, None], 0.1, (240, 2))
    member = dict(portfolio_classifiers())["shallow_boosting"].fit(X, y)
    assert member.estimator_.n_iter_ < 200
    assert member.score(rng.normal(y[:, None], 0.1, (240, 2)), y) > 0.9
