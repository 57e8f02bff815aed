"""Running skde, SciPy's DE and the cma package on one budget of evaluations."""

import warnings
from contextlib import suppress

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, differential_evolution

from skde.optimize import Box, minimize

#: skde's columns, as arguments of ``minimize``. ``tol=0`` turns its Newton polish off.
OURS = {
    "lshade + polish": {"optimizer": "lshade"},
    "lshade alone": {"optimizer": "lshade", "tol": 0},
    "de + polish": {"optimizer": "de"},
    "mde + polish": {"optimizer": "mde"},
    "pso + polish": {"optimizer": "pso"},
}
METHODS = (*OURS, "SciPy DE", "cma")
BUDGETS = (3_000, 20_000)


class BudgetSpent(Exception):
    """Ends a run, whatever its own way of counting."""


class Referee:
    """Counts points alike for every method, and keeps the best feasible value.

    A point costs one evaluation whether the objective, the constraints or both are
    computed there. A constrained point that is visited again is free.
    """

    def __init__(self, objective, constraints, budget):
        self._objective, self._constraints = objective, constraints
        self._seen = {}
        self.left = budget
        self.best = np.inf

    def _visit(self, x):
        if (key := x.tobytes()) in self._seen:
            return self._seen[key]
        if not self.left:
            raise BudgetSpent
        self.left -= 1
        value, excesses = self._objective(x), np.zeros(0)
        if self._constraints:
            with np.errstate(all="ignore"):
                excesses = np.array(self._constraints(x))
            self._seen[key] = value, excesses
        if (excesses <= 0).all():
            self.best = min(self.best, value)
        return value, excesses

    def objective(self, x):
        return self._visit(x)[0]

    def constraints(self, x):
        return self._visit(x)[1]


def best_value(method, objective, box, budget, seed, constraints=None):
    """Return the lowest value among the feasible points that a method visits."""
    referee = Referee(objective, constraints, budget)
    limits = NonlinearConstraint(referee.constraints, -np.inf, 0) if constraints else ()
    with suppress(BudgetSpent):
        if method == "cma":
            run_cma(referee, box, seed, is_constrained=bool(constraints))
        elif method == "SciPy DE":
            run_scipy(referee, box, seed, limits)
        else:
            minimize(
                referee.objective,
                box,
                max_evals=budget,
                constraints=limits,
                vectorized=False,
                random_state=seed,
                **OURS[method],
            )
    return referee.best


def run_scipy(referee, box, seed, limits):
    # Its default tol would end most runs early, at a precision of 1%.
    differential_evolution(
        referee.objective,
        Bounds(box.lower, box.upper),
        constraints=limits,
        integrality=box.integer,
        maxiter=referee.left // (10 * box.n_parameters),
        tol=0,
        polish=False,
        rng=seed,
    )


def run_cma(referee, box, seed, is_constrained):
    """Run CMA-ES in the unit cube, and restart it with twice the population."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    rng, n = np.random.default_rng(seed), box.n_parameters
    cube = Box(box.lower - 0.5 * box.integer, box.upper + 0.5 * box.integer)

    def in_cube(function):
        return lambda u: function(
            box.project(cube.lower + u * (cube.upper - cube.lower))
        )

    size = 4 + int(3 * np.log(n))
    while referee.left:
        fitness = in_cube(referee.objective)
        if is_constrained:
            fitness = cma.ConstrainedFitnessAL(
                fitness, in_cube(referee.constraints), logging=0, archives=()
            )
        options = {"bounds": [0, 1], "popsize": size, "verbose": -9}
        options["seed"] = int(rng.integers(1, 2**31))
        strategy = cma.CMAEvolutionStrategy(rng.uniform(0.1, 0.9, n), 0.2, options)
        with warnings.catch_warnings(action="ignore"):
            strategy.optimize(fitness, callback=getattr(fitness, "update", None))
        size *= 2
