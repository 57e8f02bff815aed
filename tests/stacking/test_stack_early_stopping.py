"""Members that stop early on each fold's held-out rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from skde import DEStackingClassifier, DEStackingRegressor

needs_x_val = pytest.mark.skipif(
    not has_fit_parameter(HistGradientBoostingRegressor, "X_val"),
    reason="histogram boosting takes X_val from scikit-learn 1.7",
)


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, eval_set=None, eval_sample_weight=None):
        self.seen_ = sample_weight, eval_set, eval_sample_weight
        return self

    def predict(self, X):
        return X[:, 0]


@needs_x_val
@pytest.mark.parametrize("max_members", [None, 2])
def test_it_is_the_loop_that_users_write(regression, max_members, tmp_path):
    (X, y), boosting = regression, HistGradientBoostingRegressor(max_iter=500)
    members = [("boosting", boosting), ("ridge", Ridge())]
    stack = DEStackingRegressor(
        members, cv=3, max_members=max_members, memory=str(tmp_path)
    )
    stack.set_params(refit=False, boosting__learning_rate=0.5).fit(X, y)
    stack.set_params(early_stopping=True, refit=True).fit(X, y)
    blank = clone(boosting).set_params(early_stopping=True)
    models = [
        clone(blank).fit(X[a], y[a], X_val=X[b], y_val=y[b])
        for a, b in KFold(3).split(X)
    ]
    assert max(model.n_iter_ for model in models) < 500
    expected = [
        np.mean([m.predict(X) for m in models], 0),
        Ridge().fit(X, y).predict(X),
    ]
    assert_allclose(stack.transform(X).T, expected)


def test_a_pipeline_transforms_the_held_out_rows(regression, routing):
    (X, y), weights = regression, np.arange(150.0)
    steps = StandardScaler(), Recorder()
    if routing:
        steps = [step.set_fit_request(sample_weight=True) for step in steps]
    stack = DEStackingRegressor(
        [("a", make_pipeline(*steps))], cv=3, early_stopping=True
    )
    first = stack.fit(X, y, weights).estimators_[0].estimators_[0]
    own, [(rows, targets)], [theirs] = first[-1].seen_
    scaler = StandardScaler().fit(X[50:], sample_weight=weights[50:])
    assert_allclose(rows, scaler.transform(X[1:50]))
    assert_allclose(np.r_[targets, theirs, own], np.r_[y[1:50], weights[1:]])


@needs_x_val
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_that_a_fold_has_not_seen(rng):
    X = rng.normal(size=(200, 2))
    y = np.r_[["rare"], np.where(X[1:, 0] > 0, "up", "down")]
    members = [("boosting", HistGradientBoostingClassifier())]
    assert (
        DEStackingClassifier(members, early_stopping=True).fit(X, y).score(X, y) > 0.95
    )


def test_lightgbm_and_xgboost_stop_in_silence(rng, capfd):
    lightgbm, xgboost = map(pytest.importorskip, ["lightgbm", "xgboost"])
    X = rng.normal(size=(300, 3))
    y = np.where(X[:, 0] + rng.normal(size=300) > 0, "yes", "no")
    shared = {"n_estimators": 500, "early_stopping_rounds": 5, "n_jobs": 1}
    members = [
        ("light", lightgbm.LGBMClassifier(verbose=-1, **shared)),
        ("extreme", xgboost.XGBClassifier(**shared)),
    ]
    stack = DEStackingClassifier(members, cv=2, early_stopping=True)
    light, extreme = stack.fit(X, y, rng.random(300)).estimators_
    assert 0 < light.estimators_[0].best_iteration_ < 100
    assert extreme.estimators_[0].best_iteration < 100
    assert not capfd.readouterr().out


def test_without_effect_it_is_an_error(regression):
    X, y = regression
    for member, settings, target, cause in [
        (Ridge(), {}, y, "no member's fit takes"),
        (HistGradientBoostingRegressor(early_stopping=False), {}, y, "no member's fit"),
        (Recorder().fit(X, y), {"cv": "prefit"}, y, "prefit"),
        (Recorder(), {}, np.c_[y, y], "several columns"),
    ]:
        stack = DEStackingRegressor([("a", member)], early_stopping=True, **settings)
        with pytest.raises(ValueError, match=f"early_stopping=True.*{cause}"):
            stack.fit(X, target)
