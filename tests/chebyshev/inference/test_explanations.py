"""Effects by name, and the number of terms."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, softmax
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectFromModel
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


def test_an_interaction_of_related_features_hides_no_main_effect(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 2000)
    found = effects(
        exact(2, max_interaction=2, alpha=0, scaling="minmax").fit(X, X.prod(1)), X
    )
    lower = np.c_[np.ones(2000), X, X**2]
    assert_allclose(found["x0 & x1"] @ lower / 2000, 0, atol=1e-4)


def test_multipliers(rng):
    X = pd.DataFrame({"town": rng.random(4000) < 0.5, "x": rng.random(4000)})
    model = exact(loss="poisson").fit(X, rng.poisson(np.where(X.town, 30, 10)))
    first = model.summary()[0]
    assert first["name"] == "town"
    assert first["times_high"] / first["times_low"] == pytest.approx(3, rel=0.03)
    assert repr(model.summary()).split()[:5] == [
        "name",
        "importance",
        "times_low",
        "times_high",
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
