"""The best point of a run, its history, and when to stop."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from skde._utils import EPSILON, Floats

_PATIENCE = 10
_NOTABLE_SHARE_OF_GAIN = 1e-4
_PERFECT_SHARE_OF_START = 1e-8


class Record:
    """Scores candidates, and remembers the best and how it was reached."""

    def __init__(self, objective: Callable[[Floats], ArrayLike], tol: float) -> None:
        self._objective = objective
        self._tol = tol
        self._runner_up = np.inf
        self.x = np.empty(0)
        self.fun = np.inf
        self.nfev = 0
        self.history: list[float] = []
        self.last_look = 0

    def evaluate(self, candidates: Floats) -> Floats:
        view = candidates.view()
        view.flags.writeable = False
        scores = np.array(self._objective(view), dtype=np.float64)
        if scores.shape != (len(candidates),):
            raise ValueError(
                "objective must return one score per row, of shape "
                f"({len(candidates)},), got shape {scores.shape}."
            )
        best = scores.argmin()
        # argmin lands on any NaN or -inf, so a finite best means that all is well.
        if not math.isfinite(scores[best]):
            scores[~np.isfinite(scores)] = np.inf
            best = scores.argmin()
        if scores[best] < self.fun or not self.nfev:
            self.x, self.fun = candidates[best].copy(), float(scores[best])
        if self._runner_up == np.inf:
            self._runner_up = float(scores[scores > self.fun].min(initial=np.inf))
        self.nfev += len(scores)
        return scores

    @property
    def _gain(self) -> float:
        # Not measured from a typical first score, which one bad direction inflates.
        return self._runner_up - self.fun if self._runner_up < np.inf else 0.0

    @property
    def _as_good(self) -> float:
        """The score up to which a candidate counts as equal to the best."""
        return self.fun + max(self._tol * self._gain, 16 * EPSILON * abs(self.fun))

    def is_confirmed(self) -> bool:
        """Tell whether a second look was taken and has found nothing better."""
        return self.last_look > 0 and self.history[self.last_look - 1] <= self._as_good

    def has_converged(self, scores: Floats) -> bool:
        if self._tol == 0 or len(self.history) <= _PATIENCE or self.fun == np.inf:
            return False
        if self.history[-1 - _PATIENCE] > self._as_good:
            return False
        if self.is_confirmed():
            # A search that was slow to get here will be slow to get away, too.
            wait = max(_PATIENCE, self.last_look // 7)
            return len(self.history) >= self.last_look + wait
        return bool(2 * np.count_nonzero(scores <= self._as_good) > len(scores))

    def is_improving(self) -> bool:
        window = max(2 * _PATIENCE, len(self.history) // 10)
        if len(self.history) <= window:
            return self._gain > 0
        recent = self.history[-1 - window] - self.fun
        return bool(recent > _NOTABLE_SHARE_OF_GAIN * self._gain)

    def result(self, **fields: object) -> OptimizeResult:
        return OptimizeResult(
            x=self.x.copy(),
            fun=self.fun,
            nit=len(self.history),
            nfev=self.nfev,
            **fields,
        )


class LossRecord(Record):
    """Measures progress against the best score itself, since zero is perfect."""

    @property
    def _gain(self) -> float:
        return abs(self.fun)

    def is_improving(self) -> bool:
        # A loss on its way to zero falls by a large share of itself for ever.
        is_perfect = abs(self.fun) <= _PERFECT_SHARE_OF_START * abs(self.history[0])
        return not is_perfect and super().is_improving()
