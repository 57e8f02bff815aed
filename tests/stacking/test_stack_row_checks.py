"""Sorted or copied rows draw a warning where they mislead, and only there."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from support import classifiers, regressors

from skde import DEStackingClassifier, DEStackingRegressor


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (600, 2)), columns=["size", "age"])
    return X, 6 * X["size"] + np.sin(4 * X.age) + 0.3 * rng.normal(size=600)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sign", [1, -1])
def test_the_warning_names_the_column_and_both_cures(seed, sign):
    X, y = table(seed)
    order = (sign * X["size"]).argsort()
    X, y = X.iloc[order], y.iloc[order]
    with pytest.warns(
        UserWarning, match="column 'size'.*shuffle=True.*TimeSeriesSplit"
    ):
        DEStackingRegressor(regressors()).fit(X, y)
    for cv in (KFold(shuffle=True), TimeSeriesSplit(), KFold()):
        assert DEStackingRegressor(regressors(), cv=cv).fit(X, y).score(X, y) > 0.9


def test_classes_and_a_sorted_target():
    X, y = table(0)
    for stack, order, name in [
        (DEStackingRegressor(regressors()), y.argsort(), "y"),
        (DEStackingClassifier(classifiers()), X.age.argsort(), "column 1"),
    ]:
        target = y - 5 * X["size"] > 0 if is_classifier(stack) else y
        with pytest.warns(UserWarning, match=f"sorted by {name},"):
            stack.fit(X.to_numpy()[order], target.to_numpy()[order])


@pytest.mark.parametrize("seed", range(10))
def test_a_row_number_is_harmless(seed):
    X, y = table(seed)
    X = X.assign(number=np.arange(600))
    assert DEStackingRegressor(regressors()).fit(X, y).score(X, y) > 0.9


def test_rows_sorted_by_class_are_stratified():
    X, y = load_iris(return_X_y=True)
    assert DEStackingClassifier().fit(X, y).score(X, y) > 0.9


def test_copies_draw_a_warning_unless_they_are_by_chance(rng):
    X, y = table(0)
    rows = rng.permutation(np.arange(400) // 2)
    stack = DEStackingRegressor([*regressors(), ("nearest", KNeighborsRegressor(1))])
    with pytest.warns(UserWarning, match="exact copy in another fold.*GroupKFold"):
        stack.fit(X.iloc[rows], y.iloc[rows])
    levels = X.round()
    assert (
        stack.fit(levels, levels.prod(axis=1)).score(levels, levels.prod(axis=1)) > 0.9
    )
