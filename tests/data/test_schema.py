"""Every estimator reads a raw table by the same rules, from any library."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from support import shop

from skde import (
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    Schema,
    StandardizedRegressor,
)

N_ROWS = 300
DAYS = np.random.default_rng(0).integers(0, 3000, N_ROWS)
DATES = pd.Series(pd.Timestamp("2015") + pd.to_timedelta(DAYS, "D"))


@pytest.fixture(params=["network", "stack"])
def model(request):
    if request.param == "stack":
        return DEStackingRegressor(optimizer="exact", cv=2)
    return DEChebyshevRegressor(optimizer="exact", max_terms=60)


def table(column, effect, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, len(effect)))
    return pd.DataFrame({"x": x, "subject": column}), x + effect + 0.2 * noise


def error(model, X, y):
    """Return the RMSE on the last third of the rows, after a fit to the rest."""
    n = 2 * len(y) // 3
    return np.sqrt(np.mean((model.fit(X[:n], y[:n]).predict(X[n:]) - y[n:]) ** 2))


def learn(column, **settings):
    X = pd.DataFrame({"subject": column})
    return Schema.learn(X, np.ones(len(X), bool), **settings)


LIBRARIES = {
    "polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "pandas on Arrow": lambda X: pa.Table.from_pandas(X).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize(
    "estimator",
    [
        DEChebyshevRegressor(max_terms=30, optimizer="exact"),
        DEChebyshevClassifier(max_terms=20, optimizer="exact"),
        DEStackingRegressor(cv=2, optimizer="exact"),
        DEStackingClassifier(cv=2, optimizer="exact"),
        DEStackingRegressor(
            None, StandardizedRegressor(Ridge()), passthrough=True, cv=2
        ),
    ],
    ids=["regressor", "classifier", "stack", "class stack", "passthrough"],
)
def test_every_library_gives_one_result(estimator, rng):
    X, signal = shop(rng, 120)
    X = X.assign(
        region=X.region.mask(X.index % 9 == 0),
        code=pd.Categorical(rng.choice(["k", "l", "m"], 120)),
        count=pd.array(rng.choice([1, 2, 5, None], 120), "Int64"),
        flag=pd.array(rng.choice([True, False, None], 120), "boolean"),
        zoned=X.day.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-9")[::-1].array,
        wait=pd.to_timedelta(rng.integers(9999, size=120), "s"),
    )
    y = signal > 1 if is_classifier(estimator) else signal
    method = "predict_proba" if is_classifier(estimator) else "predict"
    expected = getattr(estimator.fit(X, y), method)(X)
    for convert in LIBRARIES.values():
        estimator.fit(convert(X), y)
        # Older scikit-learn sees no names in newer polars, and warns of pandas' then.
        peer = Ridge().fit(convert(pd.DataFrame({"a": [0.0, 1.0]})), [0, 1])
        for rows in [convert(X)] + [X] * hasattr(peer, "feature_names_in_"):
            assert_allclose(getattr(estimator, method)(rows), expected, atol=1e-9)


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=list(LIBRARIES))
def test_a_blend_takes_every_library(convert, rng):
    X = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    blend = DEBlendRegressor(optimizer="exact").fit(convert(X), X @ [0.3, 0.7])
    assert_allclose(blend.coef_, [0.3, 0.7])


AMBIGUOUS = {
    "month first": lambda d: DATES[d].dt.strftime("%m/%d/%Y"),
    "day first": lambda d: DATES[d].dt.strftime("%d.%m.%y"),
    "named month": lambda d: DATES[d].dt.strftime("%b %d, %Y"),
    "with a weekday": lambda d: DATES[d].dt.strftime("%a %d %B %Y"),
    "with a time": lambda d: DATES[d].dt.strftime("%d/%m/%Y %H:%M"),
    "ISO and a word": lambda d: [*DATES[d].astype(str)[1:], "unknown"],
    "money": lambda d: [f"${7.31 * day:,.2f}" for day in DAYS[d]],
    "decimal comma": lambda d: [
        f"{day / 7:.2f} €".replace(".", ",") for day in DAYS[d]
    ],
    "percent": lambda d: [f"{day / 30:.2f}%" for day in DAYS[d]],
    "units": lambda d: [f"{day} kg" for day in DAYS[d]],
    "other money": lambda d: [f"US${day / 7:.2f}M" for day in DAYS[d]],
    "bounds": lambda d: [f"<{day / 7:.2f}" for day in DAYS[d]],
    "areas": lambda d: [f"{day / 7:.1f} sq ft" for day in DAYS[d]],
    "durations": lambda d: pd.to_timedelta(DAYS[d] * 1e3 + 1, "s").astype(str),
    "compact times": lambda d: DATES[d].dt.strftime("%Y%m%dT%H%M%S"),
    "numbers and a word": lambda d: [*(DAYS[d][1:] / 8).tolist(), "?"],
}


@pytest.mark.parametrize("form", AMBIGUOUS.values(), ids=list(AMBIGUOUS))
def test_ambiguous_text_gets_its_message(form, model):
    cures = "'subject'.*Convert it.*declare it categorical"
    with pytest.raises(ValueError, match=cures):
        model.fit(*table(list(form(np.arange(N_ROWS))), DAYS / 100))
    repeated = list(form(np.arange(N_ROWS) % 30))
    with pytest.warns(UserWarning, match=cures):
        assert len(learn(repeated)[0].categories[0]) >= 29
    assert len(learn(pd.Categorical(list(map(str, repeated))))[0].categories[0]) >= 29
    assert learn(repeated, categorical=["subject"])[0].kinds == ["text"]


@pytest.mark.parametrize(
    "levels",
    [
        ["001", "002", "010"],
        [f"{n:05}" for n in range(10_000, 10_050)],
        ["18-25", "26-40", "41+"],
        ["36 months", "60 months"],
        ["Jan", "Feb", "Mar"],
        ["A1", "B2", "4WD"],
        ["0", "1", "true", "false"],
        ["Market 1", "Junior 2", "Mark 1"],
        *(
            [form.format(n) for n in range(100, 130)]
            for form in (
                "Lot {}",
                "{}A",
                "{}th",
                "555 123 0{}",
                "10.0.1.{}",
                "{}-45-67",
            )
        ),
    ],
)
def test_ordinary_text_is_levels_without_a_word(levels):
    schema, X = learn(levels * 3)
    assert_array_equal(schema.categories[0][X[:, 0].astype(int)], levels * 3)


def test_whole_numbers_in_text_draw_a_warning_if_they_look_measured():
    with pytest.warns(UserWarning, match="'subject'.*lost"):
        learn([str(n) for n in range(1000, 1100)])
    with pytest.warns(UserWarning, match="'subject'.*read as levels"):
        learn([*map(str, range(20, 60)), "?"] * 3)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", " %Y-%m-%d %H:%M"])
@pytest.mark.parametrize("n_dates", [1, 3, 40])
def test_iso_dates_are_dates_however_few(form, n_dates):
    dates = pd.concat([DATES[:n_dates]] * 2, ignore_index=True)
    schema, X = learn([*dates.dt.strftime(form), "", None])
    assert schema.kinds == ["date"]
    assert_array_equal(X[:-2], learn(dates)[1])
    assert np.isnan(X[-2:]).all()


def test_a_level_matches_exactly_or_else_without_case_and_spaces():
    schema, _ = learn(["us"] * 4 + ["US"] * 3 + ["Köln"] * 2)
    new = pd.DataFrame({"subject": ["US", "us", " Us", "KÖLN ", "Bonn", None]})
    assert_array_equal(schema.transform(new)[:, 0], [1, 0, 0, 2, np.nan, np.nan])


@pytest.mark.parametrize("seed", range(3))
def test_values_that_come_once_are_a_level_together(model, seed):
    is_rare = np.random.default_rng(seed).random(N_ROWS) < 0.2
    names = np.where(
        is_rare, [f"v{i}" for i in range(N_ROWS)], "n" + (DAYS % 5).astype(str)
    )
    assert error(model, *table(names, 4 * is_rare, seed)) < 0.3


def test_levels_that_are_likely_to_come_again_keep_their_own():
    assert not learn([*"aabbccdd", *"efg"])[0].infrequent
    assert not learn(list("abcdefgh"))[0].infrequent
    schema, X = learn([*"aaabbbccc", *"efghijklmn"])
    assert schema.categories[0].tolist() == [*"abc", "(infrequent)"]
    assert X[-3:, 0].tolist() == [3, 3, 3]


def test_a_few_strays_do_not_speak_for_new_levels(model):
    towns = np.array(["Ayr", "Bath", "Cork"], object)[DAYS % 3]
    towns[:2] = "Ayrr", "Bth"
    X, y = table(towns, DAYS % 3 + 8 * (np.arange(N_ROWS) < 2))
    new = pd.DataFrame({"x": 0.0, "subject": ["Derry", "Ayr"]})
    assert 0 < model.fit(X, y).predict(new)[0] < 2


def test_a_column_that_is_almost_empty_is_not_refused():
    with pytest.warns(UserWarning, match="read as levels"):
        learn(["1.5", "2.5", *[None] * 100])


def test_a_word_among_few_dates_does_not_stop_the_folds(model):
    X, y = table([*DATES[DAYS % 4].astype(str)[1:], "TBD"], np.roll(DAYS % 4, -1))
    with pytest.warns(UserWarning, match="'subject'"):
        assert model.fit(X, y).score(X, y) > 0.9


def test_text_where_dates_were():
    schema, X = learn(DATES[:2])

    def read(*texts):
        return schema.transform(pd.DataFrame({"subject": texts}))[:, 0]

    assert np.isnan(read(" ")).all()
    with pytest.warns(UserWarning, match="'subject'.*'TBD'.*missing"):
        assert_array_equal(read(str(DATES[0]), "TBD"), [X[0, 0], np.nan])
    with pytest.raises(ValueError, match="'subject' holds text, such as '06/30/2024'"):
        read(str(DATES[0]), "06/30/2024")


def test_a_mixed_column_may_bring_only_its_numbers():
    schema, X = learn(["A", 1, 2] * 3)
    assert schema.transform(pd.DataFrame({"subject": [2]})) == X[2]


def test_levels_past_the_limit_share_one():
    schema, X = learn([*"aaaabbbccdd"], max_levels=2)
    assert (schema.infrequent[0], X[-4:, 0].tolist()) == (2, [2] * 4)


def test_only_pooled_levels_are_listed_as_infrequent():
    schema, X = learn([*"aaabbbccc", *"efghijklmn"], max_levels=None)
    assert not schema.infrequent
    assert schema.novelty == {0: 10 / 19}
    assert len(np.unique(X)) == 13


@pytest.mark.parametrize("convert", [pd.DataFrame, *LIBRARIES.values()])
def test_a_long_frame_is_read_as_its_pieces_are(convert, rng):
    words = rng.choice(np.array(["a", "b", "c", None]), 5000)
    X = pd.DataFrame({"text": words, "empty": pd.array([None] * 5000, "string")})
    X["category"] = pd.Categorical(words)
    X["ordered"] = pd.Categorical(words, [*"cdba"], ordered=True)
    schema, found = Schema.learn(convert(X), np.ones(5000, bool))
    for j in (0, 2, 3):
        assert schema.decode(j, found[:, j]) == words.tolist()
    pieces = [schema.transform(convert(X[i : i + 500])) for i in range(0, 5000, 500)]
    assert_array_equal(found, np.vstack(pieces))


def test_a_value_outside_the_domain_is_refused_by_name():
    X, y = table(DATES, DAYS)
    model = DEChebyshevRegressor(1, extrapolation="error", optimizer="exact").fit(X, y)
    with pytest.raises(ValueError, match="'subject' has the value 2040-01-01"):
        model.predict(X.assign(subject=pd.Timestamp("2040")))


def test_the_default_members_keep_many_levels(rng):
    levels = rng.integers(150, size=1800)
    X, y = table([f"g{k}" for k in levels], rng.normal(0, 3, 150)[levels])
    assert error(DEStackingRegressor(optimizer="exact", cv=3), X, y) < 0.3


ORDER = ["low", "mid", "high"]
ORDERED = pd.DataFrame(
    {"dose": pd.Categorical(["high", "high", "low", "mid"], ORDER, True)}
)


@pytest.mark.parametrize(
    "X",
    [
        ORDERED,
        LIBRARIES["Arrow"](ORDERED),
        LIBRARIES["pandas on Arrow"](ORDERED),
        pl.DataFrame({"dose": ORDERED.dose.tolist()}, {"dose": pl.Enum(ORDER)}),
    ],
)
def test_an_ordered_category_keeps_its_order(X):
    assert Schema.learn(X, np.ones(4, bool))[1][:, 0].tolist() == [2, 2, 0, 1]


@pytest.mark.parametrize("n_missing", [0, 20])
def test_a_monotone_constraint_follows_the_order_of_two_levels(n_missing):
    codes = DAYS % 2
    codes[np.flatnonzero(codes)[:n_missing]] = -1
    dose = pd.Categorical.from_codes(codes, ["low", "high"], ordered=True)
    model = DEChebyshevRegressor(monotonic_cst={"subject": 1}, optimizer="exact")
    assert error(model, *table(dose, DAYS % 2 * 3)) < 0.25


KINDS = {
    "numbers": DAYS % 4,
    "text": [f"{n:03}" for n in DAYS % 4],
    "dates": DATES,
    "durations": DATES - DATES.min(),
}


@pytest.mark.parametrize("fitted", KINDS)
def test_a_column_of_another_kind_is_an_error_by_name(model, fitted):
    X, y = table(KINDS[fitted], DAYS % 4)
    model.fit(X, y)
    for given in KINDS.keys() - {fitted}:
        with pytest.raises(
            ValueError, match=f"'subject' holds {given}.*fitted on {fitted}"
        ):
            model.predict(X.assign(subject=KINDS[given]))
    assert np.isfinite(model.predict(X.assign(subject=None))).all()


def test_codes_that_lost_their_zeros_in_a_file_are_refused(model):
    X, y = table([f"{n:03}" for n in 90 + DAYS % 20], DAYS % 20)
    with pytest.raises(ValueError, match="subject"):
        model.fit(X, y).predict(pd.read_csv(io.StringIO(X.to_csv(index=False))))


def test_a_column_with_no_known_level_draws_a_warning_by_name(model):
    X, y = table(np.array(["Ayr", "Bath", "Cork"])[DAYS % 3], DAYS % 3)
    model.fit(X, y).predict(X.replace({"Ayr": "Derry"}))
    with pytest.warns(UserWarning, match="'subject' holds none of the levels"):
        model.predict(X.assign(subject=X.subject.str[0]))


def test_a_stacks_folds_may_hold_out_whole_levels():
    X, y = table([f"site {chr(97 + n % 10)}" for n in DAYS], 0 * DAYS)
    with warnings.catch_warnings(action="error", category=UserWarning):
        stack = DEStackingRegressor(cv=GroupKFold()).fit(X, y, groups=X.subject)
    assert stack.score(X, y) > 0.9


def test_new_names_are_no_surprise():
    schema, _ = learn([f"id{n}" for n in range(50)])
    with warnings.catch_warnings(action="error"):
        assert not schema.transform(pd.DataFrame({"subject": ["x", "y"]})).any()


def test_a_column_that_was_empty_in_training_is_ignored(model):
    X, y = table([None] * N_ROWS, 0 * DAYS)
    assert_array_equal(model.fit(X, y).predict(X.assign(subject="a")), model.predict(X))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_an_array_of_dates_in_any_unit(model, unit):
    days = DATES.to_numpy().astype("M8[D]")[:, None]
    assert_allclose(
        model.fit(days, DAYS).predict(days.astype(f"M8[{unit}]")), DAYS, atol=1e-3
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, LIBRARIES["pandas on Arrow"]])
def test_categories_of_numbers_are_levels(convert):
    X = convert(pd.DataFrame({"code": pd.Categorical([7, 7, 7, 3, 3, 5, 5])}))
    assert Schema.learn(X, np.ones(7, bool))[0].categories[0].tolist() == [7, 3, 5]


@pytest.mark.parametrize(
    "column", [pd.Categorical(DAYS % 9), pd.array([1, 2, None] * 100)]
)
def test_passthrough_keeps_a_columns_type(column):
    top = HistGradientBoostingRegressor(max_iter=2)
    stack = DEStackingRegressor(None, top, passthrough=True, cv=2)
    found = stack.fit(*table(column, DAYS % 9)).final_estimator_.is_categorical_
    assert (found is not None and found[-1]) == (column.dtype == "category")


@pytest.mark.parametrize(
    "names", [[0, 1], pd.MultiIndex.from_product([["a"], ["b", "c"]])]
)
def test_passthrough_takes_columns_without_text_for_names(names):
    X, y = table(np.array(["Ayr", "Bath", "Cork"])[DAYS % 3], DAYS % 3)
    stack = DEStackingRegressor(
        None, StandardizedRegressor(Ridge()), cv=2, passthrough=True
    )
    expected = stack.fit(X, y).predict(X)
    X.columns = names
    assert_allclose(stack.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("degree", [1, "auto"])
def test_selectors_read_importances_and_not_the_terms(degree, rng):
    X = rng.uniform(-1, 1, (100, 4)) * [0, 1, 1, 1]
    y = rng.normal(X[:, 1] + 0.5 * X[:, 3], 0.1)
    model = DEChebyshevRegressor(degree, optimizer="exact")
    for selector in (
        RFE(model, n_features_to_select=2),
        SelectFromModel(model, threshold=0.1),
    ):
        assert selector.fit(X, y).get_support().tolist() == [False, True, False, True]
