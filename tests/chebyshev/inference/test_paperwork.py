"""Rating tables, reason codes, and confidence intervals for probabilities."""

import warnings
from datetime import datetime
from functools import partial
from html.parser import HTMLParser
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, ndtri, softmax

from skde import DEChebyshevClassifier, DEChebyshevRegressor

exact = partial(DEChebyshevRegressor, optimizer="exact")


def policies(rng, n_rows):
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "value": rng.lognormal(size=n_rows),
            "area": rng.choice(["city", "town", "farm", None], n_rows),
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    X["value"] = (X.value * X.age / 40).where(rng.random(n_rows) > 0.1)
    young, weekend = np.exp((18 - X.age) / 15), X.when.dt.day_of_week > 4
    eta = (
        young * (1 + (X.area == "city") * (1 + weekend)) + np.log(X.value.fillna(1)) / 3
    )
    return X, (eta + weekend / 2).to_numpy()


def shapley(function, row, background, weights):
    """Return interventional Shapley values, from the worth of every coalition."""
    names, worth = list(background), {}
    for size in range(len(names) + 1):
        for members in combinations(names, size):
            rows = background.assign(
                **{n: row[n].repeat(len(background)).array for n in members}
            )
            worth[frozenset(members)] = np.average(function(rows), 0, weights)
    n = len(names)
    return [
        sum(
            (worth[s | {name}] - worth[s]) / (n * comb(n - 1, len(s)))
            for s in worth
            if name not in s
        )
        for name in names
    ]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_reason_codes_are_shapley_values(n_classes, seed):
    rng = np.random.default_rng(seed)
    (X, eta), weights = policies(rng, 600), rng.uniform(0.5, 2, 600)
    y, model = rng.normal(eta, 0.05), exact(link="identity")
    if n_classes:
        y = pd.qcut(rng.normal(eta, 0.2), n_classes).codes
        model = DEChebyshevClassifier(random_state=0, max_effects=None)
    model.fit(X, y, weights)
    assert model.cycle_names_
    assert any(" & " in name for name in model.effect_names_)

    def scores(rows):
        fitted = model.model_
        return np.squeeze(fitted.linear_predictor(fitted.schema.transform(rows)))

    found = model.explain(X[:4], by="feature")
    expected = [shapley(scores, X[i : i + 1], X, weights) for i in range(4)]
    assert_allclose(found, expected, atol=1e-9)
    with pytest.raises(ValueError, match="by"):
        model.explain(X, by="column")


@pytest.fixture(scope="module")
def tariff():
    rng = np.random.default_rng(0)
    (X, eta), years = policies(rng, 3000), rng.uniform(0.1, 1, 3000)
    y = rng.poisson(5 * years * np.exp(eta)) / years
    return exact(loss="poisson").fit(X, y, years), X, years / years.sum()


def test_a_table_rates_a_risk_as_the_model_does(tariff):
    model, X, _ = tariff
    rows = X[:12].assign(**{"when (weekday)": X.when.dt.day_name()})
    rows = rows.astype(object).where(rows.notna(), None)
    table = model.effect_table({name: rows[name].tolist() for name in rows})
    factors = {(row["effect"], row["value"]): row["estimate"] for row in table}
    assert list(dict.fromkeys(name for name, _ in factors)) == model.effect_names_
    rates = np.full(12, np.exp(model.baseline_))
    for name in model.effect_names_:
        keys = rows[name.split(" & ")].itertuples(index=False, name=None)
        rates *= [factors[name, key if key[1:] else key[0]] for key in keys]
    assert_allclose(rates, model.predict(X[:12]))


def test_shares_are_those_of_the_training_weight(tariff):
    model, X, weights = tariff
    table = pd.DataFrame(model.effect_table())
    assert list(table) == ["effect", "value", "estimate", "low", "high", "share"]
    assert_allclose(table.groupby("effect").share.sum(), 1)
    assert ((table.low < table.estimate) & (table.estimate < table.high)).all()
    rows = dict(list(table.groupby("effect")))
    areas = X.area.fillna("none")
    expected = [
        weights @ (areas == (v or "none")) for v in rows["area"].value.fillna("")
    ]
    assert_allclose(rows["area"].share, expected)
    *points, missing = rows["value"].value
    assert missing is None
    nearest = np.abs(X.value.to_numpy()[:, None] - points).argmin(axis=1)
    expected = np.bincount(np.where(X.value.isna(), len(points), nearest), weights)
    assert_allclose(rows["value"].share, expected, atol=0.006)
    pairs = rows["age & area"]
    ages = np.unique([age for age, _ in pairs.value])
    nearest = ages[np.abs(X.age.to_numpy()[:, None] - ages).argmin(axis=1)]
    expected = [
        weights @ ((nearest == n) & (areas == (a or "none"))) for n, a in pairs.value
    ]
    assert_allclose(pairs.share, expected, atol=0.004)


@pytest.mark.parametrize("count", [2, 7, 30])
def test_a_count_gives_so_many_points_within_the_domain(count, tariff):
    model, X, _ = tariff
    table = pd.DataFrame(model.effect_table(count))
    values = table[table.effect == "value"].value[:-1].to_numpy(float)
    assert len(values) == count
    assert (np.diff(np.r_[X.value.min(), values, X.value.max()]) >= 0).all()


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (1, "points"),
        ({"height": [1]}, "lacks: 'height'"),
        ({"area": ["moon"]}, "no level 'moon'"),
        ({"age": ["old"]}, "holds text"),
        ({"age": 30}, "list of values"),
    ],
)
def test_bad_points_are_named(points, message, tariff):
    with pytest.raises(ValueError, match=message):
        tariff[0].effect_table(points)


def test_tables_of_several_outputs_dates_and_many_levels(rng):
    X = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=600)})
    X["a"], X["b"] = rng.integers(0, 3, (2, 600)).astype(str)
    Y = np.c_[np.linspace(0, 5, 600), (X.a == X.b)] + rng.normal(0, 0.1, (600, 2))
    with warnings.catch_warnings(action="ignore"):
        model = exact().fit(X, Y)
    table = pd.DataFrame(model.effect_table())
    rows = table[(table.effect == "when") & (table.target == 0)]
    assert all(isinstance(value, datetime) for value in rows.value)
    found = model.explain(X[: len(rows)].assign(when=pd.to_datetime(rows.value).array))
    assert_allclose(found[:, model.effect_names_.index("when"), 0], rows.estimate)
    labels = np.array(["x", "y", "z"])[X.a.astype(int)]
    table = DEChebyshevClassifier(1).fit(X, labels).effect_table()
    assert {row["class"] for row in table} == {"x", "y", "z"}


def test_html_holds_a_users_text_as_text(rng):
    levels = ["<b>a</b>", "x & y", '</td><script>alert("$1$")</script>']
    X = pd.DataFrame({"<i>": rng.choice(levels, 90)})
    model = exact().fit(X, rng.normal(X["<i>"].str.len()))

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            texts.add(data)

    tags, texts = set(), set()
    for table in (model.effect_table(), model.summary(), model.selection_):
        Reader().feed(table._repr_html_())
    assert tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert texts >= {*levels, "<i>", "estimate", "importance"}


def test_probability_intervals_are_those_of_a_logistic_regression(rng):
    X = rng.uniform(-1, 1, (4000, 2))
    y = 1 * (rng.random(4000) < expit(X @ [2, -1]))
    bounds = (
        DEChebyshevClassifier(1, alpha=0).fit(X, y).predict_proba_interval(X[:50], 0.8)
    )
    peer = sm.GLM(y, A := sm.add_constant(X), sm.families.Binomial()).fit(
        cov_type="HC0"
    )
    assert_allclose(
        bounds[:, 1], peer.get_prediction(A[:50]).conf_int(alpha=0.2), atol=1e-4
    )
    assert_allclose(bounds[:, 0], 1 - bounds[:, 1, ::-1])


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.slow
def test_probability_intervals_hold_the_true_probability(n_classes):
    held = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (1600, 3))
        shapes = np.c_[np.ones(1600), X[:, 0], np.sin(3 * X[:, 1])]
        truth = softmax(shapes @ rng.normal(size=(3, n_classes)), axis=1)
        y = (rng.random((1600, 1)) > truth.cumsum(axis=1)).sum(axis=1)
        model = DEChebyshevClassifier(optimizer="exact").fit(X[:1000], y[:1000])
        low, high = np.moveaxis(model.predict_proba_interval(X[1000:]), -1, 0)
        held.append(np.mean((low < truth[1000:]) & (truth[1000:] < high)))
    assert 0.86 < np.mean(held) < 0.98


def test_each_class_is_rated_against_the_rest_however_sure(rng):
    X = rng.normal(size=(300, 2))
    y = (X @ rng.normal(size=(2, 4)) + rng.gumbel(size=(300, 4))).argmax(axis=1)
    model = DEChebyshevClassifier(1, optimizer="exact").fit(X, y)
    offset = np.outer(np.linspace(0, 60, 300), [1, 0, 0, 0])
    eta = model.model_.linear_predictor(X, offset)
    variances = model.inference_.standard_errors(X) ** 2
    found = model.predict_proba_interval(X, 0.9, offset)
    for k in range(4):
        others, rest = np.delete(eta, k, 1), np.delete(variances, k, 1)
        odds = eta[:, k] - logsumexp(others, axis=1)
        variance = variances[:, k] + np.vecdot(softmax(others, 1) ** 2, rest)
        widths = np.outer(np.sqrt(variance), ndtri([0.05, 0.95]))
        assert_allclose(found[:, k], expit(odds[:, None] + widths))
