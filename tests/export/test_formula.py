"""Formulas, as Python, NumPy and Fortran, against ``predict``."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.special import expit

from skde import DEChebyshevClassifier, DEChebyshevRegressor

each_link = pytest.mark.parametrize(
    ("scaling", "link"),
    [
        ("minmax", "identity"),
        ("smooth", "log"),
        ("quantile", "sqrt"),
        ("smooth", "logit"),
    ],
)


def regressor(degree=1, **settings):
    return DEChebyshevRegressor(degree, optimizer="exact", alpha=1e-4, **settings)


def mixed(scaling, link, rng):
    """Return a model of all kinds of column, its predictions, and its symbols' rows."""
    X = pd.DataFrame(
        {
            "size": rng.lognormal(0, 2, 200),
            "code": pd.Categorical([*rng.choice([40, -2, 0.5], 180), *range(100, 120)]),
            "pair": pd.Categorical(rng.choice([7, 3], 200), [7, 3], ordered=True),
            "word": rng.choice(list("abc"), 200),
            "flag": rng.random(200) < 0.5,
            "wind": rng.uniform(-400, 400, 200),
        }
    )
    y = expit(np.log(X["size"]) / 3 + X.flag + rng.normal(0, 0.2, 200))
    model = regressor(2, scaling=scaling, link=link, periodic={"wind": 360}).fit(X, y)
    assert model.model_.schema.infrequent
    rows = X.assign(word=X.word.map(list(model.categories_[3]).index)).astype(float)
    return model, model.predict(X), rows


def cyclic(rng):
    seconds = rng.integers(1.7e9, 1.72e9, 600)
    when = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("America/New_York")
    y = np.sin(when.hour / 3.82) + (when.day_of_week > 4) + rng.normal(0, 0.3, 600)
    X = pd.DataFrame({"when": when})
    model = DEChebyshevRegressor(optimizer="exact").fit(X, y)
    assert {"when (hour)", "when (weekday)"} <= set(model.effect_names_)
    return model, model.predict(X), X.assign(when=seconds * 1.0)


def check(model, expected, rows):
    formula, symbols = model.to_sympy(), sympy.symbols(list(rows))
    in_numpy, in_math = (
        sympy.lambdify(symbols, formula, m, cse=True) for m in ("numpy", "math")
    )
    assert_allclose(in_numpy(*rows.to_numpy().T), expected, 1e-9, 1e-9)
    assert_allclose([in_math(*row) for row in rows.to_numpy()], expected, 1e-9, 1e-9)


@each_link
def test_symbols_take_their_columns_own_numbers(scaling, link, rng):
    check(*mixed(scaling, link, rng))


def test_a_date_in_seconds_brings_its_cycles(rng):
    check(*cyclic(rng))


def test_a_classifier_gives_log_odds(regression):
    X, y = pd.DataFrame(regression[0]).add_prefix("x"), regression[1] > 14
    model = DEChebyshevClassifier(1, optimizer="exact").fit(X, y)
    check(model, model.model_.predict(X.to_numpy())[:, 0], X)


@pytest.mark.parametrize("case", [("smooth", "sqrt"), ("quantile", "logit"), None])
def test_fortran(case, rng, tmp_path):
    model, expected, rows = mixed(*case, rng) if case else cyclic(rng)
    code = sympy.fcode(model.to_sympy(), "y", standard=95, source_format="free")
    assert "Not supported" not in code
    if not shutil.which("gfortran"):
        pytest.skip("needs a Fortran compiler")
    names = ", ".join(rows)
    lines = [
        f"double precision y, {names}",
        f"read *, {names}",
        code,
        "print *, y",
        "end",
    ]
    (tmp_path / "f.f90").write_text("\n".join(lines))
    subprocess.run(["gfortran", "f.f90", "-o", "f"], cwd=tmp_path, check=True)
    for row, value in zip(rows.to_numpy()[::20].tolist(), expected[::20], strict=True):
        found = subprocess.check_output(tmp_path / "f", input=str(row)[1:-1], text=True)
        assert_allclose(float(found), value, 1e-9, 1e-9)


def test_names_stay_apart_and_shadow_nothing(rng):
    names = {
        "a b": "a_b_0",
        "a_b": "a_b",
        "A_B": "A_B_2",
        "рост": "x3",
        "年齢": "x4",
        "max": "max_",
        "EXP": "EXP_",
        "lambda": "lambda_",
        "double": "double_",
        "reduce": "reduce_",
        "2nd": "x_2nd",
        "z" * 70: "z" * 55,
    }
    X = pd.DataFrame(rng.lognormal(size=(100, len(names))), columns=list(names))
    model = regressor(scaling="quantile", link="log").fit(X, np.log1p(X).sum(axis=1))
    check(model, model.predict(X), X.rename(columns=names))
