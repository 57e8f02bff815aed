"""``success`` means that the point is a minimum, and easy problems get it."""

import basins
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear, rosen
from support import simplex_least_squares

from skde.optimize import DE, MDE, Box, Optimizer, Simplex, minimize

OPTIMIZERS = ["lshade", "de", "mde", "pso"]
every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS)


def bowl(x):
    return ((x - [1, 2]) ** 2).sum(axis=1)


@pytest.mark.parametrize("family", basins.FAMILIES)
@pytest.mark.parametrize(
    "seed", [50, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (51, 52))]
)
def test_no_success_away_from_the_optimum(family, seed):
    for optimizer in OPTIMIZERS:
        found, claimed = basins.run(optimizer, family, seed)
        assert found or not claimed
        if optimizer == "lshade" and family is not basins.curved_valley:
            assert claimed


@every_optimizer
@pytest.mark.parametrize(
    "objective",
    [
        lambda x: (x**2).sum(axis=1),
        lambda x: x[:, 0] ** 2,
        lambda x: (x.sum(axis=1) - 1) ** 2,
        lambda x: abs(x - 0.3).sum(axis=1),
        lambda x: ((x - 0.3) ** 4).sum(axis=1),
        lambda x: (np.rint(x) ** 2).sum(axis=1),
        lambda x: rosen(x.T),
    ],
    ids=["zero", "unused", "line of optima", "kink", "quartic", "steps", "Rosenbrock"],
)
def test_easy_problems_succeed(optimizer, objective):
    result = minimize(objective, [(-5, 5)] * 2, optimizer, random_state=0)
    assert result.success
    assert result.fun < 1e-12


@every_optimizer
def test_population_leaves_a_bound(optimizer):
    for seed in range(5):
        # With tol=0 the population is on its own.
        result = minimize(
            bowl, Box([0, 0], 1e9), optimizer, max_iter=400, tol=0, random_state=seed
        )
        assert_allclose(result.x, [1, 2], atol=1e-3)


@every_optimizer
def test_optimum_on_a_bound_is_exact(optimizer, rng):
    for seed in range(3):
        A, y = rng.normal(size=(8, 4)), 2 * rng.normal(size=8)
        expected = lsq_linear(A, y, (0, 0.7), method="bvls")
        result = minimize(
            lambda x, A=A, y=y: ((x @ A.T - y) ** 2).sum(axis=1),
            [(0, 0.7)] * 4,
            optimizer,
            random_state=seed,
        )
        assert result.success
        assert_allclose(result.x, expected.x, atol=1e-6)
        assert_array_equal(np.isin(result.x, [0, 0.7]), expected.active_mask != 0)


@every_optimizer
def test_face_of_a_simplex(optimizer, rng):
    A, y = rng.normal(size=(12, 5)), rng.normal(size=12)
    result = minimize(
        lambda w: ((w @ A.T - y) ** 2).sum(axis=1),
        Simplex(5),
        optimizer,
        random_state=0,
    )
    assert result.success
    assert_allclose(result.x, simplex_least_squares(A, y), atol=1e-6)


@every_optimizer
def test_size_of_a_penalty_changes_nothing(optimizer):
    first, *others = (
        minimize(
            lambda x, penalty=penalty: np.where(x[:, 0] > 1.5, penalty, bowl(x)),
            [(0, 100)] * 2,
            optimizer,
            random_state=0,
        )
        for penalty in (1e6, 1e20, 1e300, np.nan)
    )
    assert first.success
    assert_allclose(first.x, [1, 2])
    assert {other.nit for other in others} == {first.nit}


def test_huge_first_scores():
    times = np.linspace(0, 50, 30)

    def error(p):
        fit = p[:, [0]] * np.exp(p[:, [1]] * times)
        return ((fit - 2 * np.exp(0.05 * times)) ** 2).sum(axis=1)

    for seed in range(10):
        result = minimize(error, [(0, 100), (0, 5)], random_state=seed)
        assert_allclose(result.x, [2, 0.05], rtol=1e-6)


def test_long_curved_valley():
    for seed in range(3):
        result = minimize(lambda x: rosen(x.T), [(-1e5, 1e5)] * 2, random_state=seed)
        assert_allclose(result.x, 1, atol=1e-5)


@every_optimizer
def test_plateau_is_no_success(optimizer):
    def hidden_well(x):
        distance = (x[:, 1] - 0.6180339) / 1e-9
        return (x[:, 0] - 0.5) ** 2 - np.exp(-(distance**2)) + (x[:, 1] > 0.9)

    result = minimize(hidden_well, [(0, 1)] * 2, optimizer, random_state=0)
    assert not result.success
    assert "plateau in parameters [1]" in result.message
    assert not minimize(lambda x: 0 * x[:, 0], [(0, 1)], optimizer, max_iter=50).success


def test_stalled_population_is_not_rescued_without_restart():
    class Huddle(Optimizer):
        def ask(self, search):
            return np.tile(search.best, (len(search.population), 1))

    result = minimize(bowl, [(-5, 5)] * 2, Huddle(), random_state=0)
    assert (result.success, "stalled" in result.message) == (False, True)
    assert result.fun > 1e-3
    for optimizer in (DE(restart=False), MDE(restart=False)):
        assert minimize(bowl, [(-5, 5)] * 2, optimizer, random_state=0).success


@every_optimizer
def test_bounds_of_very_different_generosity(optimizer):
    box = Box(0, [3, 1e7])
    result = minimize(bowl, box, optimizer, max_iter=300, tol=0, random_state=0)
    assert_allclose(result.x, [1, 2], atol=1e-6)
