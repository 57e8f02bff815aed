"""A stack passes groups on to the members that take them."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skde import DEStackingRegressor

ROWS = np.arange(60)
GROUPS = ROWS * 7 % 12
X, Y = np.column_stack([GROUPS, ROWS]) * 1.0, np.sin(ROWS)
FOLD_SIZES = [40, 40, 40, 60]


class Recorder(RegressorMixin, BaseEstimator):
    """Notes the groups that it should get, which are its first feature, and gets."""

    __metadata_request__fit: ClassVar[dict] = {"groups": True}
    calls: ClassVar[list] = []

    def fit(self, X, y, groups=None):
        given = None if groups is None else [float(group) for group in groups]
        self.calls.append((X[:, 0].tolist(), given))
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return X[:, 0]


class RecordingFolds(GroupKFold):
    def split(self, X, y=None, groups=None):
        Recorder().fit(X, y, groups)
        return super().split(X, y, groups)


class Halves:
    """A user's splitter that knows nothing of groups."""

    def get_n_splits(self, X=None, y=None):
        return 2

    def split(self, X, y=None):
        return KFold(2).split(X)


class Resampler(FunctionTransformer):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


@pytest.fixture
def calls():
    Recorder.calls.clear()
    return Recorder.calls


def fit(member, groups=GROUPS, **settings):
    members = [("member", member), ("ridge", Ridge())]
    stack = DEStackingRegressor(members, cv=GroupKFold(3), max_iter=2, **settings)
    return stack.fit(X, Y, groups=groups)


def assert_sliced(calls, sizes):
    assert sorted(len(expected) for expected, _ in calls) == sorted(sizes)
    assert all(given == expected for expected, given in calls)


TAKERS = {
    "plain": Recorder(),
    "pipeline": make_pipeline(FunctionTransformer(), Recorder()),
    "target": TransformedTargetRegressor(Recorder()),
    "layers": make_pipeline(TransformedTargetRegressor(make_pipeline(Recorder()))),
    "search": GridSearchCV(Ridge(), {"alpha": [1]}, cv=RecordingFolds(2)),
}
FORMS = {
    "array": GROUPS,
    "strings": [str(group) for group in GROUPS],
    "shuffled index": pd.Series(GROUPS, index=ROWS * 11 % 60),
}


@pytest.mark.parametrize("groups", FORMS.values(), ids=list(FORMS))
@pytest.mark.parametrize("member", TAKERS.values(), ids=list(TAKERS))
def test_members_get_their_own_rows_groups(member, groups, routing, calls):
    fit(member, groups)
    assert_sliced(calls, FOLD_SIZES)


@pytest.mark.parametrize("groups", FORMS.values(), ids=list(FORMS))
def test_nested_stack(groups, routing, calls):
    inner = DEStackingRegressor([("inner", Recorder())], cv=GroupKFold(2))
    fit(make_pipeline(inner), groups)
    assert_sliced(calls, FOLD_SIZES + 2 * [size // 2 for size in FOLD_SIZES])


def test_a_range_is_sliced_too(calls):
    fit(Recorder(), range(60))
    assert sorted(len(given) for _, given in calls) == FOLD_SIZES


def test_final_estimator(routing, calls):
    fit(Recorder(), final_estimator=Recorder())
    assert_sliced(calls, [*FOLD_SIZES, 60])


@pytest.mark.parametrize(
    "member",
    [
        DEStackingRegressor([("inner", Recorder())], cv=2),
        DEStackingRegressor([("inner", Recorder())], cv=KFold(2)),
        DEStackingRegressor([("inner", Recorder())], cv=Halves()),
        GridSearchCV(Recorder(), {}, cv=2),
        GridSearchCV(make_pipeline(Recorder()), {"recorder": [Ridge()]}, cv=KFold(2)),
        make_pipeline(Resampler(), Recorder()),
        TransformedTargetRegressor(),
        LassoCV(cv=Halves()),
    ],
)
def test_members_that_would_refuse_groups_get_none(member, calls):
    fit(member)
    assert all(given is None for _, given in calls)


def test_a_member_is_no_excuse_for_folds_that_ignore_groups():
    with pytest.raises(ValueError, match="ignores them"):
        DEStackingRegressor([("member", Recorder())]).fit(X, Y, groups=GROUPS)
