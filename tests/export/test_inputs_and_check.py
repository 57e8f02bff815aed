"""What ``to_onnx`` makes of ``X``: the graph's inputs, and the rows that check it."""

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from onnx_graphs import check
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

from skde import DEStackingClassifier
from skde.export import to_onnx
from skde.export._inputs import read_inputs


def test_each_kind_of_column():
    X = pd.DataFrame(
        {
            "text": [None, "a"],
            "no text": pd.Series([None, None], dtype="string"),
            "iso": ["2024-06-30", None],
            "band": pd.cut([np.nan, 1], [0, 2]),
            "code": pd.Categorical([7, None]),
            "flag": [True, False],
            "count": pd.array([None, 3], "Int64"),
            "single": np.float32([1, np.nan]),
            "when": pd.to_datetime([None, "1970-01-01 01:01+01:00"]),
            "wait": pd.to_timedelta([2, None], unit="min"),
        }
    )
    expected = [
        ["", "a"],
        ["", ""],
        ["2024-06-30", ""],
        ["", "(0, 2]"],
        [7, np.nan],
    ]
    expected += [[1, 0], [np.nan, 3], [1, np.nan], [np.nan, 60], [120, np.nan]]
    inputs = read_inputs(Ridge(), X)
    assert list(inputs) == list(X)
    assert "".join(x.dtype.char for x in inputs.values()) == "OOOOdddfdd"
    for found, values in zip(inputs.values(), expected, strict=True):
        assert_array_equal(found[:, 0], values)


def test_tables_that_are_not_from_pandas():
    rows = [[1.5, None]] * 3000 + [[2.0, "a"]]
    frame = pl.DataFrame(rows, {"x0": float, "x1": str}, orient="row")
    for X in (rows, np.array(rows, object), frame):
        inputs = read_inputs(Ridge(), X)
        assert {k: x.dtype.char for k, x in inputs.items()} == {"x0": "d", "x1": "O"}


def test_columns_may_have_the_names_of_nodes_and_outputs(rng):
    names = ["label", "probabilities", "constant", "cast", "a b/é:0"]
    X = pd.DataFrame(rng.normal(size=(90, 5)), columns=names)
    y = X.label > 0
    X["constant"] = rng.choice(list("abc"), 90)
    model = DEStackingClassifier(cv=2).fit(X, y)
    assert [each.name for each in to_onnx(model, X).graph.input] == names
    check(model, X)
    with pytest.raises(ValueError, match="a different name for each column"):
        to_onnx(model, X.rename(columns={"cast": ""}))


def test_the_file_is_in_a_format_that_old_runtimes_read(rng):
    X = rng.normal(size=(20, 2))
    graph = to_onnx(Ridge().fit(X, X[:, 0]), X)
    assert graph.ir_version == 9 < onnx.IR_VERSION


def test_one_row_or_a_constant_is_not_refused(rng):
    X = rng.normal(size=(50, 2)).astype(np.float32)
    check(Ridge().fit(X, X[:, 0] + 100), X[:1], 1e-6)
    check(Ridge().fit(X, np.zeros(50)), X)


@pytest.mark.parametrize("offset", [0, 101325, 1e9])
@pytest.mark.parametrize("is_faulty", [np.isnan, lambda x: x == 9999])
def test_one_wrong_row_in_a_long_table_is_caught(is_faulty, offset, monkeypatch):
    X = np.c_[:10000].astype(float)
    model = DecisionTreeRegressor(max_depth=4).fit(X, offset + X[:, 0] / 3000)
    X[7001] = np.nan
    right = model.predict
    monkeypatch.setattr(
        model, "predict", lambda X: right(X) + 0.05 * is_faulty(X[:, 0])
    )
    with pytest.raises(ValueError, match=r"by up to 0\.05, on 1 of"):
        to_onnx(model, X)


@pytest.mark.parametrize("kind", [LogisticRegression, RidgeClassifier])
def test_wrong_labels_are_caught(kind, rng, monkeypatch):
    X = rng.normal(size=(50, 2))
    model = kind().fit(X, X[:, 0] > 0)
    monkeypatch.setattr(model, "predict", lambda X: model.decision_function(X) > 0.5)
    with pytest.raises(ValueError, match="other labels than the model"):
        to_onnx(model, X)
