"""Columns of many levels get random intercepts, as good as a mixed model's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

from skde import DEChebyshevClassifier, DEChebyshevRegressor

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
    peers = (LogisticRegression(C=C, max_iter=500) for C in (0.3, 1, 3))
    fitted = (peer.fit(A[:N_TRAIN], y[:N_TRAIN]) for peer in peers)
    theirs = min(log_loss(y_test, each.predict_proba(A[N_TRAIN:])) for each in fitted)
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
