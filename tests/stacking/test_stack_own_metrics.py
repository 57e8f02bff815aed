"""Blends and stacks under a metric on groups, or one that resembles a built-in."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from support import classifiers, predictions, probabilities, regressors

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
)
from skde.optimize import DE


def worst_group(y_true, y_pred, groups):
    return np.bincount(groups, np.abs(y_true - y_pred)).max()


def watching(y, groups, weights=None):
    """Return a metric that checks its rows, known by their distinct targets."""
    groups, order = np.asarray(groups), y.argsort()
    weights = np.ones(len(y)) if weights is None else weights
    _, numbers = np.unique(groups, return_inverse=True)
    labels = groups

    def metric(y_true, y_pred, groups, sample_weight=None):
        rows = np.sort(order[y[order].searchsorted(y_true)])
        assert (groups == labels[rows]).all()
        is_rated = np.bincount(numbers[rows], minlength=len(y)) > 0
        assert_array_equal(rows, np.flatnonzero(is_rated[numbers] & (weights > 0)))
        return np.average((y_true - y_pred) ** 2, weights=sample_weight)

    return metric


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [120, 6000])
@pytest.mark.parametrize("is_scorer", [False, True])
@pytest.mark.filterwarnings("ignore:The search was still improving")
def test_a_metric_sees_whole_groups_by_their_own_labels(n_rows, is_scorer, rng):
    (P, y), weights = predictions(n_rows, 2), rng.integers(0, 9, n_rows)
    groups = pd.Series([f"era {g}" for g in rng.integers(0, 12, n_rows)])[::-1]
    loss = watching(y, groups, weights)
    loss = make_scorer(loss, greater_is_better=False) if is_scorer else loss
    blend = DEBlendRegressor(loss, max_iter=2, random_state=0)
    blend.fit(P, y, weights, groups).predict_interval(P)
    assert np.isfinite(blend.cross_fitted_loss(P, y, weights, groups))


@pytest.mark.parametrize("cv", [GroupKFold(3), 3, TimeSeriesSplit(3), "prefit"])
def test_a_stack_takes_groups_under_any_cv(cv, routing):
    (X, y), groups = predictions(100), np.arange(100) // 7 * 10
    members = [(name, model.fit(*predictions(seed=1))) for name, model in regressors()]
    stack = DEStackingRegressor(members, loss=watching(y, groups), cv=cv)
    stack.set_params(random_state=0).fit(X, y, groups=groups).summary()


def test_a_blend_as_top_layer_of_an_inner_stack(routing):
    (X, y), groups = predictions(60), np.arange(60) // 5
    top = DEBlendRegressor(watching(y, groups), random_state=0)
    inner = DEStackingRegressor([("ridge", Ridge())], final_estimator=top, cv=2)
    DEStackingRegressor([("inner", inner)], cv=GroupKFold(2)).fit(X, y, groups=groups)


def test_groups_that_are_missing_or_never_whole():
    X, y = predictions(100)
    stack = DEStackingRegressor(regressors(), loss=worst_group)
    for model in (stack, DEBlendRegressor(worst_group)):
        with pytest.raises(ValueError, match="needs groups"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="no group whole"):
        stack.set_params(cv=ShuffleSplit(1)).fit(X, y, groups=np.arange(100) % 2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers(n_classes):
    def worst_accuracy(y_true, y_pred, groups):
        return min(np.mean((y_true == y_pred)[groups == g]) for g in set(groups))

    (P, y), groups = probabilities(n_classes, 120), np.arange(120) // 30
    X, y = P.reshape(120, -1), np.array(list("abc"))[y]
    loss = make_scorer(worst_accuracy)
    blend = DEBlendClassifier(loss, random_state=0).fit(P, y, groups=groups)
    assert blend.loss_ == -worst_accuracy(y, blend.predict(P), groups)
    plain = DEBlendClassifier(random_state=0).fit(P, y)
    assert -blend.loss_ >= worst_accuracy(y, plain.predict(P), groups)
    stack = DEStackingClassifier(classifiers(), loss=loss, random_state=0)
    assert stack.fit(X, y, groups=groups).loss_ < -1 / n_classes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_ranking_suffers_when_the_search_stands_still(seed, monkeypatch):
    def missed_firsts(y_true, y_pred, groups):
        firsts = [np.lexsort((v, groups))[4::5] for v in (y_true, y_pred)]
        return np.mean(firsts[0] != firsts[1])

    # One mix ranks every query rightly, and noise by query hides it from least squares.
    rng, groups = np.random.default_rng(seed), np.arange(1000) // 5
    P = rng.normal(size=(1000, 6))
    y = P @ rng.dirichlet(np.ones(6)) + 30 * rng.normal(size=200)[groups]
    blend = DEBlendRegressor(missed_firsts, random_state=seed)
    assert blend.fit(P, y, groups=groups).loss_ <= 0.03
    monkeypatch.setattr(DE, "ask", lambda _, search: search.population.copy())
    assert blend.fit(P, y, groups=groups).loss_ > 0.06


def spread(y_true, y_pred):
    flatness = max(0, 0.5 - y_pred.std() / y_true.std())
    return np.mean((y_true - y_pred) ** 2) + 10 * flatness


@pytest.mark.parametrize("seed", range(5))
def test_members_that_cancel_into_a_flat_blend(seed):
    y, first, second = np.random.default_rng(seed).normal(size=(3, 300))
    P = 0.1 * y[:, None] + np.c_[first, -first + 0.1 * second]
    best = min(spread(y, P @ [w, 1 - w]) for w in np.linspace(0, 1, 1001))
    assert DEBlendRegressor(spread, random_state=0).fit(P, y).loss_ < best + 1e-3
    with pytest.raises(ValueError, match="differs from the built-in"):
        DEBlendRegressor(spread, optimizer="exact").fit(P, y)


@pytest.mark.parametrize("seed", range(5))
def test_a_quota_in_a_stack(seed):
    def quota(y_true, y_pred):
        return np.mean(y_true == y_pred) if y_pred.mean() >= 0.05 else 0.0

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 2))
    y = 1 * (0.7 * X[:, 0] + rng.logistic(size=1000) > 2.5)
    stack = DEStackingClassifier(classifiers(), loss=make_scorer(quota), random_state=0)
    assert stack.fit(X, y).loss_ < -0.8


@pytest.mark.parametrize("is_watched", [False, True])
def test_a_stack_refits_its_blend(is_watched):
    y, first, second = np.random.default_rng(0).normal(size=(3, 300))
    P = 0.1 * y[:, None] + np.c_[first, -first + 0.1 * second]
    members = [(f"column {j}", LinearRegression().fit(P, P[:, j])) for j in range(2)]
    stack = DEStackingRegressor(members, loss=spread, cv="prefit", random_state=0)
    if is_watched:
        pytest.importorskip("rich")
        callback = pytest.importorskip("sklearn.callback")
        stack.set_callbacks(callback.ProgressBar())
    blend = DEBlendRegressor(spread, random_state=0).fit(P, y)
    assert stack.fit(P, y).loss_ == pytest.approx(blend.loss_, rel=1e-4)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_metrics_on_one_group_and_metrics_that_sum(rng):
    def of_one(y_true, y_pred, groups):
        return np.abs(y_true - y_pred)[groups == 0].mean()

    def summed(y_true, y_pred, groups):
        return np.sqrt(np.bincount(groups, (y_true - y_pred) ** 2)).sum()

    y, groups = rng.normal(size=1500), np.arange(1500) // 100
    P = y[:, None] + rng.normal(size=(1500, 3))
    for loss, tolerance in ((of_one, 0.1), (summed, 0.01)):
        blend = DEBlendRegressor(loss, random_state=0).fit(P, y, groups=groups)
        assert blend.cv_loss_ == pytest.approx(blend.loss_, tolerance)
