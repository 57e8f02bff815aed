"""Step and rank metrics: flat almost everywhere, so only a search can lower them."""

import numpy as np

from skde._utils import Floats
from skde._weights._problem import Problem
from skde._weights.methods._base import MANY_ROWS, Method
from skde._weights.methods._smooth import Likelihood
from skde.losses import LogLoss


class Stepwise(Method):
    def starts(self, problem: Problem, rng: np.random.Generator) -> Floats:
        """Let a smooth loss show where to look."""
        smooth = Likelihood(LogLoss(), is_additive=True)
        return smooth.solve(smooth.prepare(problem))[None]

    def noise(self, problem: Problem) -> float:
        # On many rows the search creeps on for long, by gains far below chance.
        n_rows = len(problem.y)
        return max(0.03 / np.sqrt(n_rows), 1e-4) if n_rows > MANY_ROWS else 0.0

    def prior_rows(self, n_members: int) -> int:
        # The optimum follows the noise in a few rows. Cross-fitting did no better.
        return n_members
