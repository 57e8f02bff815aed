"""The best point of a run, its history, and what is left of its budget."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from skde._utils import Floats


class RunOver(Exception):
    """A generation could not be scored in full: the run is spent or stopped."""


class Record:
    """Scores candidates within a budget, and remembers the best."""

    def __init__(
        self,
        objective: Callable[[Floats], ArrayLike],
        max_iter: float,
        max_evals: float = math.inf,
        callback: Callable[[OptimizeResult], bool | None] | None = None,
    ) -> None:
        self._objective = objective
        self._callback = callback
        self.max_iter = max_iter
        self.max_evals = max_evals
        self.x = np.empty(0)
        self.fun = math.inf
        self.n_evals = 0
        self.history: list[float] = []
        self.is_stopped = self.is_over = False

    def evaluate(self, candidates: Floats) -> Floats:
        """Score the rows, or as many of the first as the budget allows."""
        size, left = len(candidates), self.max_evals - self.n_evals
        count = size if size < left else int(left)
        view = candidates[:count]
        view.setflags(write=False)
        scores = np.array(self._objective(view), dtype=np.float64)
        best = scores.argmin()
        lowest = scores.item(best)
        # argmin lands on any NaN or -inf, so a finite best means that all is well.
        if not math.isfinite(lowest):
            scores[~np.isfinite(scores)] = np.inf
            best = scores.argmin()
            lowest = scores.item(best)
        if lowest < self.fun or not self.n_evals:
            self.x, self.fun = candidates[best].copy(), lowest
        self.n_evals += count
        self.is_over = count == left
        return scores

    def generation(self, candidates: Floats) -> Floats:
        """Score the candidates as one generation, and call back."""
        if self.is_over:
            raise RunOver
        scores = self.evaluate(candidates)
        self.history.append(self.fun)
        if self._callback is not None:
            self.is_stopped = bool(self._callback(self.result()))
        if self.is_stopped or len(self.history) >= self.max_iter:
            self.is_over = True
        if len(scores) < len(candidates):
            raise RunOver
        return scores

    def result(self) -> OptimizeResult:
        return OptimizeResult(
            x=self.x.copy(), fun=self.fun, nit=len(self.history), nfev=self.n_evals
        )
