"""Columns of many levels get random intercepts, as good as a mixed model's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde.losses import Quantile

N_LEVELS, N_TRAIN = 800, 5000


def table(seed, spread=1.0):
    """Return a frame, its smooth part, each row's level, and the levels' effects."""
    rng = np.random.default_rng(seed)
    x, codes = rng.uniform(-1, 1, 8000), rng.integers(N_LEVELS, size=8000)
    X = pd.DataFrame({"x": x, "shop": [f"shop {code}" for code in codes]})
    return X, np.sin(3 * x), codes, spread * rng.normal(size=N_LEVELS), rng


@pytest.mark.parametrize("noise", [0.1, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_as_good_as_the_best_linear_unbiased_predictor(seed, noise):
    X, smooth, codes, effects, rng = table(seed)
    y = smooth + effects[codes] + noise * rng.normal(size=len(X))
    train, test = slice(N_TRAIN), slice(N_TRAIN, None)
    model = DEChebyshevRegressor(random_state=0).fit(X[train], y[train])
    counts = np.bincount(codes[train], minlength=N_LEVELS)
    best = np.bincount(codes[train], (y - smooth)[train], N_LEVELS) / (
        counts + noise**2
    )
    # A level that came once is pooled with the like.
    is_seen = counts[codes[test]] > 1
    ours = (y[test] - model.predict(X[test]))[is_seen]
    theirs = (y - smooth - best[codes])[test][is_seen]
    assert np.mean(ours**2) < 1.05 * np.mean(theirs**2)
    low, high = model.predict_interval(X[test]).T
    assert 0.86 < np.mean((low <= y[test]) & (y[test] <= high)) < 0.94
    assert model.loss_ == pytest.approx(np.mean((y - model.predict(X))[train] ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_classes_match_tuned_ridge_on_all_levels(seed):
    X, smooth, codes, effects, rng = table(seed)
    y = rng.random(len(X)) < expit(smooth + effects[codes] - 1.5)
    model = DEChebyshevClassifier(random_state=0).fit(X[:N_TRAIN], y[:N_TRAIN])
    A = OneHotEncoder().fit_transform(codes[:, None]).tolil()
    A[:, 0] = 10 * smooth[:, None]
    A, y_test = A.tocsr(), y[N_TRAIN:]
    theirs = np.inf
    # Scaling the columns sets the penalty, whose parameter differs between versions.
    for scaled in (np.sqrt(C) * A for C in (0.3, 1, 3)):
        peer = LogisticRegression(max_iter=500).fit(scaled[:N_TRAIN], y[:N_TRAIN])
        theirs = min(theirs, log_loss(y_test, peer.predict_proba(scaled[N_TRAIN:])))
    ours = log_loss(y_test, model.predict_proba(X[N_TRAIN:]))
    assert ours < 1.01 * theirs
    assert model.cv_loss_ == pytest.approx(ours, 0.07)


@pytest.mark.parametrize("seed", range(3))
def test_levels_that_mean_nothing_are_left_out(seed):
    X, smooth, _, _, rng = table(seed)
    model = DEChebyshevRegressor().fit(X, smooth + rng.normal(size=len(X)))
    assert len(model.coef_) < 100


def test_they_are_terms_like_any_other():
    X, smooth, codes, effects, rng = table(0, 0.5)
    y = rng.poisson(np.exp(smooth + effects[codes]))
    model = DEChebyshevRegressor(loss="poisson", random_state=0).fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    rows = pd.concat([X[:50], pd.DataFrame({"x": 0.0, "shop": ["new", None]})])
    predictions = model.predict(rows)
    parts = model.explain(rows).sum(axis=1) + model.baseline_
    assert_allclose(np.exp(parts), predictions)
    assert_allclose(model.predict(rows[:1]), predictions[:1])
    assert model.predict(X).sum() == pytest.approx(y.sum())
    listed = {r["value"]: r for r in model.effect_table() if r["effect"] == "shop"}
    covered = [
        listed[name]["low"] < np.exp(effect) < listed[name]["high"]
        for code, effect in enumerate(effects)
        if (name := f"shop {code}") in listed
    ]
    assert 0.85 < np.mean(covered) < 0.95


def test_a_frequent_level_can_have_its_own_slope():
    X, smooth, codes, effects, rng = table(0)
    X.loc[::10, "shop"], codes[::10] = "shop 0", 0
    X.loc[1::20, "shop"], codes[1::20] = "shop 1", 1
    y = smooth + effects[codes] + 2 * X.x * (codes == 1) + rng.normal(size=len(X))
    model = DEChebyshevRegressor(random_state=0).fit(X, y)
    ends = pd.DataFrame(
        {"x": [-0.8, 0.8] * 2, "shop": np.repeat(["shop 0", "shop 1"], 2)}
    )
    rises = np.diff(model.predict(ends))[::2]
    assert rises[1] - rises[0] == pytest.approx(3.2, abs=0.6)


@pytest.mark.parametrize("within", [0.2, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_slope_is_not_confounded_with_the_levels(seed, within):
    X, _, codes, effects, rng = table(seed)
    usual = rng.normal(size=N_LEVELS)
    X["x"] = usual[codes] + within * rng.normal(size=len(X))
    y = (3 * usual + effects)[codes] - X.x + 0.3 * rng.normal(size=len(X))
    model = DEChebyshevRegressor(random_state=0).fit(X, y)
    slope = np.mean(model.predict(X.assign(x=X.x + 0.1)) - model.predict(X)) / 0.1
    x, y = (each - each.groupby(codes).transform("mean") for each in (X.x, y))
    # A mixed model's slope lies a little way from this one towards the pooled +2.
    assert slope == pytest.approx(x @ y / (x @ x), abs=0.15)


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "trimmed"])
@pytest.mark.parametrize("seed", range(2))
def test_a_robust_loss_keeps_the_levels_and_ignores_outliers(seed, loss):
    X, smooth, codes, effects, rng = table(seed)
    truth = smooth + effects[codes]
    y = truth + 0.3 * rng.normal(size=len(X)) + 50 * (rng.random(len(X)) < 0.03)
    model = DEChebyshevRegressor(loss=loss, random_state=0)
    errors = model.fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X) - truth
    # Without outliers, a level's six rows give a median error of about 0.085.
    assert np.median(np.abs(errors[N_TRAIN:])) < 0.15


@pytest.mark.parametrize("seed", range(2))
def test_a_quantile_covers_new_rows(seed):
    X, smooth, codes, effects, rng = table(seed)
    y = smooth + effects[codes] + rng.normal(size=len(X))
    model = DEChebyshevRegressor(loss=Quantile(0.9), random_state=0)
    is_covered = y <= model.fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X)
    assert is_covered[N_TRAIN:].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("spread", "kept"), [(2, "shop"), (0.3, "x")])
def test_a_cap_on_effects_weighs_the_levels(spread, kept):
    X, smooth, codes, effects, rng = table(0, spread)
    y = smooth + effects[codes] + 0.3 * rng.normal(size=len(X))
    model = DEChebyshevRegressor(max_effects=1, random_state=0).fit(X, y)
    assert list(model.effect_names_) == [kept]
    left = min(smooth.var(), spread**2) + 0.3**2
    assert np.mean((y - model.predict(X)) ** 2) < 1.1 * left


def test_lookups_give_what_a_dense_design_does():
    X, smooth, codes, effects, rng = table(0)
    X["town"] = [f"town {code % 150}" for code in rng.permutation(codes)]
    y = smooth + effects[codes] + X.town.str.len() + rng.normal(size=len(X))
    model = DEChebyshevRegressor(random_state=0).fit(X, y).model_
    rows = model.schema.transform(X[:200])
    rows[::7, 1:] = np.nan
    dense = model.expansion.design(rows)
    ((_, factored),) = model.expansion.factored_designs(rows)
    assert factored.dense.shape[1] < dense.shape[1] - N_LEVELS
    coef, weights = rng.normal(size=(dense.shape[1], 2)), rng.random(len(rows))
    assert_allclose(factored @ coef, dense @ coef)
    assert_allclose(factored**2 @ coef, dense**2 @ coef)
    assert_allclose(factored.totals(weights), weights @ dense)
    matrix = sparse.csr_array(coef @ coef.T)
    assert_allclose(factored.quadratic_forms(matrix), np.sum((dense @ coef) ** 2, 1))


def test_ten_thousand_levels_all_count():
    rng = np.random.default_rng(0)
    codes, effects = np.arange(30_000) % 10_000, rng.normal(size=10_000)
    X = pd.DataFrame({"x": rng.random(len(codes)), "id": codes.astype(str)})
    y = X.x + effects[codes] + 0.1 * rng.normal(size=len(X))
    model = DEChebyshevRegressor(random_state=0).fit(X, y)
    # The mean of three rows has an error of 0.058.
    assert np.std(model.predict(X) - X.x - effects[codes]) < 0.065
    assert sum(row["effect"] == "id" for row in model.effect_table()) >= 10_000


def test_each_of_a_few_hundred_levels_can_have_its_own_slope():
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=12_000), rng.integers(120, size=12_000)
    truth = rng.normal(size=120)[codes] + rng.normal(size=120)[codes] * x
    X, y = pd.DataFrame({"x": x, "shop": codes.astype(str)}), rng.normal(truth)
    model = DEChebyshevRegressor(random_state=0).fit(X, y)
    # A separate line for each level would leave 240 / 12,000.
    assert np.mean((model.predict(X) - truth) ** 2) < 0.04


def test_groups_keep_their_own_levels_and_the_claim_is_for_new_ones():
    X, smooth, codes, effects, rng = table(0)
    y = smooth + effects[codes] + 0.3 * rng.normal(size=len(X))
    model = DEChebyshevRegressor(random_state=0)
    model.fit(X[:N_TRAIN], y[:N_TRAIN], groups=codes[:N_TRAIN])
    assert np.mean((model.predict(X) - y)[N_TRAIN:] ** 2) < 0.13
    assert model.cv_loss_ == pytest.approx(effects[codes].var() + 0.09, 0.05)


def test_levels_alone_draw_no_warning():
    X, _, codes, effects, rng = table(0)
    model = DEChebyshevRegressor().fit(X[["shop"]], rng.normal(effects[codes]))
    assert model.cv_loss_ < 1.2
