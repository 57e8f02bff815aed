import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen
from support import simplex_least_squares

from skde.optimize import DE, LSHADE, MDE, PSO, Box, Simplex, minimize

BOX = Box([-5] * 4, [5] * 4)
every_optimizer = pytest.mark.parametrize("optimizer", ["mde", "de", "pso", "lshade"])


def bowl(x):
    return ((x - 1) ** 2).sum(axis=1)


@every_optimizer
def test_result(optimizer):
    sizes = []

    def objective(x):
        sizes.append(len(x))
        return bowl(x)

    result = minimize(objective, BOX, optimizer, random_state=0)
    assert result.success
    assert_allclose(result.x, 1, atol=1e-6)
    assert result.fun == bowl(result.x[None])[0] == result.history[-1]
    assert (np.diff(result.history) <= 0).all()
    assert len(result.history) == result.nit == len(sizes) - 1
    assert result.nfev == sum(sizes)


@every_optimizer
def test_bounds_hold_only_if_asked(optimizer):
    inside = minimize(bowl, Box([2, 2], 3), optimizer, random_state=0)
    assert_array_equal(inside.x, [2, 2])
    free = minimize(bowl, Box([2, 2], 3, bounded=False), optimizer, random_state=0)
    assert_allclose(free.x, 1, atol=1e-5)


@every_optimizer
def test_parameters_of_very_different_sizes(optimizer):
    units = np.array([1e-6, 1, 1e6])
    box = Box(-5 * units, 5 * units)
    result = minimize(lambda x: bowl(x / units), box, optimizer, random_state=0)
    assert_allclose(result.x, units, rtol=1e-4)


@every_optimizer
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_non_finite_scores_rank_last(optimizer, bad):
    def objective(x):
        return np.where(x[:, 0] < 0, bad, bowl(x))

    assert_allclose(minimize(objective, BOX, optimizer, random_state=0).x, 1, atol=1e-5)
    with pytest.raises(ValueError, match="not finite for any"):
        minimize(lambda x: np.full(len(x), bad), BOX, optimizer, max_iter=5)


@every_optimizer
def test_stopping_ignores_units_and_offset(optimizer):
    runs = [
        minimize(
            lambda x, a=a, b=b: a * bowl(x) + b,
            BOX,
            optimizer,
            tol=1e-6,
            random_state=0,
        )
        for a, b in [(1, 0), (2.0**-40, 0), (2.0**40, 0), (1, 100)]
    ]
    assert runs[0].nit == runs[1].nit == runs[2].nit
    assert runs[3].nit == pytest.approx(runs[0].nit, rel=0.2)


@every_optimizer
def test_zero_tol_spends_the_budget(optimizer):
    result = minimize(lambda x: 0 * bowl(x), BOX, optimizer, max_iter=70, tol=0)
    assert (result.nit, result.success, result.improving) == (70, False, False)


@every_optimizer
def test_seed_decides_the_run(optimizer):
    first, again, other = (
        minimize(bowl, BOX, optimizer, max_iter=20, random_state=seed).history
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_init_and_callback():
    seen = []

    def callback(best):
        seen.append(best.nit)
        return best.nit == 3

    result = minimize(bowl, BOX, init=[1, 1, 1, 1], callback=callback)
    assert (seen, result.nit, result.fun) == ([1, 2, 3], 3, 0)
    assert "callback" in result.message


def test_restart_cures_the_published_stall():
    box = Box([-1] * 50, 1, bounded=False)
    published, default = (
        minimize(bowl, box, optimizer, max_iter=1500, random_state=0).fun
        for optimizer in (MDE.published(), MDE())
    )
    assert default < 1e-8 < 1e-2 < published


def test_lshade_follows_a_curved_valley():
    result = minimize(lambda x: rosen(x.T), Box([-5] * 10, 5), "lshade", random_state=0)
    assert_allclose(result.x, 1, atol=1e-4)


def test_simplex_projection_is_the_nearest_point(rng):
    points = 2 * rng.normal(size=(30, 6))
    nearest = [simplex_least_squares(np.eye(6), point) for point in points]
    assert_allclose(Simplex(6).project(points), nearest, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"optimizer": "cma"}, "optimizer"),
        ({"optimizer": DE(3)}, "population_size"),
        ({"optimizer": DE(mutation=0)}, "mutation"),
        ({"optimizer": DE(crossover_rate=np.nan)}, "crossover_rate"),
        ({"optimizer": DE(strategy="best2")}, "strategy"),
        ({"optimizer": MDE(beta=-1)}, "beta"),
        ({"optimizer": MDE(selection="all")}, "selection"),
        ({"optimizer": MDE(restart="yes")}, "restart"),
        ({"optimizer": PSO(inertia=2)}, "inertia"),
        ({"optimizer": LSHADE(memory_size=0)}, "memory_size"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"init": [[1, 2]]}, "init"),
        ({"init": [[np.nan] * 4]}, "init"),
        ({"random_state": "a"}, "random_state"),
        ({"domain": [(0, 1)]}, "domain"),
        ({"objective": lambda x: x.sum()}, "one score per row"),
        ({"objective": lambda x: x.sort()}, "read-only"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        minimize(**{"objective": bowl, "domain": BOX} | arguments)


@pytest.mark.parametrize(
    "ends", [([1], [0]), ([0, 0], [1, 1, 1]), ([0], [np.inf]), ([], []), ([[0]], [[1]])]
)
def test_bad_boxes(ends):
    with pytest.raises(ValueError, match="lower"):
        Box(*ends)


@every_optimizer
def test_search_goes_on_when_no_first_score_is_finite(optimizer):
    def objective(x):
        return np.where(x[:, 0] > 0.995, bowl(x), np.nan)

    for seed in range(5):
        assert (
            minimize(objective, Box([0, 0], 1), optimizer, random_state=seed).fun < 1e-6
        )
