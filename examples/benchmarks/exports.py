"""SQL and ONNX against ``predict``, from the raw test rows of each arena table."""

import sqlite3
import warnings
from contextlib import closing

import arena
import duckdb
import numpy as np
from common import timed
from onnxruntime import InferenceSession, SessionOptions
from report import print_table
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from skde.export import to_onnx, to_sql
from skde.export._inputs import read_inputs


def fitted(name):
    """Return the default model of the first fold, its training rows and test rows."""
    (X, y), task = arena.load(name), arena.index().task[name]
    splitter = KFold if task == "regression" else StratifiedKFold
    train, test = next(splitter(3).split(X, y))
    with warnings.catch_warnings(action="ignore"):
        model = arena.network(task).fit(X.iloc[train], y[train])
    return model, X.iloc[train], X.iloc[test]


def run_exports(model, train, X):
    """Yield each one's seconds and result, once the rows are in place."""
    query = to_sql(model, "new")
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("new", database, index=False)
        yield timed(lambda: database.execute(query).fetchall(), repeats=3)
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_df(X).create("new")
        yield timed(lambda: database.execute(query).fetchall(), repeats=3)
    options, inputs = SessionOptions(), read_inputs(model, X)
    options.intra_op_num_threads = 1
    session = InferenceSession(to_onnx(model, train).SerializeToString(), options)
    yield timed(lambda: session.run(None, inputs)[-1], repeats=3)


def measure(model, train, X):
    """Return each export's largest difference, and its time over that of predict."""
    method = getattr(model, "predict_proba", model.predict)
    with warnings.catch_warnings(action="ignore"):
        unit, expected = timed(method, X, repeats=3)
        seconds, results = zip(*run_exports(model, train, X), strict=True)
    expected = expected.reshape(len(X), -1)
    errors = [np.abs(np.array(found, float) - expected) for found in results]
    relative = [(error / np.maximum(np.abs(expected), 1)).max() for error in errors]
    return np.max(errors, axis=(1, 2)), relative, np.array(seconds) / unit


def main():
    names = arena.index().index
    with threadpool_limits(1):
        figures = np.array([measure(*fitted(name)) for name in names])
    rows = [
        [
            export,
            f"{absolute.max():.1e} ({names[absolute.argmax()]})",
            f"{relative.max():.1e}",
            f"{np.median(ratios):.1f}",
            f"{ratios.min():.1f} to {ratios.max():.0f}",
        ]
        for export, (absolute, relative, ratios) in zip(
            ["SQLite", "DuckDB", "ONNX"], figures.T, strict=True
        )
    ]
    header = ["export", "largest difference", "relative", "median time", "range"]
    print_table(f"Against predict, on {len(names)} tables", header, rows)
