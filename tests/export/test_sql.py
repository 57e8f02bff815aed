"""The query's columns, names and errors. Its values are in test_description."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from runners import in_duckdb, in_sqlite
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde.export import to_sql

X = pd.DataFrame({"x": np.arange(30) * 7 % 30, "idle": 1})
LINE = DEChebyshevRegressor(1, alpha=0, optimizer="exact").fit(X, X.x / 4)
both = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])


@both
@pytest.mark.parametrize("table", ['a "b"; --', "STEP0", "part1", "t"])
def test_kept_columns_come_first_and_unused_ones_may_be_absent(run, table):
    rows = X[["x"]].assign(**{"it's": X.x.map("key {}".format), "v0": -X.x})
    found = run(to_sql(LINE, table, keep=["it's", "v0", "x"]), rows, table)
    assert list(found) == ["it's", "v0", "x", "prediction"]
    assert found[list(rows)].to_dict() == rows.to_dict()
    assert_allclose(found.prediction, X.x / 4, atol=1e-12)


@both
def test_outputs_are_named_by_class_or_target(run):
    labels = np.array(['"a"', "b;\n-- c", "да"])
    model = DEChebyshevClassifier(1, optimizer="exact").fit(X, labels[X.x // 10])
    assert list(run(to_sql(model, "rows"), X)) == [f"probability_{c}" for c in labels]
    model = DEChebyshevRegressor(1).fit(X.to_numpy(), np.c_[X.x, -X.x])
    found = run(to_sql(model, "rows"), X.rename(columns={"x": "x0"}))
    assert list(found) == ["prediction_0", "prediction_1"]


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_schema_an_index_and_a_column_that_the_table_lacks(connect):
    with closing(connect(":memory:")) as database:
        database.execute("ATTACH ':memory:' AS other")
        database.execute("CREATE TABLE other.a (x INTEGER, note TEXT)")
        database.execute("INSERT INTO other.a VALUES (3, ''), (1, ''), (2, '')")
        if connect is sqlite3.connect:
            database.execute("CREATE INDEX other.sorted ON a (x)")
        found = database.execute(to_sql(LINE, ("other", "a"))).fetchall()
        assert_allclose(found, [[0.75], [0.25], [0.5]])
        with pytest.raises((sqlite3.Error, duckdb.Error), match="absent"):
            database.execute(to_sql(LINE, ("other", "a"), keep="absent"))


def test_in_duckdb_nan_is_missing_and_decimals_and_dates_are_read():
    rows = X.assign(day=pd.to_datetime(np.arange(30), unit="D"))
    model = DEChebyshevRegressor(2, optimizer="exact").fit(rows, X.x * np.arange(30))
    with duckdb.connect() as database:
        database.execute(
            "CREATE TABLE a AS SELECT 'NaN'::DOUBLE x, DATE '1970-01-09' AS day"
        )
        database.execute("CREATE VIEW b AS SELECT 2.5 x, NULL::TIMESTAMP AS day")
        found = [database.execute(to_sql(model, name)).fetchone()[0] for name in "ab"]
    new = rows[8:10].assign(x=[np.nan, 2.5], day=[rows.day[8], pd.NaT])
    assert_allclose(found, model.predict(new), 1e-9)


@both
def test_durations_are_seconds(run):
    waits = pd.DataFrame({"x": pd.to_timedelta(X.x, unit="min")})
    model = DEChebyshevRegressor(2, optimizer="exact").fit(waits, X.x**2)
    found = run(to_sql(model, "rows"), 60 * X)
    assert_allclose(found.prediction, model.predict(waits), 0, 1e-9)


@both
def test_levels_whose_last_bit_sqlite_could_misread(run, rng):
    with closing(sqlite3.connect(":memory:")) as database:
        numbers = rng.normal(size=50_000).round(6).tolist()
        numbers.sort(key=lambda x: database.execute(f"SELECT {x}").fetchone()[0] == x)
    rows = pd.DataFrame({"x": numbers[:5] * 6})
    model = DEChebyshevRegressor(1, categorical_features=["x"]).fit(rows, rows.x)
    assert_allclose(run(to_sql(model, "rows"), rows).prediction, model.predict(rows))


def test_the_model_within_a_search_or_a_pipeline():
    search = GridSearchCV(make_pipeline(LINE), {}, cv=2).fit(X, X.x / 4)
    assert (
        to_sql(search, "a") == to_sql(FrozenEstimator(LINE), "a") == to_sql(LINE, "a")
    )
    for other in (Ridge(), make_pipeline(StandardScaler(), LINE)):
        with pytest.raises(TypeError, match="takes a fitted DEChebyshevRegressor"):
            to_sql(other, "a")
    with pytest.raises(NotFittedError):
        to_sql(DEChebyshevRegressor(), "a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": ""}, "no empty name"),
        ({"table": "a\0"}, "no NUL"),
        ({"table": ()}, "table must be a name"),
        ({"table": None}, "table must be one name or several"),
        ({"keep": [0]}, "keep must be one name or several"),
        ({"keep": "X"}, "'x' and 'X' apart"),
        ({"keep": "prediction"}, "'prediction' and 'prediction' apart"),
        ({"offset": ["a", "b"]}, "offset must name 1 column"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        to_sql(LINE, **{"table": "a"} | arguments)


def test_a_level_with_nul_is_refused():
    rows = pd.DataFrame({"c": ["a\0b", "a", "b"] * 9})
    with pytest.raises(ValueError, match="no NUL"):
        to_sql(DEChebyshevRegressor(1).fit(rows, rows.c == "a"), "a")
