"""Effects by name, and the number of terms."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import logit, softmax
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from support import fits_noise, shop

from skde import DEChebyshevClassifier, DEChebyshevRegressor


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


def effects(model, X):
    return pd.DataFrame(model.explain(X), columns=model.effect_names_)


@pytest.mark.parametrize(
    ("link", "function"), [("identity", np.asarray), ("sqrt", np.sqrt), ("log", np.log)]
)
def test_effects_add_up_near_and_far(link, function, rng):
    X, signal = shop(rng, 200)
    weights = rng.uniform(0.5, 2, 200)
    model = exact(link=link).fit(X, rng.gamma(50, np.exp(signal / 2)), weights)
    assert_allclose(weights @ model.explain(X), 0, atol=1e-7)
    odd = X.assign(price=6 * X.price, region=np.where(X.member, "moon", X.region))
    for rows in (X, odd):
        total = model.baseline_ + model.explain(rows).sum(axis=1)
        assert_allclose(total, function(model.predict(rows)), atol=1e-8)


def test_a_classifiers_effects_add_up(classification):
    X, y = classification
    model = DEChebyshevClassifier(optimizer="exact").fit(X, y)
    total, probabilities = (
        model.baseline_ + model.explain(X).sum(1),
        model.predict_proba(X),
    )
    if total.ndim == 1:
        assert_allclose(total, logit(probabilities[:, 1]), atol=1e-6)
    else:
        assert_allclose(softmax(total, axis=1), probabilities)


def test_effects_are_those_of_the_analysis_of_variance(rng):
    X = pd.DataFrame(rng.random((3000, 4)), columns=list("abcd"))
    model = exact(link="identity").fit(X, 6 * X.a * X.b + X.c)
    found, centred = effects(model, X), X - X.mean()
    assert_allclose(found["a"], 6 * X.b.mean() * centred.a, atol=1e-4)
    pair = 6 * centred.a * centred.b
    assert_allclose(found["a & b"], pair - pair.mean(), atol=1e-4)
    # The variances are 9, 9, 3 and 1 twelfths.
    table = pd.DataFrame(model.summary()).set_index("name")
    assert_allclose(
        table.importance[["a", "b", "a & b", "c"]], np.r_[9, 9, 3, 1] / 22, atol=0.02
    )
    assert_allclose(model.feature_importances_, np.r_[10.5, 10.5, 1, 0] / 22, atol=0.02)
    assert table.index.tolist() == model.effect_names_
    assert table.importance.round(6).is_monotonic_decreasing
    assert_allclose(table.high, found.max().clip(lower=0), atol=1e-9)


def test_multipliers(rng):
    X = pd.DataFrame({"town": rng.random(4000) < 0.5, "x": rng.random(4000)})
    model = exact(loss="poisson").fit(X, rng.poisson(np.where(X.town, 30, 10)))
    first = model.summary()[0]
    assert first["name"] == "town"
    assert first["times_high"] / first["times_low"] == pytest.approx(3, rel=0.03)
    assert first["scale"] == "log(y)"
    assert repr(model.summary()).split()[:6] == [
        "name",
        "importance",
        "times_low",
        "times_high",
        "scale",
        "town",
    ]


@fits_noise
def test_several_targets_and_a_constant_one(rng):
    X = rng.random((80, 3))
    Y = np.c_[X[:, 0], 1e6 * X[:, 1], np.ones(80)]
    model = exact().fit(X, Y)
    assert_allclose(model.baseline_ + model.explain(X).sum(axis=1), model.predict(X))
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0], atol=1e-6)
    assert not exact().fit(X[:, :1] * 0, Y[:, 0]).feature_importances_.any()


def test_importances_select_features():
    X, y = make_friedman1(200, 10, noise=0.5, random_state=0)
    selector = SelectFromModel(
        exact(), max_features=5, threshold=0, importance_getter="feature_importances_"
    ).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("max_terms", "least_score"), [(1, 0.25), (10, 0.95), (40, 0.995)]
)
def test_few_terms_are_the_best_ones(max_terms, least_score):
    X, y = make_friedman1(1300, 20, random_state=0)
    model = exact(max_terms=max_terms).fit(X[:300], y[:300])
    assert len(model.coef_) <= max_terms
    assert model.score(X[300:], y[300:]) > least_score
    with pytest.raises(ValueError, match="max_terms"):
        model.set_params(degree=3).fit(X, y)


@pytest.mark.slow
def test_terms_grow_with_the_evidence(rng):
    X = rng.uniform(-1, 1, (7000, 36))
    y = np.vecdot(X @ rng.normal(size=(36, 36)), X)
    model = exact(scaling="minmax").fit(X[:5000], rng.normal(y[:5000]))
    # There are 666 products, each of which matters.
    assert np.std(model.predict(X[5000:]) - y[5000:]) < 0.6


@pytest.mark.slow
def test_an_effect_that_only_many_rows_show_in_bounded_memory(rng):
    X = rng.uniform(-1, 1, (200_000, 6))
    faint = 0.1 * X[:, 3] * X[:, 4]
    y = rng.normal(np.sin(3 * X[:, 0]) + faint)
    tracemalloc.start()
    model = exact().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (
        np.std(effects(model, X[:2000])["x3 & x4"] - faint[:2000]) < 0.3 * faint.std()
    )
    assert peak < 6e8


@pytest.mark.parametrize("seed", range(3))
def test_effects_are_partial_dependences(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0.5 * rng.normal(size=(150, 1)), 0.3, (150, 3))
    y = rng.normal(X.prod(axis=1) + X[:, 0] ** 2 * X[:, 1], 0.1)
    model = exact(3, max_interaction=3).fit(X, y)
    found = effects(model, X)

    def dependence(*features):
        def at(row):
            rows = X.copy()
            rows[:, features] = row[list(features)]
            return model.predict(rows).mean()

        values = np.array([at(row) for row in X])
        return values - values.mean()

    assert_allclose(found["x0"], dependence(0), atol=1e-8)
    pair = dependence(0, 2) - dependence(0) - dependence(2)
    assert_allclose(found["x0 & x2"], pair, atol=1e-8)
    theirs = partial_dependence(model, X, [1], grid_resolution=200)["average"][0]
    assert_allclose(found["x1"][X[:, 1].argsort()], theirs - theirs.mean(), atol=1e-8)


def test_a_season_is_not_cancelled_by_the_date(rng):
    dates = pd.Series(pd.date_range("2020", periods=1000))
    X = pd.DataFrame({"date": dates, "day": dates.dt.day_of_year})
    season = 20 * np.sin(2 * np.pi * X.day / 365)
    noise = lfilter([1], [1, -0.7], rng.normal(0, 2, 1000))
    found = effects(exact().fit(X, season + noise), X)
    assert np.std(found.pop("day") - season) < 2
    assert (found.std() < 2).all()


@pytest.mark.filterwarnings("ignore:Column 'shop' holds none")
@pytest.mark.parametrize("kind", ["counts", "roots", "two classes", "three classes"])
def test_an_unseen_level_gets_the_mean_under_a_link(kind, rng):
    shops = rng.integers(40, size=3000)
    X = pd.DataFrame({"shop": shops.astype(str), "x": rng.normal(size=3000)})
    eta = 1.3 * rng.normal(size=40)[shops] + 0.3 * X.x
    if kind in ("counts", "roots"):
        y = rng.poisson(np.exp(eta))
        model = exact(loss="poisson", link="log" if kind == "counts" else "sqrt")
        new, mean = model.fit(X, y).predict(X.assign(shop="new")), y.mean()
    else:
        y = np.digitize(rng.logistic(eta), [2] if kind == "two classes" else [-3, 2])
        model = DEChebyshevClassifier(optimizer="exact").fit(X, y)
        new, mean = model.predict_proba(X.assign(shop="new")), np.bincount(y) / 3000
    assert_allclose(new.mean(axis=0), mean, rtol=0.03)
