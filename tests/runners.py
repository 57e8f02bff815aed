"""Run a model's exports in SQLite, DuckDB and onnxruntime."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose

from skde.export import to_onnx, to_sql
from skde.export._inputs import read_inputs


def storable(X):
    """Drivers take no intervals, and no dates as categories."""
    X = X.copy()
    for name in X.select_dtypes("category"):
        if (dtype := X[name].cat.categories.dtype) == "interval":
            X[name] = X[name].cat.rename_categories(str)
        elif dtype.kind == "M":
            X[name] = X[name].astype(dtype)
    return X


def in_sqlite(query, X, table="rows"):
    with closing(sqlite3.connect(":memory:")) as database:
        storable(X).to_sql(table, database, index=False)
        return pd.read_sql(query, database)


def in_duckdb(query, X, table="rows"):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET TimeZone = 'Asia/Kolkata'")
        database.register(table, storable(X))
        return database.execute(query).df()


def in_onnx(graph, inputs):
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return session.run(None, inputs)[-1]


def exported(model, X, like=None):
    """Return each export's results. The ONNX graph is made from the rows ``like``."""
    query, graph = to_sql(model, "rows"), to_onnx(model, X if like is None else like)
    return {
        "SQLite": in_sqlite(query, X).to_numpy(float),
        "DuckDB": in_duckdb(query, X).to_numpy(float),
        "ONNX": in_onnx(graph, read_inputs(model, X)),
    }


def predicted(model, X, **arguments):
    method = getattr(model, "predict_proba", model.predict)
    return np.reshape(method(X, **arguments), (len(X), -1))


def check(model, X):
    expected = predicted(model, X)
    for name, found in exported(model, X).items():
        assert_allclose(found, expected, 1e-9, 1e-9, err_msg=name)
