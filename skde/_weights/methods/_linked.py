"""Free weights under a link: a family's own loss, and any other."""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats
from skde._weights._descent import Descent, descend
from skde._weights._families import GAUSSIAN, Family
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._spaces import Space, local_space
from skde._weights.methods._base import MAX_WEIGHTS, ExactMethod, Method, Objective
from skde._weights.methods._black_box import BlackBox
from skde.optimize import MDE, Optimizer

_MAX_STEPS = 100
_ROUNDING = 1e-15
_BUDGET_BEFORE_POLISH = 300
#: Finite differences cost two calls of the loss for each weight.
_MAX_POLISHED = 600


def _descent(family: Family, problem: Problem, w: Floats | None) -> Descent:
    y, weights = family.targets(problem.y), problem.sample_weight
    local = descend(family, problem.columns(), y, weights, w)
    width = local.w.shape[1]
    local.penalise(
        np.zeros(width) if problem.penalty is None else problem.penalty[:width]
    )
    return local


def _space_around(local: Descent, problem: Problem) -> Space:
    """Return whitened axes whose first draws cost about a tenth of the objective."""
    space, sphere = local_space(local)
    scale = np.sqrt(local.value / (3 * problem.n_weights * sphere.stretch))

    def decode(points: Floats) -> Floats:
        return problem.constraint.repair(space.decode(scale * points))

    return replace(space, decode=decode)


@dataclass(frozen=True)
class Linked(ExactMethod):
    """A family's loss, which Newton's method solves."""

    family: Family = GAUSSIAN
    is_least_squares = True

    def max_weights(self, n_rows: int) -> int:
        return MAX_WEIGHTS

    def prepare(self, problem: Problem) -> Problem:
        problem = replace(problem, link=self.family.link)
        is_small = len(problem.y) * problem.design(slice(1)).size < VALUES_AT_ONCE
        return problem.stored() if is_small else problem

    def values(self, problem: Problem, candidates: Floats) -> Floats:
        y, totals = self.family.targets(problem.y), np.zeros(len(candidates))
        for rows, block in problem.columns():
            sums = candidates.reshape(-1, len(block)) @ block
            with np.errstate(over="ignore", invalid="ignore"):
                totals += [
                    problem.sample_weight[rows] @ self.family.losses(y[rows], own)
                    for own in np.split(sums, len(candidates))
                ]
        return np.nan_to_num(totals, nan=np.inf) + problem.penalties(candidates)

    def local_models(self, problem: Problem) -> Descent | None:
        if not problem.is_free:
            return None
        return _descent(self.family, problem, None)

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        return _space_around(_descent(self.family, problem, None), problem)

    def sample_sizes(self, problem: Problem) -> list[int]:
        return []

    def objective(self, problem: Problem, space: Space) -> Objective:
        """Search under a constraint, on as many rows as a generation can afford."""
        size = max(VALUES_AT_ONCE // problem.n_weights, 10 * problem.n_weights)
        return super().objective(problem.sample(size).stored(), space)

    def optimizer(self, problem: Problem) -> Optimizer:
        if not problem.is_free:
            return super().optimizer(problem)
        return MDE(30, crossover_rate=1, restart=False)

    def budget(self, problem: Problem, polish: bool) -> int:
        if problem.is_free and polish:
            return _BUDGET_BEFORE_POLISH
        return super().budget(problem, polish)

    def solve(self, problem: Problem) -> Floats:
        start = problem.start
        if start is not None:
            start = problem.constraint.repair(start[None])[0]
        local = _descent(self.family, problem, start)
        for _ in range(_MAX_STEPS):
            if problem.is_free:
                step = local.newton_step()
            else:
                factor = np.linalg.inv(local.roots[0])
                target = factor @ local.w[0] + local.gradient()[0] @ local.roots[0]
                step = problem.constraint.least_squares(factor, target) - local.w
            gain = local.advance(step)
            if gain <= _ROUNDING * local.value:
                break
            if gain > 1e-3 * local.value or not problem.is_free:
                local.renew()
                local.penalise(local.penalties)
        return local.w.ravel()


@dataclass(frozen=True)
class LinkedBlackBox(BlackBox):
    """Any other loss. The search looks around a family's fit, along its axes."""

    family: Family = GAUSSIAN
    #: How much of this loss is worth one of the family's.
    exchange_rate: float = 1.0

    def prepare(self, problem: Problem) -> Problem:
        return replace(super().prepare(problem), link=self.family.link)

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        assert problem.start is not None
        start = problem.constraint.repair(problem.start[None])[0]
        guide = _descent(self.family, problem, start)
        guide.penalise(guide.penalties / self.exchange_rate)
        return _space_around(guide, problem)

    def sample_sizes(self, problem: Problem) -> list[int]:
        return []

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        if problem.n_weights > _MAX_POLISHED:
            return space.decode(point[None])[0]
        return super().polish(problem, space, point)


def under_link(
    method: Method, family: Family, exchange_rate: float | None = None
) -> Method:
    """Return how to fit free weights under a family's link.

    Without an exchange rate, the method's loss is taken to be the family's own.
    """
    if family.is_quadratic:
        return method
    shared = method.loss, method.level, method.is_additive, method.given, method.convert
    if exchange_rate is None:
        return Linked(*shared, family)
    return LinkedBlackBox(*shared, family, exchange_rate)
