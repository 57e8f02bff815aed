"""Stacks on data, members and back ends as people have them."""

import subprocess
import sys

import awkward_stacks
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.model_selection import (
    BaseCrossValidator,
    GridSearchCV,
    GroupKFold,
    TimeSeriesSplit,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from support import predictions, regressors

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    members_from_grid,
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The rows are sorted:UserWarning")
@pytest.mark.parametrize("name", awkward_stacks.FAMILIES)
def test_auto_is_not_far_behind_convex(name):
    assert max(awkward_stacks.measure(name, seed)[0] for seed in range(2)) < 1.15


@pytest.mark.parametrize("seed", range(5))
def test_a_member_that_goes_negative_under_gamma_deviance(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3200, 4))
    y = rng.gamma(2, np.exp(X[:, 0] + 0.3 * X[:, 1]) / 2)
    members = [("ols", LinearRegression()), ("knn", KNeighborsRegressor(15))]
    stack = DEStackingRegressor(members, loss="gamma", random_state=0).fit(
        X[:200], y[:200]
    )
    ours, knn = (
        metrics.mean_gamma_deviance(y[200:], m.predict(X[200:]))
        for m in (stack, stack.estimators_[1])
    )
    assert ours < 1.1 * knn


def test_rmsle_reaches_its_optimum_and_predicts_no_negative(rng):
    y = rng.lognormal(1, 1, 200)
    P = y[:, None] * rng.lognormal(0, [0.3, 0.5], (200, 2))
    rmsle = metrics.root_mean_squared_log_error
    best = minimize_scalar(lambda w: rmsle(y, P @ [w, 1 - w]), bounds=(0, 1)).fun
    for loss in ("rmsle", "neg_root_mean_squared_log_error", rmsle):
        blend = DEBlendRegressor(loss, optimizer="exact").fit(P, y)
        assert blend.loss_ == pytest.approx(best)
    assert blend.predict([[-5, -3]]) == 0


def test_without_a_refit_a_time_series_uses_its_last_fold(regression):
    X, y = regression
    stack = DEStackingRegressor([("ridge", Ridge())], cv=TimeSeriesSplit(), refit=False)
    assert_allclose(
        stack.fit(X, y).predict(X), Ridge().fit(X[:125], y[:125]).predict(X)
    )


def test_cross_fitting_keeps_groups_together(rng):
    groups = np.tile(np.arange(20), 10)
    P, y = rng.normal(size=(20, 12))[groups], rng.normal(size=20)[groups]
    blend = DEBlendRegressor(constraint="free").fit(P, y)
    assert blend.cross_fitted_loss(P, y, groups=groups) > max(
        y.var(), 2 * blend.cross_fitted_loss(P, y)
    )
    stack = DEStackingRegressor(regressors(), cv=GroupKFold()).fit(P, y, groups=groups)
    expected = stack.final_estimator_.cross_fitted_loss(
        stack.oof_predictions_, y, groups=groups
    )
    assert stack.summary()[-1]["loss"] == expected


def test_memory_keeps_unseeded_twins_apart(regression, tmp_path):
    members = [(name, ExtraTreesRegressor(1)) for name in "ab"]
    stack = DEStackingRegressor(members, memory=str(tmp_path))
    first = stack.fit(*regression).oof_predictions_
    assert np.ptp(first, axis=1).any()
    assert_array_equal(stack.fit(*regression).oof_predictions_, first)


SCRIPT = """
import sys
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skde import DEStackingRegressor

def square(X):
    return X**2

X = np.random.default_rng(0).normal(size=(50, 1))
members = [("own", make_pipeline(FunctionTransformer(square), Ridge(1e-9)))]
for _ in range(2):
    stack = DEStackingRegressor(members, n_jobs=2, memory=sys.argv[1])
    stack.fit(X, X[:, 0] ** 2)
    print(stack.predict(np.c_[3.0]).round(6))
"""


@pytest.mark.slow
def test_memory_in_other_processes_with_a_function_of_the_script(tmp_path):
    assert (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, tmp_path], text=True
        ).split()
        == ["[9.]"] * 2
    )


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_verbose_under_multiprocessing(regression, capsys):
    with joblib.parallel_config("multiprocessing"):
        DEStackingRegressor([("ridge", Ridge())], n_jobs=2, verbose=1).fit(*regression)
    assert "fold 5 of 5" in capsys.readouterr().out


class Backwards(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_[::-1]
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, ::-1]

    def decision_function(self, X):
        scores = self.model_.decision_function(X)
        return -scores if scores.ndim == 1 else scores[:, ::-1]


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize("cv", [3, "prefit"])
def test_classes_in_any_order(classification, method, cv):
    X, y = classification
    stack = DEStackingClassifier(None, LogisticRegression(), cv=cv, stack_method=method)
    backwards, forwards = (
        stack.set_params(estimators=[("one", member.fit(X, y))]).fit(X, y).transform(X)
        for member in (Backwards(), LogisticRegression())
    )
    assert_allclose(backwards, forwards)


@pytest.mark.parametrize(
    "member",
    [
        GridSearchCV(
            LogisticRegression(), {"class_weight": [None, "balanced"]}, scoring="recall"
        ),
        OneVsRestClassifier(LogisticRegression(class_weight={1: 10})),
    ],
)
def test_a_member_behaves_as_it_does_alone(member):
    X, rare = make_classification(200, 6, weights=[0.85], class_sep=0.6, random_state=0)
    y = np.where(rare, 1, 2)
    stack = DEStackingClassifier([("one", member)], cv=2).fit(X, y)
    assert_allclose(stack.transform(X), clone(member).fit(X, y).predict_proba(X)[:, 1:])


def test_single_precision_probabilities():
    X, y = make_classification(300, 784, n_informative=20, n_classes=3, random_state=0)
    X = 50 * X.astype(np.float32)
    stack = DEStackingClassifier([("bayes", GaussianNB())]).fit(X, y)
    assert_allclose(stack.predict_proba(X).sum(axis=1), 1)


def test_a_splitter_of_ones_own_gets_the_groups(regression):
    class ByParity(BaseCrossValidator):
        def _iter_test_indices(self, X=None, y=None, groups=None):
            yield np.flatnonzero(groups % 2)

        def get_n_splits(self, X=None, y=None, groups=None):
            return 1

    stack = DEStackingRegressor(cv=ByParity()).fit(*regression, groups=np.arange(150))
    assert stack.oof_indices_.tolist() == list(range(1, 150, 2))


def test_a_scorer_on_the_decision_function(rng):
    y = np.arange(200) % 2
    P = np.c_[0.2 + 0.6 * y, rng.random(200)]
    loss = metrics.make_scorer(
        metrics.roc_auc_score, response_method="decision_function"
    )
    assert DEBlendClassifier(loss, random_state=0).fit(P, y).loss_ == -1


def raw_table(rng):
    town, size = rng.choice(["Ayr", "Bath", None], 200), rng.random(200)
    days = np.datetime64("2024-01-01") + np.arange(200).astype("m8[D]")
    size[::7] = np.nan
    y = 3.0 * (town == "Ayr") + np.nan_to_num(size, nan=4) + np.arange(200) / 100
    return {"town": town.tolist(), "size": size, "day": days, "new": size > 0.5}, y


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_default_members_take_raw_frames(frame, rng):
    columns, y = raw_table(rng)
    X, order = frame(columns), rng.permutation(200).tolist()
    stack = DEStackingRegressor(random_state=0).fit(X, y)
    assert_allclose(stack.predict(X), y, atol=1e-3)
    with pytest.warns(UserWarning, match="'town' holds none"):
        unseen = stack.predict(frame(columns | {"town": ["Cork"] * len(order)}))
    assert np.abs(unseen - y).max() < 3
    with pytest.warns(UserWarning, match="sorted by column 'day'"):
        assert DEStackingClassifier(cv=2).fit(X, y > 3).score(X, y > 3) > 0.95


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_passthrough_of_text(frame, rng):
    columns, y = raw_table(rng)
    with pytest.warns(UserWarning, match="No blend"):
        stack = DEStackingRegressor(passthrough=True).fit(X := frame(columns), y)
    names = [*stack.get_feature_names_out()[:3], *columns]
    assert list(stack.transform(X).columns) == names
    assert stack.score(X, y) > 0.999


@pytest.mark.parametrize("refit", [True, False])
def test_several_targets_get_a_blend_each(regression, refit):
    X, y = regression
    Y = np.c_[y, np.exp(X[:, 0])]
    members = [("knn", KNeighborsRegressor()), ("glm", PoissonRegressor(alpha=0))]
    stack = DEStackingRegressor(members, optimizer="exact", refit=refit)
    alone = [clone(stack).fit(X, column) for column in Y.T]
    assert_allclose(stack.fit(X, Y).weights_, [each.weights_ for each in alone])
    assert_allclose(stack.predict(X).T, [each.predict(X) for each in alone])
    assert_allclose(stack.predict_interval(X)[:, 1], alone[1].predict_interval(X))
    assert stack.summary()[-1]["loss"] == pytest.approx(
        np.mean([each.summary()[-1]["loss"] for each in alone])
    )


def test_a_failing_member_can_be_dropped(regression):
    members = [("huge", KNeighborsRegressor(130)), *regressors()]
    stack = DEStackingRegressor(members, on_error="drop", optimizer="exact")
    with pytest.warns(FitFailedWarning, match="'huge' failed on fold 1"):
        stack.fit(*regression)
    without = clone(stack).set_params(huge="drop").fit(*regression)
    assert_allclose(stack.predict(regression[0]), without.predict(regression[0]))
    assert stack.named_estimators_["huge"] == "drop"
    assert [row["name"] for row in stack.summary() if row["error"]] == ["huge"]
    with pytest.raises(ValueError, match=r"Every member failed.*n_neighbors"):
        stack.set_params(estimators=members[:1]).fit(*regression)


def test_max_members_refits_only_the_best_few(regression, capsys):
    X, y = regression
    members = members_from_grid(
        "knn", KNeighborsRegressor(), {"n_neighbors": [1, 3, 9, 27], "p": [1, 2]}
    )
    stack = DEStackingRegressor([*members, ("ridge", Ridge())], shrinkage=0.1)
    full = clone(stack).fit(X, y)
    stack.set_params(max_members=3, verbose=1).fit(X, y)
    assert capsys.readouterr().out.count("on all rows") == len(stack.weights_) == 3
    assert len(stack.dropped_) == len(stack.summary()) - 5 == 6
    assert stack.loss_ < min(
        1.02 * full.loss_, full.final_estimator_.member_losses_.min()
    )
    assert_allclose(stack.predict(X), stack.transform(X) @ stack.weights_)


def test_members_from_a_list_of_settings():
    members = members_from_grid("r", Ridge(), [{"alpha": 2}, {"solver": "svd"}])
    assert repr(members) == "[('r_0', Ridge(alpha=2)), ('r_1', Ridge(solver='svd'))]"


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_fresh_rows(level):
    P, y = predictions(21_000)
    shares = []
    for rows in np.arange(1000).reshape(20, 50):
        low, high = (
            DEBlendRegressor(optimizer="exact")
            .fit(P[rows], y[rows])
            .predict_interval(P[1000:], level)
            .T
        )
        shares.append(np.mean((low <= y[1000:]) & (y[1000:] <= high)))
    assert np.mean(shares) == pytest.approx(level, abs=0.03)


def test_whole_numbers_and_floats_are_the_same_levels(rng):
    X = pd.DataFrame({"grade": pd.Categorical(rng.integers(1, 4, 60))})
    stack = DEStackingRegressor().fit(X, 1.0 * (X.grade == 2))
    assert_allclose(stack.predict(X.astype(float)), X.grade == 2, atol=1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_rows", [18, 21, 23, 27])
def test_default_members_with_about_as_many_columns_as_rows(n_rows):
    for rng in map(np.random.default_rng, range(6)):
        X = rng.normal(size=(500, 20))
        y = X @ rng.normal(size=20) + 1.5 * rng.normal(size=500)
        stack = DEStackingRegressor(random_state=0).fit(X[:n_rows], y[:n_rows])
        assert stack.score(X[n_rows:], y[n_rows:]) > -0.2
