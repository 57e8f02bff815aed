"""Short models: ``max_effects``, and the elimination behind it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import make_friedman1

from skde import DEChebyshevClassifier, DEChebyshevRegressor


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 6), (1500, 20)])
def test_an_additive_truth_gets_hardly_an_interaction(n_rows, n_columns):
    counts = []
    for rng in map(np.random.default_rng, range(5)):
        X = rng.normal(size=(n_rows, n_columns))
        eta = np.tanh(2 * X[:, 0]) + np.abs(X[:, 1]) - X[:, 2] - 0.8
        labels = rng.random(n_rows) < expit(2 * eta)
        for model in (
            exact().fit(X, rng.normal(eta)),
            DEChebyshevClassifier(optimizer="exact").fit(X, labels),
        ):
            assert {"x0", "x1", "x2"} <= set(model.effect_names_)
            counts.append(sum(" & " in name for name in model.effect_names_))
    assert np.mean(counts) < 1


def test_a_faint_but_clear_effect_stays(rng):
    X = rng.normal(size=(6000, 8))
    y = rng.normal(3 * X[:, 0] + 0.08 * X[:, 1] + 0.08 * X[:, 2] * X[:, 3])
    assert {"x0", "x1", "x2 & x3"} <= set(exact().fit(X, y).effect_names_)


def test_many_effects_that_matter_only_together_stay(rng):
    X = rng.normal(size=(2300, 30))
    mean = X @ rng.choice([-0.12, 0.12], 30)
    short, whole = (
        exact(max_effects=most).fit(
            X[:300], np.random.default_rng(1).normal(mean[:300])
        )
        for most in ("auto", None)
    )
    losses = [1 + np.var(m.predict(X[300:]) - mean[300:]) for m in (short, whole)]
    assert losses[0] < 1.03 * losses[1]
    assert len(short.effect_names_) > 20


def test_none_keeps_all_and_the_report_compares_the_two():
    X, y = make_friedman1(300, 10, noise=1, random_state=0)
    short, whole = exact().fit(X, y), exact(max_effects=None).fit(X, y)
    assert len(short.effect_names_) < 10 < 20 < len(whole.effect_names_)
    before, after = (row for row in short.selection_ if row["step"] == "effects")
    assert f" {len(whole.effect_names_)} effects" in before["name"]
    assert f" {len(short.effect_names_)} effects" in after["name"]
    assert [before["loss"], after["loss"]] == pytest.approx(
        [whole.cv_loss_, short.cv_loss_], rel=1e-3
    )


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(
    "expected", [["a"], ["a", "b"], ["a", "b", "a & b"], ["a", "b", "a & b", "c"]]
)
def test_a_cap_keeps_the_strongest(expected, loss, noise, rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (400, 5)), columns=list("abcde"))
    y = 9 * X.a + 6 * X.b + 8 * X.a * X.b + 0.7 * X.c + 0.3 * X.d
    model = exact(max_effects=len(expected), loss=loss).fit(X, rng.normal(y, noise))
    assert sorted(model.effect_names_) == sorted(expected)
    assert_allclose(model.baseline_ + model.explain(X).sum(axis=1), model.predict(X))
    uncapped, capped = (row for row in model.selection_ if row["step"] == "cap")
    assert uncapped["loss"] < capped["loss"]


@pytest.mark.parametrize("n_targets", [3, 30])
def test_a_cap_holds_over_all_targets(n_targets, rng):
    X = rng.uniform(-1, 1, (200, 5))
    Y = X[:, :4] * [5, 4, 0.5, 0.5] @ rng.uniform(0.5, 1, (4, n_targets))
    model = exact(max_effects=2).fit(X, rng.normal(Y, 0.1))
    assert sorted(model.effect_names_) == ["x0", "x1"]


def test_a_cap_on_levels_and_classes(rng):
    X = pd.DataFrame(rng.choice(list("pqr"), (900, 4)), columns=list("abcd"))
    y = np.where(rng.random(900) < 0.6, X.c, np.where(rng.random(900) < 0.6, X.a, "p"))
    model = DEChebyshevClassifier(max_effects=1, optimizer="exact").fit(X, y)
    assert model.effect_names_ == ["c"]


def test_given_terms_are_all_used_or_the_cap_is_refused(rng):
    X = rng.normal(size=(100, 3))
    y = rng.normal(X[:, 0])
    assert len(exact(2, max_interaction=2).fit(X, y).effect_names_) == 6
    assert exact(1, max_effects=1).fit(X, y).effect_names_ == ["x0"]
    with pytest.raises(ValueError, match="6 effects, but max_effects=5"):
        exact(2, max_interaction=2, max_effects=5).fit(X, y)


@pytest.mark.parametrize("most", [0, 2.5, True, "few"])
def test_bad_caps(most, regression):
    with pytest.raises(ValueError, match="max_effects"):
        exact(max_effects=most).fit(*regression)


@pytest.mark.parametrize(
    ("most", "expected"), [(1, {"a"}), (2, {"a", "b"}), (3, {"a", "c", "a & c"})]
)
def test_a_cap_spends_no_place_on_half_an_interaction(most, expected, rng):
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=list("abc"))
    X["g"] = rng.choice(list("xyz"), 800)
    y = 2 * X.a + np.sin(2 * X.b) + 1.2 * X.a * X.c + (X.g == "x")
    model = exact(max_effects=most).fit(X, rng.normal(y, 0.3))
    assert set(model.effect_names_) == expected
