"""Splitters, groups, weights and other fit parameters."""

from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import regressors, simplex_least_squares

from skde import DEStackingClassifier, DEStackingRegressor


class Spy(RegressorMixin, BaseEstimator):
    """Predicts the largest first feature that it was fitted on."""

    n_fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None, note=None):
        self.n_fits.append(len(y))
        self.latest_, self.seen_ = X[:, 0].max(), (sample_weight, note)
        if note is not None:
            assert_array_equal(note, X[:, 0])
        return self

    def predict(self, X):
        return np.full(len(X), self.latest_)


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(4),
        ShuffleSplit(4, test_size=0.2, random_state=0),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
)
def test_weights_come_from_held_out_rows(regression, cv):
    X, y = regression
    rows, held_out = [], []
    for train, test in cv.split(X):
        models = [clone(model).fit(X[train], y[train]) for _, model in regressors()]
        held_out.extend(np.column_stack([model.predict(X[test]) for model in models]))
        rows.extend(test)
    stack = DEStackingRegressor(regressors(), cv=cv).fit(X, y)
    assert_array_equal(stack.oof_indices_, sorted(rows))
    assert_allclose(stack.weights_, simplex_least_squares(np.array(held_out), y[rows]))


def test_no_later_row_predicts_an_earlier_one():
    time = np.arange(60.0)
    stack = DEStackingRegressor([("spy", Spy())], cv=TimeSeriesSplit())
    stack.fit(time[:, None], time)
    assert (stack.oof_predictions_[:, 0] < stack.oof_indices_).all()


@pytest.fixture
def grouped(rng):
    groups = np.arange(400) % 80
    X = rng.normal(size=(80, 3))[groups] + 1e-3 * rng.normal(size=(400, 3))
    return X, X @ [3, 2, 1] + rng.normal(size=80)[groups], groups


def test_groups_expose_a_memorising_member(grouped, routing):
    X, y, groups = grouped
    members = [("linear", LinearRegression()), ("nearest", KNeighborsRegressor(1))]
    assert DEStackingRegressor(members).fit(X, y).weights_[1] > 0.95
    stack = DEStackingRegressor(members, cv=GroupKFold())
    assert stack.fit(X, y, groups=groups).weights_[1] < 0.15
    outer = {} if routing else {"groups": groups}
    results = cross_validate(
        stack,
        X,
        y,
        cv=GroupKFold(),
        params={"groups": groups},
        return_estimator=True,
        **outer,
    )
    assert max(fitted.weights_[1] for fitted in results["estimator"]) < 0.2


@pytest.mark.parametrize("cv", [None, 3, KFold(), "prefit"])
def test_groups_are_never_dropped(grouped, routing, cv):
    X, y, groups = grouped
    with pytest.raises(ValueError, match=r"ignores them.*GroupKFold"):
        DEStackingRegressor(cv=cv).fit(X, y, groups=groups)


def test_weights_reach_pipelines_and_the_blend(regression, rng):
    (X, y), weights = regression, rng.integers(0, 4, 150)
    inner = make_pipeline(StandardScaler(), Ridge(50))
    members = [("pipe", make_pipeline("passthrough", inner)), ("ridge", Ridge(5))]
    stack = DEStackingRegressor(members).fit(X, y, sample_weight=weights)
    repeated = clone(inner).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(stack.transform(X)[:, 0], repeated.predict(X))
    errors = stack.oof_predictions_ @ stack.weights_ - y
    assert stack.loss_ == pytest.approx(np.average(errors**2, weights=weights))


@pytest.mark.filterwarnings("ignore:.*sample_weight:UserWarning")
def test_weights_pass_through_a_search(regression):
    member = GridSearchCV(make_pipeline(Spy()), {}, cv=2)
    stack = DEStackingRegressor([("search", member)])
    stack.fit(*regression, sample_weight=np.full(150, 2))
    assert_array_equal(stack.estimators_[0].best_estimator_[-1].seen_[0], 2)


@pytest.mark.parametrize("stack", [DEStackingRegressor, DEStackingClassifier])
def test_default_members_take_weights(stack, routing, rng):
    X = rng.normal(size=(60, 2))
    y, weights = (X[:, 0] > 0).astype(int), np.arange(60) % 2
    spoiled = np.where(weights, y, 1 - y)
    clean, other = (
        stack(cv=KFold(2)).fit(X, t, sample_weight=weights) for t in (y, spoiled)
    )
    assert_allclose(clean.transform(X), other.transform(X))


@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_routing_with_nothing_to_route(regression, cv):
    expected = DEStackingRegressor(cv=cv).fit(*regression).predict(regression[0])
    with config_context(enable_metadata_routing=True):
        stack = DEStackingRegressor(cv=cv).fit(*regression)
        assert_allclose(stack.predict(regression[0]), expected)


@pytest.mark.parametrize("wrap", [clone, make_pipeline])
def test_member_that_cannot_take_weights(regression, wrap):
    stack = DEStackingRegressor([("near", wrap(KNeighborsRegressor()))])
    with pytest.raises(TypeError, match=r"'near'.*enable_metadata_routing"):
        stack.fit(*regression, sample_weight=np.ones(150))


@config_context(enable_metadata_routing=True)
def test_parameters_reach_only_those_who_ask(regression):
    X, y = regression
    members = [
        ("alias", Spy().set_fit_request(sample_weight="other", note=False)),
        ("noted", Spy().set_fit_request(sample_weight=False, note=True)),
        ("near", KNeighborsRegressor()),
    ]
    stack = DEStackingRegressor(members)
    stack.fit(X, y, sample_weight=np.ones(150), other=np.full(150, 7), note=X[:, 0])
    alias, noted, _ = stack.estimators_
    assert (set(alias.seen_[0]), alias.seen_[1], noted.seen_[0]) == ({7}, None, None)
    assert_array_equal(noted.seen_[1], X[:, 0])


def test_memory_fits_each_member_once_per_fold(regression, tmp_path):
    stack = DEStackingRegressor([("spy", Spy()), *regressors()], memory=str(tmp_path))
    grid = {"shrinkage": np.linspace(0, 1, 5), "refit": [True, False]}
    Spy.n_fits.clear()
    cached = GridSearchCV(stack, grid, cv=2, refit=False).fit(*regression)
    assert len(Spy.n_fits) == 2 * (5 + 1)
    plain = clone(cached).set_params(estimator__memory=None).fit(*regression)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (cached, plain)))


def test_memory_notices_every_change(regression, tmp_path):
    X, y = regression
    cached = DEStackingRegressor([("ridge", Ridge())], memory=str(tmp_path))
    for settings, data in [
        ({}, (X, y)),
        ({}, (X, -y)),
        ({}, (X**2, y)),
        ({}, (X, y, X[:, 0])),
        ({"ridge__alpha": 9}, (X, y)),
        ({"cv": 3}, (X, y)),
    ]:
        plain = clone(cached.set_params(**settings)).set_params(memory=None).fit(*data)
        assert_array_equal(cached.fit(*data).oof_predictions_, plain.oof_predictions_)
        assert_array_equal(cached.predict(X), plain.predict(X))


def test_seed_decides_whatever_n_jobs(regression):
    cv = KFold(shuffle=True)
    first, second = (
        DEStackingRegressor(regressors(), cv=cv, n_jobs=n, polish=False, random_state=3)
        for n in (1, 2)
    )
    assert_array_equal(
        first.fit(*regression).weights_, second.fit(*regression).weights_
    )
    assert cv.random_state is None


@config_context(enable_metadata_routing=True)
def test_alias_for_the_final_estimator(regression):
    top = Spy().set_fit_request(sample_weight="other")
    stack = DEStackingRegressor([("near", KNeighborsRegressor())], top)
    stack.fit(*regression, other=np.full(150, 7))
    assert_array_equal(stack.final_estimator_.seen_[0], 7)
