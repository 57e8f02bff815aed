"""Search for the weights, then polish them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult

from skde._utils import Floats
from skde._weights._problem import Problem
from skde._weights._sphere import Sphere
from skde._weights._stand_in import StandIn
from skde._weights.methods import Method, Objective
from skde.optimize import Optimizer, minimize_loss

_ROUNDING = 1e-11
#: The polish supplies the digits beyond this share of the objective.
_TOL_BEFORE_POLISH = 1e-7
#: How near a search on a stand-in must come to the objective on all rows.
_AGREEMENT = 3e-4

#: Called with the generation, the best objective, and a function that returns the
#: best weights. A true result stops the search.
Observer: TypeAlias = Callable[[int, float, Callable[[], Floats]], bool]


@dataclass(frozen=True)
class SearchSettings:
    """How to find weights."""

    optimizer: Optimizer | Literal["auto", "exact"]
    max_iter: int | None
    tol: float
    polish: bool
    rng: np.random.Generator

    def budget(self, problem: Problem, method: Method) -> int:
        """Return the most generations that a search may take."""
        return self.max_iter or method.budget(problem, self.polish)


@dataclass
class Solution:
    """The weights, and the best objective after each generation of the search."""

    weights: Floats
    history: Floats
    unfinished: bool = False


def fit_weights(
    problem: Problem,
    method: Method,
    settings: SearchSettings,
    observer: Observer | None = None,
) -> Solution:
    """Find the weights of a problem that the method has prepared."""
    if settings.optimizer == "exact":
        w = method.solve(problem)
        return Solution(w, method.values(problem, w[None]))

    is_finished = settings.polish and method.polish_finishes
    tol = settings.tol * method.tol_factor
    if is_finished and tol:
        tol = max(tol, _TOL_BEFORE_POLISH)
    run = _Run(problem, method, settings, observer)
    sizes = method.sample_sizes(problem) if is_finished else []
    if sizes:
        point, improving = run.on_samples(sizes, tol), False
    else:
        result = run.search(method.objective(problem, run.space), run.space.init, tol)
        point, improving = result.x, result.improving

    w, history = run.decode(point), np.array(run.history)
    polished = method.polish(problem, run.space, point) if settings.polish else w
    if polished is w or not np.isfinite(polished).all():
        return Solution(w, history, improving)
    before, after = method.values(problem, np.stack([w, polished]))
    is_same = np.abs(polished - w).max() <= _ROUNDING * np.abs(w).max()
    if is_same or after <= before + _ROUNDING * abs(before):
        w = polished
    return Solution(w, history, improving and not (is_finished or after < before))


class _Run:
    """One or more searches of a space, on one budget and with one history."""

    def __init__(
        self,
        problem: Problem,
        method: Method,
        settings: SearchSettings,
        observer: Observer | None,
    ) -> None:
        self._problem, self._method, self._settings = problem, method, settings
        self._observer = observer
        self._budget = settings.budget(problem, method)
        self.space = method.space(problem, settings.rng)
        self.history: list[float] = []

    def decode(self, point: Floats) -> Floats:
        return self.space.decode(point[None])[0]

    def _optimizer(self, objective: Objective) -> Optimizer:
        optimizer = self._settings.optimizer
        if not isinstance(optimizer, Optimizer):
            optimizer = self._method.optimizer(self._problem)
        if isinstance(objective, Sphere) and not self._problem.is_small:
            return objective.wrap(optimizer)
        return optimizer

    def search(
        self, objective: Callable[[Floats], Floats], init: Floats | None, tol: float
    ) -> OptimizeResult:
        observer, done = self._observer, len(self.history)
        noise = self._method.noise(self._problem) if tol else 0
        recent = deque([np.inf], maxlen=11)

        def callback(best: OptimizeResult) -> bool:
            recent.append(best.fun)
            generation = done + best.nit
            if observer and observer(generation, best.fun, lambda: self.decode(best.x)):
                self._budget = generation
            return generation == self._budget or bool(
                noise and recent[0] - best.fun < noise
            )

        result = minimize_loss(
            objective,
            self.space.domain,
            self._optimizer(objective),
            init=init,
            max_iter=self._budget - done,
            tol=tol,
            callback=callback if observer or noise else None,
            rng=self._settings.rng,
        )
        self.history.extend(result.history)
        return result

    def on_samples(self, sizes: list[int], tol: float) -> Floats:
        """Search ever larger stand-ins, until all the rows bear one's result out."""
        problem, method, space = self._problem, self._method, self.space
        stand_in, init = StandIn(problem, method, space), space.init
        best, lowest = np.empty(0), np.inf
        for size in sizes:
            done = len(self.history)
            # Nothing is gained by searching a sample more finely than it is true.
            coarse = _AGREEMENT / 3 if done else 10 * _AGREEMENT
            result = self.search(
                stand_in.objective(size), init, tol and max(tol, coarse)
            )
            w = self.decode(result.x)
            value = stand_in.check(w)
            if value <= lowest:
                best, lowest = result.x, value
            self.history[done:] = np.maximum(
                result.history - result.fun + value, lowest
            )
            is_borne_out = done and abs(value - result.fun) < _AGREEMENT * lowest
            if is_borne_out or len(self.history) == self._budget or size == sizes[-1]:
                break
            stand_in.focus(w)
            draws = space.domain.sample(100, self._settings.rng)
            init = np.vstack([best, best + 0.2 * (draws - best)])
        self.history = list(np.minimum.accumulate(self.history))
        return best
