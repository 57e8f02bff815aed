import numpy as np
import pytest
from engineering_designs import DESIGNS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog
from scipy.sparse import csr_array

from skde.optimize import Box, Simplex, minimize

every_optimizer = pytest.mark.parametrize("optimizer", ["lshade", "de", "mde", "pso"])
SQUARE = [(-5, 5)] * 2


def bowl(x):
    return (x**2).sum(axis=1)


@pytest.mark.parametrize("seed", range(4))
def test_linear_programme(seed):
    rng = np.random.default_rng(seed)
    A, b, costs = rng.normal(size=(5, 3)), rng.uniform(1, 2, 5), rng.normal(size=3)
    result = minimize(
        lambda x: x @ costs,
        [(-4, 4)] * 3,
        constraints=LinearConstraint(csr_array(A), ub=b),
        random_state=seed,
    )
    assert (result.success, result.constr_violation) == (True, 0)
    assert_allclose(result.x, linprog(costs, A, b, bounds=(-4, 4)).x, atol=1e-7)


@every_optimizer
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_feasible_beats_infeasible_in_any_units(optimizer, unit):
    seen = []

    def objective(x):
        seen.extend(x.copy())
        return unit * bowl(x)

    result = minimize(
        objective, SQUARE, optimizer, constraints=Bounds([1, -9], 9), random_state=0
    )
    assert result.success
    assert_allclose(result.x, [1, 0], atol=1e-5)
    assert result.fun == result.history[-1] == pytest.approx(unit, rel=1e-9, abs=0)
    assert len(seen) == result.nfev
    assert np.min(seen, axis=0)[0] >= 1


@every_optimizer
def test_equalities(optimizer):
    # The lowest point of the circle where a plane cuts the unit sphere.
    constraints = [
        LinearConstraint([1, 1, 1], 0, 0),
        NonlinearConstraint(lambda x: x @ x, 1, 1),
    ]
    result = minimize(
        lambda x: x[:, 2],
        [(-2, 2)] * 3,
        optimizer,
        constraints=constraints,
        random_state=0,
    )
    assert result.success
    assert result.constr_violation < 1e-9
    assert_allclose(result.x, np.array([1, 1, -2]) / 6**0.5, atol=1e-5)


def test_equality_on_a_simplex_and_on_logarithms():
    mean = LinearConstraint([1, 2, 3], 2.5, 2.5)
    result = minimize(bowl, Simplex(3), constraints=mean, random_state=0)
    assert_allclose(result.x, np.array([1, 4, 7]) / 12, atol=1e-6)
    product = NonlinearConstraint(np.prod, 4, 4)
    box = Box([1e-6] * 2, 1e6, log=True)
    result = minimize(bowl, box, constraints=product, random_state=0)
    assert_allclose(result.x, 2, rtol=1e-5)


@every_optimizer
def test_no_success_without_a_feasible_point(optimizer):
    beyond = LinearConstraint([1, 1], lb=13)
    result = minimize(bowl, SQUARE, optimizer, constraints=beyond, random_state=0)
    assert (result.success, result.fun, result.nfev) == (False, np.inf, 0)
    assert result.constr_violation == result.maxcv == pytest.approx(3)
    assert "violates a constraint by 3" in result.message


def test_undefined_constraint_is_violated():
    limit = NonlinearConstraint(lambda x: np.nan if x[0] < 2 else x[1], 1, np.inf)
    result = minimize(bowl, SQUARE, constraints=limit, random_state=0)
    assert_allclose(result.x, [2, 1], atol=1e-6)


def test_constraints_take_one_point_either_way():
    settings = {
        "constraints": NonlinearConstraint(lambda x: [x[0] * x[1], x[0]], 1, np.inf),
        "max_evals": 500,
        "random_state": 0,
    }
    single = minimize(lambda x: (x**2).sum(), SQUARE, vectorized=False, **settings)
    assert_array_equal(single.history, minimize(bowl, SQUARE, **settings).history)


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        ({"type": "ineq", "fun": sum}, "NonlinearConstraint"),
        ([sum], "NonlinearConstraint"),
        (LinearConstraint([1, 1, 1], 0, 1), "3 columns"),
        (NonlinearConstraint(sum, [0, 0], 1), "lb and ub"),
        (Bounds([0, 0, 0], 1), "lb and ub"),
        (NonlinearConstraint(sum, 1, 0), "never be met"),
    ],
)
def test_bad_constraints(constraints, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        minimize(bowl, SQUARE, constraints=constraints)


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_published_designs(name):
    cost, limits, box, optimum = DESIGNS[name]
    constraints = NonlinearConstraint(limits, -np.inf, 0)
    with np.errstate(all="ignore"):
        results = [
            minimize(
                cost,
                box,
                constraints=constraints,
                vectorized=False,
                max_evals=20_000,
                random_state=seed,
            )
            for seed in range(50, 53)
        ]
    assert all(max(limits(result.x)) <= 0 for result in results)
    assert np.median([result.fun for result in results]) == pytest.approx(optimum, 1e-7)
