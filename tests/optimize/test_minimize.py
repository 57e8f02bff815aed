import math
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, rosen
from support import simplex_least_squares

from skde.optimize import DE, LSHADE, MDE, PSO, Box, Simplex, minimize, minimize_loss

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
        ({"domain": [0, 1]}, "domain"),
        ({"domain": [(0, 1, 2)]}, "pair"),
        ({"domain": [(0, None)]}, "finite"),
        ({"domain": "box"}, "domain"),
        ({"max_evals": 0}, "max_evals"),
        ({"max_evals": 1e3}, "max_evals"),
        ({"n_jobs": 2}, "n_jobs needs vectorized=False"),
        ({"n_jobs": 0, "vectorized": False}, "n_jobs"),
        ({"vectorized": "no"}, "vectorized"),
        ({"objective": lambda x: x, "vectorized": False}, "one number"),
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


@every_optimizer
@pytest.mark.parametrize("domain", [BOX, Simplex(60)], ids=["box", "simplex"])
@pytest.mark.parametrize("max_evals", [1, 4, 29, 61, 500, 1234])
def test_max_evals_is_spent_and_never_exceeded(optimizer, domain, max_evals):
    seen = []

    def objective(x):
        seen.extend(bowl(x))
        return bowl(x)

    result = minimize(
        objective, domain, optimizer, max_evals=max_evals, tol=0, random_state=0
    )
    assert len(seen) == result.nfev == max_evals
    assert result.fun == min(seen)
    assert not result.success
    assert "max_evals" in result.message


def test_max_evals_can_end_the_local_check():
    line = Box([-5, -5], 5)
    full = minimize(bowl, line, "de", random_state=0).nfev
    for max_evals in range(full - 400, full, 23):
        result = minimize(bowl, line, "de", max_evals=max_evals, random_state=0)
        assert (result.nfev, result.success) == (max_evals, False)


def test_max_iter_limits_max_evals_only_if_given():
    budget = {"max_evals": 6000, "tol": 0, "random_state": 0}
    assert minimize(bowl, BOX, DE(4), **budget).nit == 1499
    assert minimize(bowl, BOX, DE(4), max_iter=7, **budget).nit == 7


def test_max_evals_sets_the_schedules():
    by_evals, by_generations = (
        minimize(bowl, BOX, MDE(), tol=0, random_state=0, **budget).history
        for budget in ({"max_evals": 40 * 51}, {"max_iter": 50})
    )
    assert_array_equal(by_evals, by_generations)

    sizes = []

    def objective(x):
        sizes.append(len(x))
        return bowl(x)

    minimize(objective, BOX, LSHADE(100), max_evals=8000, tol=0, random_state=0)
    spent = np.cumsum(sizes[:-1])
    assert_allclose(sizes[:-1], 100 - 96 * spent / 8000, atol=4)


@pytest.mark.parametrize(
    "domain", [[(-5, 5)] * 4, np.array([[-5, 5]] * 4), Bounds([-5] * 4, 5)]
)
def test_bounds_as_scipy_takes_them(domain):
    ours, scipys = (
        minimize(bowl, d, max_iter=9, random_state=0) for d in (BOX, domain)
    )
    assert_array_equal(ours.x, scipys.x)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_function_of_one_point(n_jobs):
    settings = {"max_iter": 8, "random_state": 0}
    expected = minimize(lambda x: np.array([*map(rosen, x)]), BOX, **settings)
    result = minimize(rosen, BOX, vectorized=False, n_jobs=n_jobs, **settings)
    assert_array_equal(result.history, expected.history)
    assert_array_equal(result.x, expected.x)


def test_n_jobs_uses_other_processes():
    result = minimize(
        lambda x: os.getpid(), BOX, max_iter=1, vectorized=False, n_jobs=2
    )
    assert result.fun != os.getpid()


@pytest.mark.parametrize(
    "function", [rosen, lambda x: x @ x, lambda x: math.sin(x[0]), np.linalg.norm]
)
@pytest.mark.parametrize("n_parameters", [3, 40])  # MDE has 40 individuals.
def test_one_point_function_is_recognised(function, n_parameters):
    with pytest.raises((ValueError, TypeError), match="vectorized=False"):
        minimize(function, [(0, 1)] * n_parameters, "mde")


@every_optimizer
def test_integer_and_log_parameters(optimizer):
    box = Box(
        [-3, 1e-9, 1, 0],
        [7.5, 1e3, 10**6, 1],
        integer=[True, False, True, False],
        log=[False, True, True, False],
    )
    seen = []

    def objective(x):
        seen.extend(x.copy())
        ratios = np.log(x[:, 1:3] / [2e-7, 37])
        return (x[:, 0] - 9) ** 2 + (ratios**2).sum(axis=1) + (x[:, 3] - 0.5) ** 2

    start = [2, 0.123, 1000, 0.5]
    result = minimize(
        objective,
        box,
        optimizer,
        init=start,
        callback=lambda best: seen.append(best.x),
        random_state=0,
    )
    assert result.success
    assert_allclose(result.x, [7, 2e-7, 37, 0.5], rtol=1e-6)
    seen = np.array(seen)
    assert_array_equal(seen[0], start)
    assert_array_equal(seen[:, [0, 2]] % 1, 0)
    assert ((seen >= box.lower) & (seen <= box.upper)).all()


def test_draws_are_even_over_integers_and_decades(rng):
    box = Box([-1, 1e-4], [2, 1], integer=[True, False], log=[False, True])
    whole, positive = box.sample(8000, rng).T
    for values in (whole, np.floor(np.log10(positive))):
        assert_allclose(np.unique(values, return_counts=True)[1], [2000] * 4, rtol=0.08)


def test_ends_of_a_log_parameter_are_exact():
    box = Box([1e-7, 3e-5], [0.3, 7e4], log=True)
    result = minimize(lambda x: np.log(x[:, 0] / x[:, 1]), box, random_state=0)
    assert_array_equal(result.x, [1e-7, 7e4])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"log": True}, "positive"),
        ({"integer": [True]}, "integer must be"),
        ({"integer": [0, 1]}, "integer must be"),
        ({"log": "yes"}, "log must be"),
        ({"integer": True}, "enclose an integer"),
    ],
)
def test_bad_box_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Box([0, 0.2], [1, 0.8], **settings)


def test_box_pickled_without_the_flags():
    box = Box([-5] * 4, 5)
    box.__dict__ = {
        k: vars(box)[k] for k in ("lower", "upper", "bounded", "n_parameters")
    }
    assert_allclose(minimize(bowl, box, random_state=0).x, 1)


@pytest.mark.parametrize("optimizer", ["mde", "de", "lshade"])
def test_the_population_does_the_searching(optimizer):
    """With tol=0 there is no local check, and a local method fails here anyway."""

    def bumpy(x):
        return (x**2 + 2 - 2 * np.cos(2 * np.pi * x)).sum(axis=1)

    for seed in range(5):
        result = minimize(
            bumpy, BOX, optimizer, max_evals=8000, tol=0, random_state=seed
        )
        assert result.fun < 1e-8


def test_loss_search_stops_relative_to_the_best():
    def run(floor):
        return minimize_loss(
            lambda x: bowl(x) + floor,
            Box([-5] * 4, 5, bounded=False),
            DE(),
            init=None,
            max_iter=500,
            tol=1e-6,
            callback=None,
            rng=np.random.default_rng(0),
        )

    high, low, perfect = run(100), run(1e-4), run(0)
    assert high.nit < low.nit < perfect.nit < 500
    assert high.fun <= 100 * (1 + 1e-6)
    assert low.fun <= 1e-4 * (1 + 1e-6)
    assert (low.success, low.improving) == (True, False)


def test_integers_in_a_wide_box():
    centre, box = np.array([1.25e8, 7, 20, 3]), Box([0] * 4, 1e9, integer=True)
    for seed in range(5):
        result = minimize(lambda x: bowl(x - centre + 1), box, random_state=seed)
        assert_array_equal(result.x, centre)
