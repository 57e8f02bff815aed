"""The Chebyshev regressor under other losses, and under monotonic constraints."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.datasets import make_friedman1
from sklearn.model_selection import cross_val_predict
from support import minimax_optimum, pinball_optimum

from skde import DEChebyshevRegressor
from skde.losses import Huber, Quantile, Trimmed

LINE = np.linspace(-1, 1, 400)


def curve_error(model, function):
    return np.sqrt(np.mean((model.predict(LINE[:, None]) - function(LINE)) ** 2))


def sine(x):
    return np.sin(3 * x)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "exact"}, {"polish": False}])
def test_linear_programmes(settings, rng):
    y = sine(LINE) + 0.1 * rng.standard_t(3, 400)
    A = chebvander(LINE, 5)
    for loss, best in [
        ("max_error", minimax_optimum(A, y, "free")),
        ("absolute_error", pinball_optimum(A, y, 1, 1, "free")),
        (Quantile(0.9), pinball_optimum(A, y, 0.9, 0.1, "free")),
    ]:
        model = DEChebyshevRegressor(5, alpha=0, loss=loss, random_state=0, **settings)
        if "polish" in settings:
            model.set_params(optimizer="lshade")
        assert model.fit(LINE[:, None], y).loss_ == pytest.approx(best, rel=1e-6)


def test_minimax_error_is_the_textbook_one():
    # The best quartic for x**5 is off by exactly 2**-4, at these six points.
    x = np.r_[LINE, np.cos(np.arange(6) * np.pi / 5)]
    model = DEChebyshevRegressor(4, alpha=0, loss="max_error").fit(x[:, None], x**5)
    assert model.loss_ == pytest.approx(2**-4, rel=1e-10)


@pytest.mark.parametrize("loss", ["absolute_error", "max_error", Huber(1, 0.1)])
def test_penalised_solvers_agree_with_a_long_search(loss, rng):
    y = sine(LINE) + 0.1 * rng.normal(size=400)
    model = DEChebyshevRegressor(4, alpha=1e-5, loss=loss, random_state=0)
    exact, searched = (
        model.set_params(optimizer=name, polish=False)
        .fit(LINE[:, None], y)
        .loss_curve_[-1]
        for name in ("exact", "lshade")
    )
    assert exact == pytest.approx(searched, rel=1e-8)
    assert exact > 1.001 * model.loss_


@pytest.mark.parametrize("n_features", [1, 6])
def test_quantile_coverage(n_features, rng):
    # The mean is flat in the first feature, which moves only the spread.
    X = rng.uniform(size=(22_000, n_features))
    y = np.sin(3 * X[:, 1:]).sum(axis=1) + (0.1 + X[:, 0] ** 2) * rng.normal(
        size=22_000
    )
    model = DEChebyshevRegressor(loss=Quantile(0.9)).fit(X[:2000], y[:2000])
    covered = y[2000:] <= model.predict(X[2000:])
    assert covered.mean() == pytest.approx(0.9, abs=0.02)
    assert covered[X[2000:, 0] > 0.7].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("settings", [{"degree": 7}, {"degree": 7, "alpha": 0}, {}])
@pytest.mark.slow
def test_trimmed_withstands_35_percent(settings):
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 300)
        y = sine(x) + 0.05 * rng.normal(size=300)
        y[:105] += rng.uniform(2, 4, 105)
        model = DEChebyshevRegressor(loss=Trimmed(0.45), random_state=seed, **settings)
        errors.append(curve_error(model.fit(x[:, None], y), sine))
    assert sorted(errors)[-2] < 0.05


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "trimmed"])
@pytest.mark.parametrize("size", [30, 1e9])
@pytest.mark.slow
def test_outliers_do_not_steer_the_choice(loss, size, rng):
    X, truth = make_friedman1(1600, 6, random_state=0)
    y = truth[:600] + 0.5 * rng.normal(size=600)
    y[:60] += size
    model = DEChebyshevRegressor(loss=loss, random_state=0).fit(X[:600], y)
    assert np.sqrt(np.mean((model.predict(X[600:]) - truth[600:]) ** 2)) < 0.65

    y = sine(LINE) + 0.05 * rng.normal(size=400)
    y[::10] += size
    assert curve_error(model.fit(LINE[:, None], y), sine) < 0.03


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "max_error"])
def test_noiseless_curves_stay_exact(loss):
    model = DEChebyshevRegressor(loss=loss, random_state=0)
    assert curve_error(model.fit(LINE[:, None], sine(LINE)), sine) < 1e-9


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "max_error"])
@pytest.mark.parametrize("function", [sine, np.exp, lambda x: x**3])
@pytest.mark.parametrize("n_rows", [37, 100, 250])
def test_rounding_does_not_set_the_penalty(loss, function, n_rows):
    x = np.linspace(-1, 1, n_rows)
    model = DEChebyshevRegressor(loss=loss, optimizer="exact")
    assert curve_error(model.fit(x[:, None], function(x)), function) < 1e-6


def test_mape_over_several_magnitudes(rng):
    y = np.exp(4 * LINE) * (1 + 0.05 * rng.normal(size=400))
    model = DEChebyshevRegressor(loss="mape").fit(LINE[:, None], y)
    assert np.abs(model.predict(LINE[:, None]) / np.exp(4 * LINE) - 1).mean() < 0.015


@pytest.mark.parametrize("n_features", [1, 4])
def test_loss_without_a_gradient(n_features, rng):
    def missed(y_true, y_pred):
        return np.mean(np.abs(y_true - y_pred) > 0.2)

    X = rng.uniform(-1, 1, (5500, n_features))
    y = sine(X).sum(axis=1) + rng.lognormal(-1, 1.2, 5500)
    searched, plain = (
        DEChebyshevRegressor(loss=loss, random_state=0).fit(X[:500], y[:500])
        for loss in (missed, "squared_error")
    )
    for rows in (slice(500), slice(500, None)):
        shares = [
            missed(y[rows], model.predict(X[rows])) for model in (searched, plain)
        ]
        assert shares[0] < shares[1] - 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "max_error"},
        {"degree": 6, "polish": False},
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_everywhere(settings, sign, rng):
    x = np.r_[rng.uniform(-1, -0.5, 60), rng.uniform(0.2, 1, 60)]
    y = sign * (np.sign(x) + 0.3 * np.sin(12 * x))
    model = DEChebyshevRegressor(monotonic_cst=[sign], random_state=0, **settings)
    model.fit(x[:, None], y)
    assert (
        sign * np.diff(model.predict(np.linspace(-2, 2, 200_001)[:, None]))
    ).min() > -1e-14
    assert model.score(x[:, None], y) > 0.9


def test_monotone_fit_is_the_constrained_optimum():
    A, y = chebvander(LINE, 5), sine(LINE)
    best = minimize(
        lambda w: np.mean((A @ w - y) ** 2),
        np.zeros(6),
        constraints={"type": "ineq", "fun": lambda w: 400 * np.diff(A @ w)},
        tol=1e-12,
    ).fun
    model = DEChebyshevRegressor(5, alpha=0, monotonic_cst=[1]).fit(LINE[:, None], y)
    assert model.loss_ == pytest.approx(best, rel=1e-2)
    assert_allclose(model.fit(LINE[:, None], LINE**3).predict([[0.5]]), 0.125)


def test_monotone_feature_in_a_table(rng):
    X = pd.DataFrame(rng.lognormal(size=(400, 3)), columns=list("abc"))
    y = np.log(X.a) * np.log(X.b) + np.log(X.b) * np.log(X.c) - np.log(X.a)
    model = DEChebyshevRegressor(monotonic_cst={"a": -1}).fit(X, y)
    interactions = model.term_degrees_[
        np.count_nonzero(model.term_degrees_, axis=1) > 1
    ]
    assert interactions.any(axis=0).tolist() == [False, True, True]
    sweep = pd.DataFrame({"a": np.linspace(-5, 50, 20_000), "b": 70.0, "c": 1.0})
    assert np.diff(model.predict(sweep)).max() < 1e-12


def test_monotone_polish_reaches_the_optimum(rng):
    X = rng.uniform(size=(300, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.05 * rng.normal(size=300)
    model = DEChebyshevRegressor(
        monotonic_cst=[1, 1], loss=Huber(1, 100), optimizer="exact"
    )
    # So wide a threshold makes it half the squared error.
    squared = DEChebyshevRegressor(monotonic_cst=[1, 1]).fit(X, y)
    assert 2 * model.fit(X, y).loss_ == pytest.approx(squared.loss_, rel=0.02)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", Quantile(0.9)])
def test_a_strong_effect_is_not_taken_for_outliers(loss, rng):
    X = np.column_stack([rng.uniform(-1, 1, (1000, 2)), rng.random((1000, 2)) < 0.2])
    truth = X[:, 0] + 10 * X[:, 2] * X[:, 3]
    model = DEChebyshevRegressor(loss=loss).fit(X, truth + 0.1 * rng.normal(size=1000))
    assert np.std(model.predict(X) - truth) < 0.05


@pytest.mark.parametrize("name", ["yacht", "auto_mpg"])
@pytest.mark.slow
def test_quantile_coverage_on_small_tables(load, name):
    X, y = load(name, 400)
    model = DEChebyshevRegressor(loss=Quantile(0.9), optimizer="exact")
    assert np.mean(y <= cross_val_predict(model, X, y, cv=3)) == pytest.approx(
        0.9, abs=0.03
    )


@pytest.mark.parametrize("shape", [(40, 100), (20, 10), (5, 3)])
def test_trimmed_on_few_rows(shape, rng):
    X = rng.normal(size=shape)
    y = X[:, 0] + 0.1 * rng.normal(size=len(X))
    assert (
        DEChebyshevRegressor(loss="trimmed", random_state=0).fit(X, y).loss_ < y.var()
    )
