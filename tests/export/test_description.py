"""SQL and ONNX of a Chebyshev model, from raw columns, against ``predict``."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from runners import check, exported, in_duckdb, in_onnx, in_sqlite, predicted
from scipy.special import expit
from support import fits_noise, shop

from skde import DEChebyshevClassifier, DEChebyshevRegressor, DEStackingRegressor
from skde.chebyshev.model import Terms
from skde.export import to_onnx, to_sql
from skde.export._chebyshev import predict_network
from skde.export._graph import Block, Graph, Rows, Tensor
from skde.export._inputs import read_inputs

WORDS = ["O'Neil", 'a "b"; -- c', "/* {0} */\n?", "Москва", "東京", "Maßstab", "a.*[\\"]
NAMES = ['say "x"', "it's; --", "two\nlines", "рост", "select", "v1"]


def regressor(degree=2, **settings):
    """Given the degree, it has every term, so that no column goes untested."""
    return DEChebyshevRegressor(
        degree, **{"optimizer": "exact", "alpha": 1e-4} | settings
    )


def awkward(rng, n_rows, is_new=False):
    columns = [
        rng.choice(np.array([*WORDS, None] + ["new"] * is_new), n_rows),
        rng.integers(-5 - 9 * is_new, 9 + 30 * is_new, n_rows),
        pd.Categorical(rng.choice([0.1, 7, -3] + [np.nan, 8] * is_new, n_rows)),
        rng.lognormal(0, 1 + is_new, n_rows).astype(np.float32),
        pd.array(
            rng.choice(np.array([True, False] + [None] * is_new), n_rows), "boolean"
        ),
        pd.cut(rng.uniform(0, 3 + is_new, n_rows), [0, 0.5, 2, 3]),
    ]
    X = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    X["pair"] = rng.choice(np.array(["yes", "no"] + ["maybe", None] * is_new), n_rows)
    X["holes"] = np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows))
    X["day"] = pd.Categorical(pd.to_datetime(rng.choice(3 + is_new, n_rows), unit="D"))
    X.loc[: 3 * is_new - 1, NAMES[3]] = np.nan
    return X


@pytest.mark.parametrize("seed", range(3))
def test_awkward_frames_with_several_targets_or_classes(seed):
    rng = np.random.default_rng(seed)
    X, new = awkward(rng, 400), awkward(rng, 200, is_new=True)
    Y = rng.normal(size=(400, 2)) + X[[NAMES[1]]].to_numpy()
    check(regressor().fit(X, Y), new)
    labels = np.array(WORDS)[np.digitize(Y[:, 0], [0, 3, 6][: seed + 1])]
    check(DEChebyshevClassifier(1, optimizer="exact").fit(X, labels), new)


@pytest.mark.parametrize("seed", range(2))
def test_default_models(seed):
    rng = np.random.default_rng(seed)
    X, signal = shop(rng, 300)
    X.loc[:9, "price"] = -999
    model = DEChebyshevRegressor(random_state=0).fit(X, rng.normal(signal, 0.2))
    assert model.model_.schema.fill_values
    check(model, pd.concat([X, X.assign(price=4 * X.price, age=3 * X.age)]))


@pytest.mark.parametrize("extrapolation", ["linear", "constant", "continue"])
@pytest.mark.parametrize(
    ("scaling", "link"),
    [
        ("minmax", "identity"),
        ("smooth", "log"),
        ("quantile", "sqrt"),
        ("smooth", "logit"),
    ],
)
def test_far_beyond_the_domain(scaling, link, extrapolation, rng):
    X = pd.DataFrame(rng.lognormal(0, 1.5, (150, 3)), columns=list("abc"))
    y = expit(np.sin(np.log(X.a)) + np.log(X.b * X.c) / 3)
    model = regressor(3, max_interaction=3, scaling=scaling, link=link)
    model.set_params(extrapolation=extrapolation, monotonic_cst=[0, 0, 1]).fit(X, y)
    model.margin_[1], model.reach_[:] = 1, 2
    far = X * rng.choice([-30, -1, 1, 10, 1e3], X.shape)
    check(model, pd.concat([X, far]))


def test_rows_that_predict_refuses_give_null(rng):
    X = pd.DataFrame({"x": rng.normal(size=50), "idle": 1.0})
    X["day"] = [f"{year}-01-01" for year in range(1970, 2020)]
    model = regressor(extrapolation="error").fit(X, X.x)
    check(model, X)
    new = X[:4].assign(x=[9, np.inf, 0, 0], idle=[1, 1, 2, 1.0])
    new.loc[3, "day"] = "01/02/1980"
    for row in range(4):
        with pytest.raises(ValueError, match=r"outside|infinity|ISO"):
            model.predict(new.iloc[[row]])
    for found in exported(model, new, like=X).values():
        assert np.isnan(found).all()


def test_levels_match_exactly_or_else_regardless_of_case_and_spaces(rng):
    levels = [*WORDS, "ab", "AB", " Ab", "İzmir", "isik", "STRASSE", "ΟΔΟΣ", "", "1"]
    words = [*rng.choice(levels, 600), *(f"once {i}" for i in range(30))]
    X = pd.DataFrame({"word": words})
    model = regressor(1).fit(X, pd.factorize(X.word)[0])
    assert model.model_.schema.infrequent
    changes = str, str.upper, str.lower, str.title, str.casefold, "\t {}\xa0\n".format
    new = [change(word) for word in [*levels, "once 3"] for change in changes]
    check(model, pd.DataFrame({"word": [*new, "Straße", "İsik", "a b", "x"]}))


def test_onnx_refuses_what_it_cannot_tell_apart(rng):
    X = pd.DataFrame({"word": rng.choice(np.array(["", None, "a"]), 60)})
    model = regressor(1).fit(X, X.word.isna() + 2 * (X.word == ""))
    with pytest.raises(ValueError, match="'word' had both empty and missing"):
        to_onnx(model, X)
    for run in (in_sqlite, in_duckdb):
        assert_allclose(run(to_sql(model, "rows"), X), predicted(model, X), 0, 1e-9)


@pytest.mark.parametrize("levels", [[1, "1", "a"], [2**60, 2**60 + 1, 0], [b"a", b"b"]])
def test_levels_that_a_table_would_confuse_are_refused(levels):
    X = pd.DataFrame({"c": pd.Categorical(levels * 9)})
    with pytest.raises(ValueError, match="Column 'c' has levels"):
        to_sql(regressor(1).fit(X, X.c.cat.codes), "rows")


@pytest.mark.filterwarnings("ignore:Column 'when' holds words")
def test_dates_as_text(rng):
    clocks = ["", " 23:59", "T07:08:09", " 07:08:09.5", "T07:08:09.123456789"]
    zones = ["", "Z", "+02", "-0330", "+05:45", "-11:00"]
    texts = [
        f"{day}{clock}{zone * bool(clock)}"
        for day in ["1899-12-31", "1900-03-01", "2000-02-29", "2024-01-31"]
        for clock in clocks
        for zone in zones
    ]
    # The slope is steep enough to show a microsecond.
    X = pd.DataFrame({"when": pd.to_datetime([0, 1, 2], unit="s")})
    model = regressor(1, extrapolation="continue").fit(X, [0, 1, 2])
    new = pd.DataFrame({"when": [*texts, f"   {texts[-1]} ", None, "", "unknown"]})
    for found in exported(model, new).values():
        assert_allclose(found, predicted(model, new), 1e-15, 1e-9)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Australia/Lord_Howe"])
def test_cycles_across_daylight_saving(zone, rng):
    def rows(seconds):
        when = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
        return pd.DataFrame({"when": when})

    X = rows(rng.integers(1.6e9, 1.7e9, 1500))
    clock = X.when.dt
    y = (
        np.sin(clock.hour / 3.82)
        + (clock.day_of_week > 4)
        + np.cos(clock.day_of_year / 58)
    )
    model = DEChebyshevRegressor(optimizer="exact").fit(X, rng.normal(y, 0.1))
    assert set(model.model_.terms.highest()) >= {1, 2, 3}
    changes = np.array([1699164000, 1710054000, 1712415600, 1728142200])
    near = (changes[:, None] + 900 * np.arange(-8, 100)).ravel()
    check(model, rows(np.r_[near, near - 1, rng.integers(-1e9, 4e9, 200), np.nan]))


def test_a_weekday_that_training_lacks(rng):
    X = pd.DataFrame({"day": pd.bdate_range("2024-01-01", periods=200)})
    y = rng.normal(X.day.dt.day_of_week % 3, 0.1)
    model = DEChebyshevRegressor(optimizer="exact").fit(X, y)
    assert "day (weekday)" in model.effect_names_
    for extrapolation in ("linear", "error"):
        check(
            model.set_params(extrapolation=extrapolation), X[:20] + pd.Timedelta(days=2)
        )


def test_ordered_and_periodic_columns(rng):
    def rows(grades, turns):
        grade = pd.Categorical(rng.choice(grades, 500), list("abcdefgh"), ordered=True)
        wind = np.where(rng.random(500) < 0.1, np.nan, rng.uniform(*turns, 500) * 360)
        return pd.DataFrame({"grade": grade, "wind": wind})

    X = rows(np.array([*"bcdfg", None]), (0, 1))
    y = np.sin(np.radians(X.wind.fillna(90) + 30)) * X.grade.cat.codes
    model = DEChebyshevRegressor(periodic={"wind": 360}, optimizer="exact")
    model.fit(X, rng.normal(y, 0.3))
    for extrapolation in ("linear", "error"):
        model.set_params(extrapolation=extrapolation)
        check(model, rows(np.array([*"abcdefgh", None]), (-3, 3)))


@pytest.mark.parametrize("link", ["identity", "sqrt", "log", "logit", 2, 3])
def test_offsets(link, rng):
    X = pd.DataFrame({"x": rng.normal(size=90)})
    y, offset = (
        expit(rng.normal(X.x, 0.3)),
        rng.normal(0, 0.1, (90, 3 if link == 3 else 1)),
    )
    model = regressor(1, link=link)
    if link in (2, 3):
        model, y = DEChebyshevClassifier(1, optimizer="exact"), (link * y).astype(int)
    model.fit(X, y, offset=offset.squeeze())
    names = list("abc")[: offset.shape[1]]
    table = (5 * X).join(pd.DataFrame(9 * offset, columns=names))
    expected = predicted(model, 5 * X, offset=9 * offset.squeeze())
    for run in (in_sqlite, in_duckdb):
        assert_allclose(
            run(to_sql(model, "rows", offset=names), table), expected, 1e-9, 1e-9
        )
    graph = to_onnx(model, X, offset=offset.squeeze())
    found = in_onnx(graph, {"X": 5 * X.to_numpy(), "offset": 9 * offset})
    assert_allclose(found, expected, 1e-9, 1e-9)


@pytest.mark.parametrize(
    ("degree", "function"), [(250, lambda x: np.sin(45 * x)), ("auto", np.zeros_like)]
)
def test_curves_of_high_degree_and_of_none(degree, function):
    X = pd.DataFrame({"x": np.linspace(1e6, 1e6 + 8, 1500)})
    model = DEChebyshevRegressor(degree, optimizer="exact").fit(X, function(X.x - 1e6))
    check(model, X[::5] + 0.7)


def test_a_slope_that_is_one_in_single_precision():
    X = pd.DataFrame({"x": np.linspace(0, 2 + 4e-8, 20)})
    check(regressor(1).fit(X, X.x), 2 * X)


@pytest.mark.slow
@fits_noise
def test_a_model_wider_than_sqlite_allows(rng):
    X = pd.DataFrame(rng.normal(size=(30, 700))).add_prefix("c")
    model = regressor(1).fit(X, X.c0)
    pairs = np.sort([rng.choice(700, 2, replace=False) for _ in range(100)])
    terms = [*model.model_.terms.listed(), *(((j, 1), (k, 1)) for j, k in pairs)]
    coef = rng.normal(size=(1 + len(terms), 1))
    model._model = replace(model.model_, terms=Terms.of(terms), coef=coef)
    assert to_sql(model, "rows").count("AS (SELECT") > 15
    check(model, 1.2 * X)


@fits_noise
def test_thousands_of_levels(rng):
    words = [f"{word} {i}" for i in range(200) for word in WORDS]
    X = pd.DataFrame({"word": 2 * words})
    model = regressor(1).fit(X, np.tile(rng.normal(size=len(words)), 2))
    check(model, pd.DataFrame({"word": [*words[::9], *map(str.upper, words[::11])]}))


def test_a_default_stack_reads_text_and_dates_in_onnx(rng):
    X, y = shop(rng, 100)
    X["day"] = X.day.dt.strftime("%Y-%m-%d")
    model = DEStackingRegressor(cv=2, random_state=0).fit(X, y)
    X.loc[:5, "region"] = ["North ", "new", None] * 2
    graph, inputs = to_onnx(model, X), read_inputs(model, X)
    assert_allclose(in_onnx(graph, inputs), predicted(model, X), 0, 1e-5)


@fits_noise
@pytest.mark.filterwarnings("ignore:Column 'same' holds none of the levels")
def test_columns_that_hold_nothing_or_one_value(rng):
    holes = rng.random((2, 80)) < 0.5
    X = pd.DataFrame({"none": np.nan, "same": "a", "x": np.where(holes[0], 3, np.nan)})
    X["word"] = np.where(holes[1], "a", None)
    new = X.assign(none=1.0, same="b", x=X.x * rng.normal(size=80))
    check(regressor().fit(X, holes.sum(axis=0)), new)
    constant = DEChebyshevClassifier(optimizer="exact")
    check(constant.fit(X[["none"]], np.arange(80) % 3), new[["none"]])


def test_text_is_refused_under_an_opset_without_regular_expressions():
    X = pd.DataFrame({"word": list("abc") * 9})
    rows = Rows([Block(Tensor(Graph(opset=19), "word"), object, 1)])
    with pytest.raises(ValueError, match="Text needs opset 20"):
        predict_network(regressor(1).fit(X, X.word == "a"), rows)


def test_an_empty_batch(rng):
    X, y = shop(rng, 60)
    X["day"] = X.day.dt.strftime("%Y-%m-%d")
    model = regressor(1).fit(X, y)
    inputs = {name: x[:0] for name, x in read_inputs(model, X).items()}
    assert in_onnx(to_onnx(model, X), inputs).shape == (0, 1)
