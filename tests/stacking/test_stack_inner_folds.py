"""Groups reach a member's own splitter, however deep it lies."""

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline

from skde import DEStackingClassifier, DEStackingRegressor

IS_1_6 = sklearn.__version__.startswith("1.6.")
GROUPS = np.arange(80) // 10
X = np.c_[GROUPS, np.random.default_rng(0).normal(size=(80, 2))]


class CheckedFolds(GroupKFold):
    def split(self, X, y=None, groups=None):
        np.testing.assert_array_equal(groups, X[:, 0])
        return super().split(X, y, groups)


def selector(model):
    return RFECV(model, cv=CheckedFolds(2), min_features_to_select=2)


def inner(fitted):
    return np.ones(fitted.n_features_in_)


@pytest.mark.parametrize(
    ("member", "y"),
    [
        (selector(Ridge()), X[:, 1]),
        (RFECV(Ridge(), cv=KFold(2)), X[:, 1]),
        (make_pipeline(selector(Ridge()), "passthrough", Ridge()), X[:, 1]),
        (RFE(selector(Ridge()), n_features_to_select=3), X[:, 1]),
        (
            make_pipeline(
                SelectFromModel(selector(Ridge()), importance_getter=inner), Ridge()
            ),
            X[:, 1],
        ),
        (MultiOutputRegressor(selector(Ridge())), X[:, 1:]),
        (CalibratedClassifierCV(selector(LogisticRegression()), cv=2), X[:, 1] > 0),
    ],
)
def test_selectors(member, y, routing):
    if routing and isinstance(member, Pipeline) and IS_1_6:
        pytest.skip("Its Pipeline routes no groups to a selector, even on its own.")
    stack = DEStackingClassifier if y.dtype == bool else DEStackingRegressor
    model = stack([("member", member)], cv=GroupKFold(2)).fit(X, y, groups=GROUPS)
    assert model.score(X, y) > 0.9
