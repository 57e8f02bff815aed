"""The stacks do what scikit-learn's do."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_html_repr
from support import ROOT, classifiers, regressors

from skde import DEStackingClassifier, DEStackingRegressor


@pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9),
    reason="the count is for 1.9 and later",
)
def test_upstream_suite(tmp_path):
    modules = [f"sklearn.ensemble.tests.test_{name}" for name in ("stacking", "common")]
    options = ["-q", "-p", "upstream_swap", "-k", "stacking", "--pyargs"]
    path = os.pathsep.join(map(str, [Path(__file__).parent, ROOT]))
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= 91


@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("cv", [None, KFold(3, shuffle=True, random_state=0)])
def test_same_regressor_as_upstream(regression, passthrough, cv, rng):
    (X, y), weights = regression, rng.uniform(0, 2, 150)
    ours, theirs = (
        stack(regressors(), Ridge(), cv=cv, passthrough=passthrough).fit(
            X, y, sample_weight=weights
        )
        for stack in (DEStackingRegressor, StackingRegressor)
    )
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-10)
    assert_array_equal(ours.transform(X), theirs.transform(X))


@pytest.mark.parametrize("method", ["auto", "predict"])
def test_same_classifier_as_upstream(classification, method):
    X, y = classification
    members = [*classifiers(), ("ridge", RidgeClassifier())]
    ours, theirs = (
        stack(members, LogisticRegression(), stack_method=method).fit(X, y)
        for stack in (DEStackingClassifier, StackingClassifier)
    )
    for name in ("predict_proba", "decision_function", "transform"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_multilabel():
    X, Y = make_multilabel_classification(n_classes=3, random_state=0)
    members = [("knn", KNeighborsClassifier()), ("ridge", RidgeClassifier())]
    ours, theirs = (
        stack(members, KNeighborsClassifier()).fit(X, Y)
        for stack in (DEStackingClassifier, StackingClassifier)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    with pytest.warns(UserWarning, match="multilabel"):
        default = DEStackingClassifier(members).fit(X, Y)
    assert_array_equal(default.predict_proba(X) > 0.5, default.predict(X))


def test_passthrough_falls_back_with_a_warning(regression):
    with pytest.warns(UserWarning, match="No blend is defined with passthrough"):
        ours = DEStackingRegressor(regressors(), passthrough=True).fit(*regression)
    theirs = StackingRegressor(regressors(), passthrough=True).fit(*regression)
    assert_allclose(ours.predict(regression[0]), theirs.predict(regression[0]))
    assert not hasattr(ours, "weights_")


@pytest.mark.parametrize("top", [{"passthrough": True}, {"final_estimator": RidgeCV()}])
@pytest.mark.parametrize(
    "setting", [{"loss": "huber"}, {"constraint": "free"}, {"shrinkage": 0.5}]
)
def test_blend_settings_without_a_blend(regression, top, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        DEStackingRegressor(**top, **setting).fit(*regression)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_and_gaps_reach_members(frame, rng):
    if frame is pl.DataFrame and sklearn.__version__.startswith("1.6"):
        pytest.skip("that version's ColumnTransformer cannot read current polars")
    colour, size = rng.choice(["red", "blue"], 80).tolist(), rng.normal(size=80)
    y = 3.0 * (np.array(colour) == "red")
    size[::7] = np.nan
    X = frame({"colour": colour, "size": size})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]))
    select = make_column_transformer(("passthrough", ["size"]))
    members = [
        ("colour", make_pipeline(encode, Ridge(1e-9))),
        ("size", make_pipeline(select, HistGradientBoostingRegressor(max_iter=3))),
    ]
    stack = DEStackingRegressor(members).fit(X, y)
    assert_allclose(stack.predict(X), y, atol=1e-6)
    assert list(stack.feature_names_in_) == ["colour", "size"]


def test_raw_text():
    texts, y = ["good film", "bad film", "good play", "bad play"] * 5, [1, 0] * 10
    member = make_pipeline(CountVectorizer(), LogisticRegression())
    stack = DEStackingClassifier([("words", member)]).fit(texts, y)
    assert stack.predict(["good", "bad"]).tolist() == [1, 0]


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.coo_matrix])
def test_sparse(regression, container):
    X, y = regression
    dense, thin = (DEStackingRegressor().fit(data, y) for data in (X, container(X)))
    assert_allclose(thin.predict(container(X)), dense.predict(X), atol=0.2)
    assert_allclose(dense.predict(container(X)), dense.predict(X))


@pytest.mark.parametrize("refit", [True, False])
def test_precomputed_kernels(regression, refit):
    X, y = regression
    linear, given = (
        cross_val_predict(
            DEStackingRegressor([("k", KernelRidge(kernel=kernel))], refit=refit),
            data,
            y,
        )
        for kernel, data in (("linear", X), ("precomputed", X @ X.T))
    )
    assert_allclose(given, linear)


def test_set_output(regression):
    X = pd.DataFrame(regression[0], columns=list("abcde"), index=range(150, 0, -1))
    stack = DEStackingRegressor(regressors()).set_output(transform="pandas")
    output = stack.fit_transform(X, regression[1])
    assert list(output) == ["destackingregressor_ridge", "destackingregressor_tree"]
    assert output.index.equals(X.index)
    assert_allclose(stack.predict(X), output @ stack.weights_)


def test_html_draws_members_as_text():
    html = estimator_html_repr(DEStackingRegressor([("<b>x", Ridge())]))
    assert "&lt;b&gt;x" in html
    assert "<b>x" not in html
    assert "DEBlendRegressor" in html
    assert "HuberRegressor" in estimator_html_repr(DEStackingRegressor())


def test_default_members_are_parameters(regression):
    stack = DEStackingRegressor().set_params(huber="drop").fit(*regression)
    assert (len(stack.weights_), stack.named_estimators_.huber) == (2, "drop")
    grid = {"huber__estimator__epsilon": [1.1], "optimizer__mutation": [0.5]}
    best = (
        GridSearchCV(DEStackingRegressor(), grid, cv=2).fit(*regression).best_estimator_
    )
    assert best.named_estimators_.huber.estimator_.epsilon == 1.1
    assert best.final_estimator_.optimizer.mutation == 0.5
    assert DEStackingRegressor().named_estimators.huber.estimator.epsilon == 1.35
