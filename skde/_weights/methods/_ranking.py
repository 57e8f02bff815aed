"""Rank metrics: flat almost everywhere, so only a search can lower them."""

import math
from dataclasses import replace

import numpy as np

from skde._utils import Floats
from skde._weights._problem import Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import Method, Objective, SearchPlan
from skde._weights.methods._smooth import LOG_LOSS

#: Each candidate costs a sort, so more values than this are sampled.
_MAX_VALUES = 25_000
_FEW_VALUES = 1000


class Ranking(Method):
    wants_likelihood = overfits = True

    def starts(self, problem: Problem, rng: np.random.Generator) -> Floats:
        """Let a smooth loss show where to look."""
        return LOG_LOSS.solve(LOG_LOSS.prepare(problem))[None]

    def objective(self, problem: Problem, space: Space) -> Objective:
        size = max(_MAX_VALUES // math.prod(problem.X.shape[1:-1]), 2000)
        return super().objective(problem.sample(size), space)

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        """Offer the start again, since it was fitted on all the rows."""
        assert space.init is not None
        return space.init[0]

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        # On many rows the search creeps on for long, by gains far below chance.
        is_large = math.prod(problem.X.shape[:-1]) > _FEW_VALUES
        gain = max(0.03 / np.sqrt(len(problem.y)), 1e-4) if is_large else 0.0
        return replace(super().plan(problem, polish), least_gain=gain)
