"""One feature: the network paper, certified values and smoothing."""

import json

import numpy as np
import public_tables
import pytest
from numpy.polynomial import Polynomial
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.testing import assert_allclose
from support import fits_noise

from skde import DEChebyshevRegressor

GRID = np.linspace(-1, 1, 21)[:, None]


def runge(x):
    return 1 / (1 + 25 * x**2)


def damped_sine(x):
    return np.exp(-x) * np.sin(2 * np.pi * x)


@pytest.mark.parametrize("function", [np.sin, np.cos])
def test_worst_of_50_seeds_beats_the_paper(function):
    # The history never rises, so this bound holds at the paper's later stops too.
    y = function(GRID[:, 0])
    model = DEChebyshevRegressor(9, alpha=0, polish=False, max_iter=200)
    for seed in range(50):
        model.set_params(random_state=seed).fit(GRID, y)
        assert np.sum((model.predict(GRID) - y) ** 2) < 1e-12
        assert model.loss_curve_[0] > 1e-4


def test_exponential_beats_the_paper():
    probes = np.array([0.9, 0.8, 0.3, -0.7])
    for seed in range(50):
        model = DEChebyshevRegressor(7, alpha=0, polish=False, random_state=seed)
        model.fit(GRID, np.exp(GRID))
        assert_allclose(model.predict(probes[:, None]), np.exp(probes), 0, 5e-7)


@pytest.mark.parametrize("n_weights", [10, 50, 200])
@pytest.mark.slow
def test_search_alone_reaches_least_squares(n_weights, rng):
    x = chebpts1(500)
    y = np.abs(x) + np.sin(20 * x) + 0.1 * rng.normal(size=500)
    best = np.linalg.lstsq(chebvander(x, n_weights - 1), y)[1][0] / 500
    for seed in range(20):
        model = DEChebyshevRegressor(
            n_weights - 1, alpha=0, polish=False, random_state=seed
        )
        assert model.fit(x[:, None], y).loss_ == pytest.approx(best, abs=1e-6 * y.var())


@pytest.mark.parametrize(("function", "limit"), [(damped_sine, 1e-10), (runge, 1e-6)])
@pytest.mark.parametrize("seed", [None, *range(8)])
def test_noiseless_curves(function, limit, seed):
    x = np.linspace(-1, 1, 200)
    if seed is not None:
        x = np.random.default_rng(seed).uniform(-1, 1, 200)
    model = DEChebyshevRegressor(random_state=0).fit(x[:, None], function(x))
    between = np.linspace(x.min(), x.max(), 5000)
    assert np.abs(model.predict(between[:, None]) - function(between)).max() < limit


@pytest.mark.parametrize("function", [damped_sine, runge])
def test_noisy_curves_are_smoothed(function, rng):
    x = rng.uniform(-1, 1, 200)
    model = DEChebyshevRegressor().fit(
        x[:, None], function(x) + 0.1 * rng.normal(size=200)
    )
    between = np.linspace(x.min(), x.max(), 5000)
    assert np.std(model.predict(between[:, None]) - function(between)) < 0.045


def test_far_from_the_origin():
    u = np.linspace(-1, 1, 200)[:, None]
    model = DEChebyshevRegressor(20, alpha=0).fit(5000 + 1000 * u, np.sin(3 * u))
    assert_allclose(model.predict(5000 + 1000 * u), np.sin(3 * u[:, 0]), 0, 1e-13)


@pytest.mark.parametrize(
    "name",
    # The last of Wampler's sets is nearly all noise.
    [
        "filip",
        "pontius",
        *(f"wampler{i}" for i in "1234"),
        pytest.param("wampler5", marks=fits_noise),
    ],
)
@pytest.mark.parametrize("optimizer", ["mde", "exact"])
def test_nist(load, name, optimizer):
    X, y = load(f"nist/{name}")
    certified = json.loads(public_tables.path("nist/certified").read_text())[name]
    model = DEChebyshevRegressor(certified["degree"], alpha=0, optimizer=optimizer)
    residuals = model.fit(X, y).predict(X) - y
    assert residuals @ residuals == pytest.approx(
        certified["residual_sum_of_squares"], rel=1e-11, abs=1e-29 * (1.0 * y @ y)
    )
    powers = model.to_polynomial().convert(kind=Polynomial)
    assert_allclose(powers.coef, certified["coefficients"], rtol=1e-7)


def test_to_polynomial_and_fixed_domain():
    x = np.linspace(2, 5, 30)
    model = DEChebyshevRegressor(domain=(0, 10)).fit(x[:, None], x**3 - x)
    series = model.to_polynomial()
    assert (series.degree(), series.domain.tolist()) == (3, [0, 10])
    assert_allclose([series(9), model.predict([[9]])[0]], 720)
    with pytest.raises(ValueError, match="one feature"):
        model.fit(np.column_stack([x, x]), x).to_polynomial()


@pytest.mark.parametrize("decades", [2, 4, 6])
def test_a_warped_curve_becomes_a_series_in_x(decades):
    x, between = np.logspace(0, decades, 40), np.logspace(0, decades, 333)
    model = DEChebyshevRegressor().fit(x[:, None], np.log(x))
    assert model.scaling_ == "smooth"
    assert_allclose(model.to_polynomial()(between), np.log(between), atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_no_penalty_does_not_mean_interpolation(seed):
    x, noise = GRID[:, 0], np.random.default_rng(seed).normal(0, 0.1, 21)
    assert DEChebyshevRegressor(alpha=0).fit(GRID, x**2 + noise).degree_ < 8


@fits_noise
def test_a_line_is_not_penalised():
    x, y = np.array([0, 0.1, 0.3, 0.7, 0.9]), [0, 10, 150, 500, 4500]
    for alpha in ("auto", 100):
        line = DEChebyshevRegressor(1, alpha=alpha).fit(x[:, None], y).to_polynomial()
        assert line.deriv()(0) == pytest.approx(np.polyfit(x, y, 1)[0])


@fits_noise
def test_penalty_formula(rng):
    x, y, k = GRID[:, 0], rng.normal(size=21), np.arange(6.0)
    A = chebvander(x, 5)
    expected = np.linalg.solve(
        A.T @ A / 21 + 1e-4 * np.diag(k**8 * (k > 1)), A.T @ y / 21
    )
    model = DEChebyshevRegressor(5, alpha=1e-4).fit(GRID, y)
    assert_allclose(model.to_polynomial().coef, expected)
    objective = model.loss_ + model.alpha_ * model.penalty_ @ model.coef_**2
    assert model.loss_curve_[-1] == pytest.approx(objective)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("linear", [-4, 28]), ("constant", [0, 16]), ("continue", [4, 36])],
)
def test_extrapolation(mode, expected):
    x = np.linspace(0, 4, 30)[:, None]
    model = DEChebyshevRegressor(extrapolation=mode).fit(x, x**2)
    assert_allclose(model.predict([[-2], [6]]), expected, atol=1e-9)


def test_extrapolation_errors():
    model = DEChebyshevRegressor(9, extrapolation="error").fit(GRID, np.sin(GRID))
    with pytest.raises(ValueError, match=r"Feature 0 .* 1\.5, outside"):
        model.predict([[0], [1.5]])
    with pytest.raises(ValueError, match="overflows"):
        model.set_params(extrapolation="continue").predict([[1e100]])


@pytest.mark.parametrize(
    "design",
    [
        lambda rng: np.repeat([0, 1, 2, 5, 10, 20, 50, 100.0], 5),
        lambda rng: rng.lognormal(0, 1.3, 200),
        lambda rng: np.r_[rng.uniform(0, 2, 200), 10],
    ],
    ids=["replicated levels", "long tail", "lone far row"],
)
def test_no_swing_in_gaps(design):
    for seed in (0, 1, 2, 41, 53):
        rng = np.random.default_rng(seed)
        x = design(rng)
        y = np.log1p(x) + 0.05 * rng.normal(size=len(x))
        model = DEChebyshevRegressor(random_state=0).fit(x[:, None], y)
        between = np.linspace(x.min(), x.max(), 500)
        assert_allclose(
            model.predict(between[:, None]), np.log1p(between), atol=np.ptp(y) / 2
        )
        assert model.loss_ < 0.004


def test_no_blow_up_in_a_domain_wider_than_the_data(rng):
    x = rng.uniform(0, 1, (200, 1))
    y = np.sin(6 * x[:, 0]) + 0.02 * rng.normal(size=200)
    model = DEChebyshevRegressor(domain=(0, 2)).fit(x, y)
    assert np.abs(model.predict(2 * x)).max() < 8
