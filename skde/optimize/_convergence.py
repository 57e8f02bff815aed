"""When :func:`minimize` stops, and whether it has succeeded."""

import math
from collections import deque

import numpy as np

from skde._utils import EPSILON, Floats, Ints
from skde.optimize._base import Search
from skde.optimize._constraints import INFEASIBLE
from skde.optimize._local_check import LocalCheck
from skde.optimize._loop import PATIENCE, StoppingRule
from skde.optimize._record import Record
from skde.optimize._region import Region
from skde.optimize._restart import Restart

_FRUITLESS_RESTARTS = 3
_CREEP_REVIEWS = 4
# A descent along a valley takes about this many; a smaller budget is better left
# to the population.
_DESCENT_EVALS_PER_PARAMETER = 500


class CheckedRule(StoppingRule):
    """Waits for the population to settle, and succeeds if a local check agrees.

    An objective has no natural unit or zero, and its early scores may be absurd. So
    tolerances are set on the parameters, and scores are only compared with scores
    from near the best point.
    """

    def __init__(
        self, record: Record, region: Region, tol: float, size: int, *, rescues: bool
    ) -> None:
        self._rescues = rescues
        self._record = record
        self._region = region
        self._tol = tol
        self._size = size
        # Around a smooth minimum, scores tie to tol where points agree to its root.
        self._closeness = math.sqrt(tol)
        self._has_seen_slope = not region.width.any()
        self._useless = INFEASIBLE if region.constraints else math.inf
        self._next_review = PATIENCE
        self._recent_boxes: deque[tuple[Floats, Floats]] = deque(maxlen=_CREEP_REVIEWS)
        self._dead_ends: list[float] = []

    def review(self, search: Search) -> Restart | None:
        if not self._has_seen_slope:
            if search.scores.max() == self._record.fun:
                # While all scores are equal, selection has nothing to go on.
                return self._scatter(search, keeps_best=True)
            self._has_seen_slope = True
        if not self._tol or len(self._record.history) < self._next_review:
            return None
        restart = None
        if self._has_settled(search):
            restart = self._check_settled(search)
        elif self._can_descend() and self._is_creeping(search):
            restart = self._check_creeping(search)
        self._next_review = len(self._record.history) + PATIENCE
        return restart

    def is_improving(self) -> bool:
        history = self._record.history
        window = max(2 * PATIENCE, len(history) // 10)
        if len(history) <= window:
            return self._has_seen_slope
        return history[-1 - window] > history[-1] + _rounding(history[-1])

    def _has_settled(self, search: Search) -> bool:
        """Tell whether the better half is as good as a point close to the best."""
        record, region = self._record, self._region
        half = _better_half(search)
        best, middle = search.scores[half[[0, -1]]].tolist()
        has_stalled = record.history[-PATIENCE] <= record.fun + _rounding(record.fun)
        if middle <= best + _rounding(best):
            return has_stalled
        points = region.decode(search.population[half])
        close = self._closeness * region.magnitude(points[0], self._closeness)
        spreads = np.ptp(points, axis=0)
        agrees = spreads <= close
        if agrees.all() or not (has_stalled or agrees[spreads > 0].any()):
            return bool(agrees.all())
        # Points never agree on a parameter that has no effect, but their scores do.
        nudge = close * search.rng.choice([-1, 1], len(close))
        nudged = region.domain.project(points[0] + [nudge, -nudge])
        scores = record.generation(region.onto_equalities(nudged))
        return bool(middle <= scores.min() and scores.max() < self._useless)

    def _is_creeping(self, search: Search) -> bool:
        """Tell whether the better half has moved clear of where it lately was."""
        half = search.population[_better_half(search)]
        self._recent_boxes.append((half.min(axis=0), half.max(axis=0)))
        if len(self._recent_boxes) != self._recent_boxes.maxlen:
            return False
        (old_low, old_high), (low, high) = self._recent_boxes[0], self._recent_boxes[-1]
        return bool((low > old_high).any() or (high < old_low).any())

    def _can_descend(self) -> bool:
        record = self._record
        cost = _DESCENT_EVALS_PER_PARAMETER * len(record.x)
        is_affordable = record.n_evals + cost <= record.max_evals
        return self._rescues and is_affordable and record.fun < self._useless

    def _check_settled(self, search: Search) -> Restart | None:
        if self._record.fun >= self._useless:
            return self._dead_end(search, "no feasible point was found")
        check = LocalCheck(self._record, self._region, self._tol, search.rng)
        if not self._rescues and check.is_on_slope():
            # The check would solve the problem, and the algorithm get the credit.
            self.reason = "the population stalled on a slope, and restart is False"
            return None
        if check.reaches_minimum(patience=6):
            return self._conclude(search, check)
        # No model fits here, so the population must get closer by itself.
        self._closeness = max(self._closeness / 1000, self._tol)
        return self._respread(search)

    def _check_creeping(self, search: Search) -> Restart | None:
        """Let the local check run down a valley that the population creeps along."""
        check = LocalCheck(self._record, self._region, self._tol, search.rng)
        if check.reaches_minimum(patience=1):
            return self._conclude(search, check)
        # Ever longer waits keep the cost of failed attempts small.
        self._recent_boxes = deque(maxlen=2 * len(self._recent_boxes))
        return None

    def _conclude(self, search: Search, check: LocalCheck) -> Restart | None:
        has_gained, on_plateau = check.survey()
        if has_gained:
            return self._respread(search)
        if columns := np.flatnonzero(on_plateau).tolist():
            reason = f"the best point lies on a plateau in parameters {columns}"
            return self._dead_end(search, reason)
        self.accept()
        return None

    def _dead_end(self, search: Search, reason: str) -> Restart:
        """Start again elsewhere, and give up once that has stopped helping."""
        self._dead_ends.append(best := self._record.fun)
        n_fruitless = sum(end <= best + _rounding(best) for end in self._dead_ends) - 1
        if n_fruitless >= _FRUITLESS_RESTARTS:
            self.reason = reason
        return self._scatter(search, keeps_best=False)

    def _scatter(self, search: Search, *, keeps_best: bool) -> Restart:
        self._recent_boxes.clear()
        region = self._region
        points = region.nearest_feasible(region.scatter(self._size, search.rng))
        return Restart(region.encode(points), keeps_best)

    def _respread(self, search: Search) -> Restart:
        """Spread around the best, as widely as the population proved to be wrong."""
        self._recent_boxes.clear()
        best = self._region.encode(self._record.x)
        spread = np.abs(search.population - best).mean(axis=0)
        noise = search.rng.standard_normal((self._size, len(best)))
        return Restart(best + spread * noise)


def _better_half(search: Search) -> Ints:
    return search.scores.argsort(kind="stable")[: len(search.scores) // 2 + 1]


def _rounding(score: float) -> float:
    return 16 * EPSILON * abs(score)
