"""Each claim about the search holds, and fails if the search stands still."""

import runpy

import matplotlib.pyplot as plt
import numpy as np
import public_tables
import pytest
from numpy.polynomial.chebyshev import chebvander
from scipy.optimize import minimize
from sklearn.datasets import make_friedman1
from support import (
    ROOT,
    fits_noise,
    minimax_optimum,
    pinball_optimum,
    predictions,
    probabilities,
)

from skde import DEBlendClassifier, DEBlendRegressor, DEChebyshevRegressor
from skde.losses import Quantile, get_loss
from skde.optimize import DE, LSHADE, MDE, PSO

NEAR = 1e-3
SOLVED = ["squared_error", "absolute_error", Quantile(0.9), "huber", "max_error"]


@pytest.fixture
def check(monkeypatch):
    """Assert that a measure is low by default, and high with no optimiser moving."""

    def check(measure, limit=NEAR, seeds=range(2)):
        assert max(map(measure, seeds)) < limit
        for optimizer in (DE, LSHADE, MDE, PSO):
            monkeypatch.setattr(optimizer, "ask", lambda _, s: s.population.copy())
        assert any(measure(seed) > 2 * limit for seed in seeds)

    return check


def excess(model, X, y, seed):
    """Return how far above the polished objective the search ended, as a share."""
    objective = model.set_params(random_state=seed).fit(X, y).loss_
    if hasattr(model, "penalty_"):
        objective += model.alpha_ * model.penalty_ @ model.coef_**2
    return abs(model.loss_curve_[-1] / objective - 1)


def curve(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n_rows, 1))
    return x, 3 + np.sin(3 * x[:, 0]) + 0.1 * rng.standard_t(3, n_rows)


@pytest.mark.parametrize("noise", [1, 1e-4])
@pytest.mark.parametrize("optimizer", ["auto", "mde", "de"])
@pytest.mark.slow
def test_tables_under_squared_error(check, optimizer, noise):
    def measure(seed):
        model = DEChebyshevRegressor(optimizer=optimizer)
        gap = excess(
            model, *make_friedman1(400, 6, noise=noise, random_state=seed), seed
        )
        assert len(model.coef_) > 50
        return gap

    check(measure)


@pytest.mark.slow
def test_real_tables(check, load):
    def measure(index):
        X, y = load(public_tables.REGRESSION[index], 1000)
        return excess(DEChebyshevRegressor(), X, y, index)

    check(measure, seeds=range(len(public_tables.REGRESSION)))


@pytest.mark.slow
@pytest.mark.parametrize("n_weights", [10, 22, 500])
def test_search_ends_at_least_squares(check, n_weights):
    def measure(seed):
        x = np.cos(np.linspace(0, np.pi, 1000))
        y = 1e3 * x + np.abs(x) + np.random.default_rng(seed).normal(0, 0.1, 1000)
        best = np.linalg.lstsq(chebvander(x, n_weights - 1), y)[1][0] / 1000
        model = DEChebyshevRegressor(n_weights - 1, alpha=0, random_state=seed)
        return abs(model.fit(x[:, None], y).loss_curve_[-1] / best - 1)

    check(measure)


@pytest.mark.slow
@fits_noise
def test_generations_do_not_grow_with_the_weights(rng):
    x, y = np.cos(np.linspace(0, np.pi, 1500))[:, None], rng.normal(size=1500)
    few, many = (
        DEChebyshevRegressor(degree, alpha=0, random_state=0).fit(x, y).n_iter_
        for degree in (30, 1000)
    )
    assert many <= few + 10 < 50


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["absolute_error", Quantile(0.9), "max_error"])
def test_search_ends_at_the_linear_programmes_optimum(check, loss):
    def measure(seed):
        x, y = curve(seed)
        A = chebvander(2 * (x[:, 0] - x.min()) / np.ptp(x) - 1, 19)
        if loss == "max_error":
            best = minimax_optimum(A, y, "free")
        else:
            slopes = (1, 1) if loss == "absolute_error" else (0.9, 0.1)
            best = pinball_optimum(A, y, *slopes, "free")
        model = DEChebyshevRegressor(19, alpha=0, loss=loss, random_state=seed)
        return abs(model.fit(x, y).loss_curve_[-1] / best - 1)

    check(measure)


@pytest.mark.parametrize("loss", [*SOLVED, "mape"])
@pytest.mark.slow
def test_monotone_curves(check, loss):
    model = DEChebyshevRegressor(11, loss=loss, monotonic_cst=[1])
    check(lambda seed: excess(model, *curve(seed), seed))


@pytest.mark.parametrize("constraint", ["convex", "nonnegative", "free"])
@pytest.mark.parametrize("loss", [*SOLVED, "mape", "poisson"])
@pytest.mark.slow
def test_blends_of_twenty(check, loss, constraint):
    def measure(seed):
        P, y = predictions(200, 20, seed)
        # Errors of uneven size keep least squares, a start, from being the answer.
        if constraint != "convex":
            y += np.random.default_rng(seed).exponential(np.exp((P[:, 0] - 20) / 2))
        return excess(DEBlendRegressor(loss, constraint=constraint), P, y, seed)

    check(measure)


@pytest.mark.parametrize("loss", ["max_error", Quantile(0.95), "poisson"])
def test_members_that_are_all_but_twins(check, loss):
    def measure(seed):
        P, y = predictions(300, 5, seed)
        P = np.column_stack([P, P[:, 1] * (1 + 1e-9)])
        y = y + np.random.default_rng(seed).exponential(np.exp((P[:, 0] - 20) / 2))
        return excess(DEBlendRegressor(loss, constraint="nonnegative"), P, y, seed)

    check(measure, seeds=range(4))


@pytest.mark.parametrize("loss", ["log_loss", "brier"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_blends_of_probabilities(check, loss, n_classes):
    def measure(seed):
        P, y = probabilities(n_classes, 200, 20, seed)
        return excess(DEBlendClassifier(loss, calibrate=False), P, y, seed)

    check(measure)


@pytest.mark.parametrize("loss", [*SOLVED, "trimmed", "poisson"])
@pytest.mark.slow
def test_many_rows(check, loss):
    def measure(seed):
        return excess(DEBlendRegressor(loss), *predictions(12_000, 12, seed), seed)

    check(measure, seeds=[0])


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "max_error"])
@pytest.mark.slow
def test_a_weight_that_few_of_many_rows_decide(loss, rng):
    X = rng.lognormal(size=(30_000, 5))
    X[:, 0] = np.arange(30_000) < 10
    y = X.sum(axis=1) + 50 * X[:, 0] + rng.standard_t(3, 30_000)
    assert excess(DEChebyshevRegressor(1, alpha=0, loss=loss), X, y, 0) < NEAR


def test_max_iter_covers_all_the_samples():
    P, y = predictions(12_000, 5)
    blend = DEBlendRegressor("absolute_error", max_iter=45, random_state=0).fit(P, y)
    assert blend.n_iter_ == len(blend.loss_curve_) == 45
    assert (np.diff(blend.loss_curve_) <= 0).all()
    assert blend.loss_curve_[-1] >= blend.loss_


def test_a_loss_that_is_only_a_function(check):
    def expectile(y_true, y_pred):
        errors = y_true - y_pred
        return np.mean(np.where(errors > 0, 9, 1) * errors**2)

    def measure(seed):
        x, y = curve(seed, 100)
        A = chebvander(2 * (x[:, 0] - x.min()) / np.ptp(x) - 1, 9)
        best = minimize(lambda w: expectile(y, A @ w), np.zeros(10)).fun
        model = DEChebyshevRegressor(9, alpha=0, loss=expectile, random_state=seed)
        return abs(model.fit(x, y).loss_curve_[-1] / best - 1)

    check(measure)


@pytest.mark.parametrize("loss", ["roc_auc", "average_precision"])
@pytest.mark.slow
def test_rank_metrics_match_20000_random_mixes_on_average(check, loss):
    mixes = np.random.default_rng(0).dirichlet(np.ones(4), 20_000)

    def shortfall(seed):
        P, y = probabilities(2, 200, 4, seed)
        blend = DEBlendClassifier(loss, shrinkage=0, random_state=seed).fit(P, y)
        scores = get_loss(loss).evaluate(y, mixes @ P.T, np.full(200, 1 / 200))
        return blend.loss_ - scores.min()

    check(lambda _: np.mean([shortfall(seed) for seed in range(5)]), 5e-4, seeds=[0])


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_readmes_example():
    plt.switch_backend("agg")
    script = ROOT / "examples" / "gallery" / "plot_4_business_loss.py"
    names = runpy.run_path(script)
    plt.close("all")
    demand, temperature = (names[n][names["fresh"]] for n in ("demand", "temperature"))
    plain, still, searched = (
        names["daily_cost"](demand, model.predict(temperature))
        for model in names["models"].values()
    )
    assert searched < 0.7 * still < 0.7 * plain


def test_settings_of_auto_are_those_of_the_usual_optimiser():
    assert DEChebyshevRegressor().set_params(optimizer__beta=0.5).optimizer.beta == 0.5
    assert DEBlendRegressor().set_params(optimizer__mutation=1).optimizer.mutation == 1
