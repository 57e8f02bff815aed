"""Squared error. The rows are compressed once, so their number costs nothing more."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._spaces import Space, Sphere, whitened_space
from skde._weights.methods._base import ExactMethod, Objective, SearchPlan
from skde.losses import SquaredError
from skde.optimize import DE, MDE


class Quadratic(ExactMethod):
    is_glm = True

    @property
    def power(self) -> float:
        return 0.0

    def prepare(self, problem: Problem) -> Problem:
        problem = replace(problem, loss=SquaredError(), by_blocks=True)
        if problem.X.ndim == 3:
            # Each class of each row is a row of its own.
            _, n_classes, n_weights = problem.X.shape
            return replace(
                problem,
                X=problem.X.reshape(-1, n_weights),
                y=np.eye(n_classes)[problem.y].ravel(),
                sample_weight=problem.sample_weight.repeat(n_classes),
            )
        is_small = len(problem.y) * problem.n_weights < VALUES_AT_ONCE
        return problem.stored() if is_small else problem

    def _free_space(self, problem: Problem, starts: Floats) -> Space:
        """Look around the mean, since the usual rough answer would be the answer."""
        weights, mean = problem.sample_weight, problem.sample_weight @ problem.shifted_y
        spread = float(np.sqrt(weights @ (problem.shifted_y - mean) ** 2))
        if problem.is_free and not problem.is_small:
            # Each axis evolves on its own, and may have to explain the whole spread.
            spread *= np.sqrt(problem.n_weights) / 2
        origin = mean * np.eye(1, problem.n_weights)[0]
        return whitened_space(problem, origin, spread, starts)

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        # Free weights are whitened, which makes the least-squares solution the centre
        # of a sphere. The search only finds that centre again, and needs no polish.
        plan = super().plan(problem, polish and not problem.is_free)
        optimizer = DE() if problem.is_small else plan.optimizer
        if problem.is_free:
            # Selection by axis does the work of crossover and of restarts.
            by_axis = MDE(30, crossover_rate=1, restart=False)
            optimizer = MDE() if problem.is_small else by_axis
        return SearchPlan(optimizer, plan.budget, tol_factor=1.0)

    def _rater(self, problem: Problem) -> Objective:
        factor, target, rest = problem.compressed

        def rate(candidates: Floats) -> Floats:
            errors = candidates.dot(factor.T) - target
            return np.vecdot(errors, errors) + rest

        return rate

    def objective(self, problem: Problem, space: Space) -> Objective:
        if space.affine is None:
            return super().objective(problem, space)
        return Sphere.of(problem, *space.affine)

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        return self.solve(problem)

    def solve(self, problem: Problem) -> Floats:
        return problem.snap(problem.least_squares())


LEAST_SQUARES = Quadratic(SquaredError(), is_additive=True)
