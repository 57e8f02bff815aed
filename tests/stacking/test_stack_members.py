"""What the stacks make of their members."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import classifiers, regressors

from skde import DEBlendRegressor, DEStackingClassifier, DEStackingRegressor
from skde.losses import Quantile


class Faulty(Ridge):
    """Fails on the fold that holds out a first feature of -1."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def predict(self, X):
        if (X[:, 0] != -1).all():
            return super().predict(X)
        if self.fault:
            raise self.fault
        return np.full(len(X), np.nan)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_default_stack_ignores_the_units_of_y(factor):
    X, y = load_diabetes(return_X_y=True)
    plain, scaled = (DEStackingRegressor().fit(X, k * y) for k in (1, factor))
    assert_allclose(scaled.weights_, plain.weights_, atol=1e-6)
    assert scaled.score(X, factor * y) == pytest.approx(plain.score(X, y), abs=1e-9)


def test_default_members_ignore_the_units_of_columns(rng):
    X = rng.normal(size=(200, 9))
    y = X.sum(axis=1)
    X = X * np.logspace(-3, 5, 9) + 100
    assert_allclose(DEStackingRegressor().fit(X, y).transform(X).T - y, 0, atol=1e-3)


@pytest.mark.parametrize("quantile_members", [False, True])
def test_quantile_coverage(quantile_members, rng):
    X = rng.uniform(size=(6000, 2))
    y = 3 * X[:, 0] + (0.5 + X[:, 1]) * rng.normal(size=6000)
    members = [(f"q{a}", QuantileRegressor(quantile=0.9, alpha=a)) for a in (0, 1)]
    stack = DEStackingRegressor(
        members if quantile_members else None, loss=Quantile(0.9)
    )
    stack.fit(X[:1000], y[:1000])
    assert np.mean(y[1000:] <= stack.predict(X[1000:])) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-1, 0], [False, True]])
def test_class_weight_by_real_label(labels, rng):
    X = rng.normal(size=(100, 2))
    y = np.array(labels)[(X[:, 0] + rng.normal(size=100) > 0).astype(int)]
    weights = {labels[0]: 9}
    member = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights))
    stack = DEStackingClassifier([("weighted", member)], calibrate=False).fit(X, y)
    assert_allclose(stack.predict_proba(X), clone(member).fit(X, y).predict_proba(X))
    assert member[-1].class_weight == {labels[0]: 9}


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("cv", [None, KFold(), TimeSeriesSplit(2)])
@pytest.mark.parametrize("refit", [True, False])
def test_classes_missing_from_folds(load, cv, refit):
    X, y = load("ecoli", 400 if isinstance(cv, TimeSeriesSplit) else None)
    members = [
        ("logistic", LogisticRegression(class_weight={"imL": 2})),
        ("ridge", RidgeClassifier()),
    ]
    stack = DEStackingClassifier(members, cv=cv, refit=refit).fit(X, y)
    assert np.isfinite(stack.loss_)
    assert log_loss(y, stack.predict_proba(X)) < 2
    assert stack.oof_predictions_.shape[1] == 16


def test_columns_stay_aligned_when_a_class_is_missing(classification):
    X, y = classification
    y = y.copy()
    y[:5] = "asp"
    stack = DEStackingClassifier(classifiers()[:1], cv=KFold()).fit(X, y)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        expected = cross_val_predict(
            LogisticRegression(), X, y, cv=KFold(), method="predict_proba"
        )
    assert_allclose(stack.oof_predictions_, expected)


def test_decision_scores_are_calibrated(classification):
    X, y = classification
    stack = DEStackingClassifier([("ridge", RidgeClassifier())]).fit(X, y)
    proba = stack.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert log_loss(y, proba) < 0.9 * np.log(len(stack.classes_))
    if len(stack.classes_) == 2:
        scores = stack.estimators_[0].decision_function(X)
        assert roc_auc_score(y, proba[:, 1]) == pytest.approx(roc_auc_score(y, scores))


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (None, ValueError),
        (OverflowError("no"), OverflowError),
        (KeyError(1), RuntimeError),
    ],
)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_failing_member_is_named_with_its_fold(regression, fault, kind, n_jobs):
    X, y = regression
    X[70, 0] = -1
    stack = DEStackingRegressor([*regressors(), ("bad", Faulty(fault))], n_jobs=n_jobs)
    with pytest.raises(kind, match="'bad' failed on fold 3 of 5"):
        stack.fit(X, y)


def test_members_of_weight_zero_are_not_run(regression):
    X, _ = regression
    members = [
        ("good", LinearRegression()),
        ("idle", DummyRegressor(strategy="constant", constant=1e3)),
    ]
    stack = DEStackingRegressor(members).fit(X, X[:, 0])
    expected = stack.transform(X) @ stack.weights_
    stack.members_[1].model = None
    assert_allclose(stack.predict(X), expected)


def test_without_refit_fold_models_are_averaged(regression):
    X, y = regression
    stack = DEStackingRegressor(regressors(), refit=False).fit(X, y)
    folds = [Ridge().fit(X[train], y[train]) for train, _ in KFold(5).split(X)]
    assert_allclose(stack.transform(X)[:, 0], np.mean([m.predict(X) for m in folds], 0))
    assert stack.n_features_in_ == 5


def test_prefit_in_a_search(regression):
    X, y = regression
    members = [(name, model.fit(X[:50], y[:50])) for name, model in regressors()]
    stack = DEStackingRegressor(members, cv="prefit")
    assert stack.fit(X[50:], y[50:]).estimators_[0] is members[0][1]
    with pytest.raises(NotFittedError, match=r"'ridge'.*FrozenEstimator"):
        cross_val_score(stack, X[50:], y[50:], error_score="raise")
    stack.estimators = [(name, FrozenEstimator(model)) for name, model in members]
    assert cross_val_score(stack, X[50:], y[50:]).min() > 0


def test_prefit_members_know_more_classes(rng):
    X, y = rng.normal(size=(90, 2)), np.array(list("abc") * 30)
    member = LogisticRegression().fit(X, y)
    stack = DEStackingClassifier([("m", member)], cv="prefit", calibrate=False)
    stack.fit(X[y != "a"], y[y != "a"])
    assert_allclose(stack.predict_proba(X), member.predict_proba(X))
    assert_array_equal(stack.predict(X), member.predict(X))


def test_prefit_leak_is_reported(regression, classification):
    for stack, member, data in [
        (DEStackingRegressor, KNeighborsRegressor(1), regression),
        (DEStackingClassifier, KNeighborsClassifier(1), classification),
    ]:
        with pytest.warns(UserWarning, match=r"'near'.*leakage"):
            stack([("near", member.fit(*data))], cv="prefit").fit(*data)


def test_summary(regression):
    X, y = regression
    stack = DEStackingRegressor(regressors()).fit(X, y)
    P = stack.oof_predictions_
    table = pd.DataFrame(stack.summary()).set_index("name")
    assert list(table.index) == ["ridge", "tree", "mean", "blend"]
    cross_fitted = cross_val_predict(DEBlendRegressor(), P, y, cv=KFold(10))
    errors = np.column_stack([P, P.mean(axis=1), cross_fitted]) - y[:, None]
    assert_allclose(table["loss"], np.mean(errors**2, axis=0))
    assert_array_equal(table["weight"][:2], stack.weights_)
    assert (table["fit_time"][:2] > 0).all()
    assert str(stack.summary()).splitlines()[3].split()[:2] == ["mean", "-"]


@pytest.mark.parametrize("loss", ["log_loss", "roc_auc", "f1"])
def test_classifier_summary(classification, loss):
    stack = DEStackingClassifier(classifiers(), loss=loss, random_state=0)
    *_, mean, blend = stack.fit(*classification).summary()
    assert blend["loss"] == pytest.approx(mean["loss"], abs=0.1)


@pytest.mark.parametrize("cv", ["prefit", None])
def test_fitted_members_with_other_classes(cv, rng):
    X, y = rng.normal(size=(90, 2)), np.array(list("abc") * 30)
    member = FrozenEstimator(LogisticRegression().fit(X, y))
    stack = DEStackingClassifier([("m", member)], cv=cv, calibrate=False).fit(
        X[y != "c"], y[y != "c"]
    )
    assert_allclose(stack.predict_proba(X), member.predict_proba(X))
    member = FrozenEstimator(LogisticRegression().fit(X[y != "a"], y[y != "a"]))
    with pytest.raises(ValueError, match=r"'m'.*cannot be matched"):
        stack.set_params(m=member).fit(X[y != "c"], y[y != "c"])


def test_class_weight_in_a_members_grid(rng):
    X, y = rng.normal(size=(100, 2)), np.arange(100) % 2 + 1
    member = GridSearchCV(LogisticRegression(), {"class_weight": [{1: 50}]})
    assert (DEStackingClassifier([("m", member)]).fit(X, y).predict(X) == 1).all()


def test_calibration_with_weights_that_sum_to_one(classification):
    X, y = classification
    stack = DEStackingClassifier([("m", RidgeClassifier().fit(X, y))], cv="prefit")
    expected = stack.fit(X, y).predict_proba(X)
    assert_allclose(stack.fit(X, y, np.full(150, 1 / 150)).predict_proba(X), expected)


def test_poisson_stack_stays_positive():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2300, 3))
    y = rng.poisson(np.maximum(1 + X[:, 0], 0.02))
    members = [("ridge", Ridge()), ("glm", PoissonRegressor(alpha=0))]
    stack = DEStackingRegressor(members, loss="poisson").fit(X[:300], y[:300])
    assert (stack.transform(X) @ stack.weights_).min() < 0 < stack.predict(X).min()
    assert np.isfinite(stack.summary()[-1]["loss"])
