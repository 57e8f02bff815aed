"""``minimize`` reads SciPy's arguments as ``differential_evolution`` does."""

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, differential_evolution

from skde.optimize import Box, Simplex, minimize

SQUARE = [(-5, 5)] * 2


def bowl(x, centre=0, height=0):
    return ((x - centre) ** 2).sum(axis=-1) + height


@pytest.mark.parametrize("constraints", [(), LinearConstraint([1, 1], ub=2)])
@pytest.mark.parametrize(
    "way", [{}, {"vectorized": False}, {"vectorized": False, "n_jobs": 2}]
)
def test_args(way, constraints):
    shared = {"args": ([1, 2], 3), "constraints": constraints, "x0": [0, 0]}
    with parallel_config("threading"):
        ours = minimize(bowl, SQUARE, **shared, **way, max_iter=60, rng=0)
    assert_allclose(ours.x, [0.5, 1.5] if constraints else [1, 2], atol=0.01)
    theirs = differential_evolution(bowl, SQUARE, **shared, polish=False)
    assert ours.fun == pytest.approx(theirs.fun, rel=0.1)


@pytest.mark.parametrize("optimizer", ["lshade", "de", "mde", "pso"])
@pytest.mark.parametrize("init", [None, np.full((200, 3), 1 / 3)])
@pytest.mark.parametrize(
    ("domain", "x0", "needle"),
    [
        ([(0, 1)] * 3, [0, 0.123, 1], [0, 0.123, 1]),
        (Box([0] * 3, 1, bounded=False), [7, -7, 0], [7, -7, 0]),
        (Box([1e-9] * 3, 1, log=True), [1e-9, 3e-5, 1], [1e-9, 3e-5, 1]),
        (Box([0] * 3, 999, integer=True), [2.7, 999.2, 0], [3, 999, 0]),
        (Simplex(3), [0.7, 0.2, 0.1], [0.7, 0.2, 0.1]),
    ],
)
def test_x0_is_scored_first_and_outlives_restarts(domain, x0, needle, init, optimizer):
    def haystack(x):
        return 1.0 - np.isclose(x, needle, rtol=1e-14, atol=0).all(axis=1)

    for budget in ({"max_evals": 1}, {"max_iter": 80}):
        result = minimize(
            haystack, domain, optimizer, x0=x0, init=init, **budget, rng=0
        )
        assert result.fun == 0
        assert_allclose(result.x, needle)


@pytest.mark.parametrize(
    ("domain", "settings", "message"),
    [
        (SQUARE, {"x0": [0, 5.001]}, r"x0 lies outside the domain in parameters \[1\]"),
        (Simplex(2), {"x0": [0.5, 0.6]}, "x0 lies outside"),
        (Box([1], 2, log=True, bounded=False), {"x0": [0]}, "x0 lies outside"),
        (SQUARE, {"x0": [[0, 0]]}, r"x0 must have shape \(2,\)"),
        (SQUARE, {"x0": [0, np.nan]}, "x0 contains NaN"),
        (SQUARE, {"args": 3}, "args must be a tuple"),
        (SQUARE, {"rng": 0, "random_state": 0}, "only one"),
    ],
)
def test_errors(domain, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(bowl, domain, **settings)


@pytest.mark.parametrize(
    "make", [int, np.random.default_rng, np.random.SeedSequence, np.random.PCG64]
)
def test_rng(make):
    expected = minimize(bowl, SQUARE, max_iter=3, random_state=7)
    assert_array_equal(minimize(bowl, SQUARE, max_iter=3, rng=make(7)).x, expected.x)


@pytest.mark.parametrize("last", [1, 7, 30])
def test_stop_iteration_returns_the_best_so_far(last):
    seen = []

    def stop(intermediate_result):
        seen.append(intermediate_result)
        if len(seen) == last:
            raise StopIteration

    result = minimize(bowl, SQUARE, callback=stop, rng=0)
    assert (result.nit, result.fun, result.success) == (last, seen[-1].fun, False)
    assert "callback" in result.message


def test_an_objectives_stop_iteration_is_its_own_error():
    with pytest.raises(StopIteration):
        minimize(lambda x: next(iter(())), SQUARE, callback=print)
