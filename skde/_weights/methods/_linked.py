"""Free weights under a link: a family's own loss, and any other."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skde._utils import Floats
from skde._weights._design import KEPT_VALUES
from skde._weights._families import GAUSSIAN, Family
from skde._weights._glm import PenalizedGLM
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._spaces import Space, local_space
from skde._weights.methods._base import ExactMethod, Method, Objective, SearchPlan
from skde._weights.methods._black_box import BlackBox
from skde.optimize import MDE

_MAX_STEPS = 100
_ROUNDING = 1e-15
_BUDGET_BEFORE_POLISH = 300
#: Finite differences cost two calls of the loss for each weight.
_MAX_POLISHED = 600


def _glm(family: Family, problem: Problem, w: Floats | None) -> PenalizedGLM:
    y, weights = family.targets(problem.y), problem.sample_weight
    design, offsets = problem.blocked_design(), problem.offsets()
    local = PenalizedGLM(family, design, y, weights, w, offsets)
    width, penalty = local.coef.shape[1], problem.penalty
    return local.penalize(np.zeros(width) if penalty is None else penalty[:width])


def _is_kept(problem: Problem) -> bool:
    return len(problem.y) * problem.design(slice(1)).size < KEPT_VALUES


def _space_around(local: PenalizedGLM, problem: Problem) -> Space:
    """Return whitened axes whose first draws cost about a tenth of the objective."""
    space, sphere = local_space(local)
    scale = np.sqrt(local.objective / (3 * problem.n_weights * sphere.stretch))

    def decode(points: Floats) -> Floats:
        return problem.constraint.repair(space.decode(scale * points))

    return replace(space, decode=decode)


@dataclass(frozen=True)
class Linked(ExactMethod):
    """A family's loss, which Newton's method solves."""

    family: Family = GAUSSIAN
    is_glm = True

    def prepare(self, problem: Problem) -> Problem:
        problem = replace(problem, link=self.family.link)
        return problem.stored() if _is_kept(problem) else problem

    def _rater(self, problem: Problem) -> Objective:
        return partial(self.values, problem)

    def values(self, problem: Problem, candidates: Floats) -> Floats:
        y, totals = self.family.targets(problem.y), np.zeros(len(candidates))
        for rows, block in problem.blocked_design():
            etas = np.split(candidates.reshape(-1, len(block)) @ block, len(candidates))
            offset, weights = problem.offsets(rows), problem.sample_weight[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                losses = (self.family.losses(y[rows], eta + offset) for eta in etas)
                totals += [weights @ own for own in losses]
        return np.nan_to_num(totals, nan=np.inf) + problem.penalties(candidates)

    def local_models(self, problem: Problem, polish: bool) -> PenalizedGLM | None:
        # On a large design, it would take minutes to retrace the steps to the start.
        start = problem.start if polish and not _is_kept(problem) else None
        return _glm(self.family, problem, start) if problem.is_free else None

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        return _space_around(_glm(self.family, problem, None), problem)

    def objective(self, problem: Problem, space: Space) -> Objective:
        """Search under a constraint, on as many rows as a generation can afford."""
        size = max(VALUES_AT_ONCE // problem.n_weights, 10 * problem.n_weights)
        return super().objective(problem.sample(size).stored(), space)

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        plan = replace(super().plan(problem, polish), sample_sizes=())
        if not problem.is_free:
            return plan
        budget = _BUDGET_BEFORE_POLISH if polish else plan.budget
        return SearchPlan(MDE(30, crossover_rate=1, restart=False), budget)

    def solve(self, problem: Problem) -> Floats:
        start = problem.start
        if start is not None:
            start = problem.constraint.repair(start[None])[0]
        local = _glm(self.family, problem, start)
        constraint = None if problem.is_free else problem.constraint
        # From afar, a fresh Hessian is worth its cost.
        local.iterate(1e-3, _MAX_STEPS, constraint)
        if start is None or constraint:
            local.refresh()
        local.iterate(_ROUNDING, _MAX_STEPS, constraint)
        return local.coef.ravel()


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
        guide = _glm(self.family, problem, start)
        guide.penalize(guide.penalties / self.exchange_rate)
        return _space_around(guide, problem)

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
