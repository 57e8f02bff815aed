"""Search for the weights, then polish them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult

from skde._utils import Floats
from skde._weights._problem import Problem
from skde._weights.methods import Method
from skde.optimize import Optimizer, minimize_loss

_ROUNDING = 1e-11

#: Called with the generation, the best objective, and a function that returns the
#: best weights. A true result stops the search.
Observer: TypeAlias = Callable[[int, float, Callable[[], Floats]], bool]


@dataclass(frozen=True)
class SearchSettings:
    """How to find weights; no ``optimizer`` means the exact solver alone."""

    optimizer: Optimizer | None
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
    if settings.optimizer is None:
        w = method.solve(problem)
        return Solution(w, method.values(problem, w[None]))

    is_finished = settings.polish and method.polish_finishes
    searched = method.searched(problem) if is_finished else problem
    space = method.space(searched, settings.rng)
    noise = method.noise(problem) if settings.tol else 0
    recent = deque([np.inf], maxlen=11)

    def callback(best: OptimizeResult) -> bool:
        recent.append(best.fun)
        asked = observer is not None and observer(
            best.nit, best.fun, lambda: space.decode(best.x[None])[0]
        )
        return asked or bool(recent[0] - best.fun < noise)

    result = minimize_loss(
        method.objective(searched, space),
        space.domain,
        settings.optimizer,
        init=space.init,
        max_iter=settings.budget(problem, method),
        tol=settings.tol * method.tol_factor,
        callback=callback if observer or noise else None,
        rng=settings.rng,
    )
    w = space.decode(result.x[None])[0]
    polished = method.polish(problem, space, result.x) if settings.polish else w
    if polished is w or not np.isfinite(polished).all():
        return Solution(w, result.history, result.improving)
    before, after = method.values(problem, np.stack([w, polished]))
    if after <= before + _ROUNDING * abs(before):
        w = polished
    return Solution(
        w, result.history, result.improving and not (is_finished or after < before)
    )
