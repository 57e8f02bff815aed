"""The estimators' search, which can rely on a loss having a natural zero."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from skde._utils import EPSILON, Floats
from skde.optimize._base import Optimizer, Search
from skde.optimize._domains import Domain
from skde.optimize._loop import (
    PATIENCE,
    Combine,
    StoppingRule,
    evolve,
    first_generation,
)
from skde.optimize._record import Record
from skde.optimize._region import Region
from skde.optimize._restart import Restart, second_look

_NOTABLE_SHARE_OF_BEST = 1e-4
_PERFECT_SHARE_OF_START = 1e-8
# A perfect fit ends in rounding, whose size the loss itself no longer shows.
_ROUNDING_SHARE_OF_START = 1e-29


def minimize_loss(
    objective: Callable[[Floats], ArrayLike],
    domain: Domain,
    optimizer: Optimizer,
    *,
    init: Floats | None,
    max_iter: int,
    tol: float,
    callback: Callable[[OptimizeResult], bool | None] | None,
    rng: np.random.Generator,
    combine: Combine | None = None,
) -> OptimizeResult:
    """Search for an estimator, whose loss has a natural zero. Nothing is checked.

    Scores within ``tol * abs(best)`` of the best count as equal to it.
    """
    record, region = Record(objective, max_iter, callback=callback), Region(domain)
    size = optimizer._first_size(domain.n_parameters, None)
    search = first_generation(record, region, init, size, max_iter, rng)
    rule = _RelativeRule(record, tol, size, looks_again=optimizer.restart)
    return evolve(search, optimizer, region, record, rule, combine)


class _RelativeRule(StoppingRule):
    """Stops once half of the population, and an earlier best, equal the best."""

    def __init__(
        self, record: Record, tol: float, size: int, *, looks_again: bool
    ) -> None:
        self._record = record
        self._share = max(tol, 16 * EPSILON) if tol else 0
        self._size = size
        self._looks_again = looks_again
        self._last_look = 0

    def review(self, search: Search) -> Restart | None:
        history, best = self._record.history, self._record.fun
        if best == np.inf:
            # With no finite score, selection has nothing to go on.
            return Restart(search.domain.sample(self._size, search.rng)[-self._size :])
        if not self._share or len(history) <= PATIENCE:
            return None
        rounding = _ROUNDING_SHARE_OF_START * abs(self._first_finite())
        as_good = best + max(self._share * abs(best), rounding)
        if history[-1 - PATIENCE] > as_good:
            return None
        if self._last_look and history[self._last_look - 1] <= as_good:
            # A search that was slow to get here will be slow to get away, too.
            if len(history) >= self._last_look + max(PATIENCE, self._last_look // 7):
                self.accept()
        elif 2 * np.count_nonzero(search.scores <= as_good) > len(search.scores):
            if self._looks_again:
                self._last_look = len(history)
                return second_look(search)
            self.accept()
        return None

    def is_improving(self) -> bool:
        history, best = self._record.history, self._record.fun
        # A loss on its way to zero falls by a large share of itself for ever.
        if abs(best) <= _PERFECT_SHARE_OF_START * abs(self._first_finite()):
            return False
        window = max(2 * PATIENCE, len(history) // 10)
        if len(history) <= window:
            return True
        return history[-1 - window] - best > _NOTABLE_SHARE_OF_BEST * abs(best)

    def _first_finite(self) -> float:
        return next(best for best in self._record.history if best < np.inf)
