"""Trimmed squares, by FAST-LTS (Rousseeuw and Van Driessen, 2006) and a search."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.stats import chi2

from skde._utils import Floats, robust_scale
from skde._weights._constraints import Convex
from skde._weights._problem import Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import Method, Robustness, SearchPlan
from skde.losses import Trimmed

#: Convex weights have far less room than others, and need fewer starts.
_N_SUBSETS, _N_CONVEX_SUBSETS = 150, 30
#: On many rows, a few change sides at every step long after the fit has settled.
_LEAST_GAIN = 1e-6
#: A sample never agrees with all the rows under this loss. On more rows than this, the
#: search only finds the basin, on one sample, and the polish descends it.
_MAX_SEARCHED_ROWS = 32_000
# With more weights than this, hardly any random subset is free of outliers.
_MAX_WEIGHTS_FOR_SUBSETS = 30


class Trimming(Method):
    loss: Trimmed
    polish_finishes = True

    def starts(self, problem: Problem, rng: np.random.Generator) -> Floats:
        """Fit small random subsets, and refit each twice on its best rows."""
        starts = [problem.rough_answer()]
        problem = problem.sample(max(1000, 5 * problem.n_weights))
        if problem.n_weights <= _MAX_WEIGHTS_FOR_SUBSETS:
            size = min(problem.n_weights, len(problem.y))
            is_convex = isinstance(problem.constraint, Convex)
            starts += [
                problem.take(rng.choice(len(problem.y), size, False)).least_squares()
                for _ in range(_N_CONVEX_SUBSETS if is_convex else _N_SUBSETS)
            ]
        return np.array([self._concentrate(problem, w, max_steps=2) for w in starts])

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        plan = super().plan(problem, polish)
        if len(problem.y) <= _MAX_SEARCHED_ROWS:
            return plan
        return replace(plan, sample_sizes=plan.sample_sizes[:1])

    def gradient(self, problem: Problem, w: Floats) -> Floats:
        residuals = problem.residuals(w)
        kept = self.loss.kept_weights(residuals, problem.sample_weight)
        return -2 * kept * residuals @ problem.design()

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        return self._concentrate(problem, space.decode(point[None])[0])

    def _concentrate(self, problem: Problem, w: Floats, max_steps: int = 100) -> Floats:
        """Refit on the rows that fit best, while that gains: the C-steps."""
        previous = np.inf
        for _ in range(max_steps):
            residuals = problem.residuals(w)
            kept = self.loss.kept_weights(residuals, problem.sample_weight)
            value = float(kept @ residuals**2 + problem.penalties(w))
            if value >= previous * (1 - _LEAST_GAIN):
                break
            w, previous = replace(problem, sample_weight=kept).least_squares(), value
        return w

    def _refine(self, median: Problem, w: Floats) -> Floats:
        # The penalty on absolute errors, carried over to their squares.
        noise = robust_scale(median.residuals(w), median.sample_weight)
        penalty = None if median.penalty is None else noise * median.penalty / 10
        problem = self.prepare(replace(median, penalty=penalty, start=w))
        starts = self.starts(problem, np.random.default_rng(0))
        return self._concentrate(problem, starts[problem.objective(starts).argmin()])

    def robustness(self, y: Floats, weights: Floats) -> Robustness:
        return replace(
            super().robustness(y, weights),
            inefficiency=float(1 / chi2.cdf(chi2.ppf(1 - self.loss.share, 1), 3)),
            ignores_outliers=True,
            refine=self._refine,
        )

    def without_outliers(self) -> Self:
        # Every curve through the kept rows would tie, whatever it did elsewhere.
        return replace(self, loss=Trimmed(0), given=self.given or self.loss)
