"""Search for the weights, then polish them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult

from skde._utils import Floats
from skde._weights._local import polish_locally
from skde._weights._newton import finite_start
from skde._weights._objectives import search_objective, weights_objective
from skde._weights._problem import Problem
from skde._weights._solvers import has_solver, require_solver, solve
from skde._weights._spaces import search_space
from skde._weights._trimming import concentrate
from skde.losses import Loss
from skde.optimize import Optimizer, minimize

# When a solver has the last word, a longer or larger search only costs time.
_BUDGET_BEFORE_SOLVER = 150
_BUDGET_BEFORE_LARGE_SOLVER = 30
_MANY_ROWS = 10_000
_SAMPLE_ROWS = 2_000
# Such a loss costs a sort or a Python call per candidate.
_BUDGET_WITHOUT_SOLVER = 500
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

    def check(self, loss: Loss) -> None:
        """Raise an error if these settings cannot fit the loss."""
        if self.optimizer is None:
            require_solver(loss)

    def budget(self, problem: Problem) -> int:
        """Return the most generations that a search may take."""
        if self.max_iter is not None:
            return self.max_iter
        if self.ends_in_solver(problem.loss):
            is_small = problem.n_weights <= 100 and len(problem.y) <= _MANY_ROWS
            return _BUDGET_BEFORE_SOLVER if is_small else _BUDGET_BEFORE_LARGE_SOLVER
        if has_solver(problem.loss):
            return 2000 + 50 * problem.n_weights
        return _BUDGET_WITHOUT_SOLVER

    def ends_in_solver(self, loss: Loss) -> bool:
        return self.polish and (loss.is_trimmed or has_solver(loss))


@dataclass
class Solution:
    """The weights, and the best objective after each generation of the search."""

    weights: Floats
    history: Floats
    unfinished: bool = False


def fit_weights(
    problem: Problem, settings: SearchSettings, observer: Observer | None = None
) -> Solution:
    problem = problem.simplified()
    loss = problem.loss
    if loss.needs_link and np.isinf(problem.losses(finite_start(problem)[None])[0]):
        raise ValueError(
            f"{loss!r} needs positive predictions on every row, and no member gives "
            "them. Add one that does, such as PoissonRegressor or DummyRegressor."
        )
    if settings.optimizer is None:
        w = solve(problem)
        return Solution(w, weights_objective(problem)(w[None]))

    searched = problem
    is_large = len(problem.y) > _MANY_ROWS
    if is_large and settings.ends_in_solver(loss) and not loss.is_quadratic:
        searched = problem.sample(max(_SAMPLE_ROWS, 10 * problem.n_weights))
    space = search_space(searched, settings.rng)

    # On many rows a stepwise loss creeps on for long, by gains far below its noise.
    is_creeping = is_large and loss.is_stepwise and settings.tol > 0
    noise = max(0.03 / np.sqrt(len(problem.y)), 1e-4)
    recent = deque([np.inf], maxlen=11)

    def callback(best: OptimizeResult) -> bool:
        recent.append(best.fun)
        asked = observer is not None and observer(
            best.nit, best.fun, lambda: space.decode(best.x[None])[0]
        )
        return asked or bool(is_creeping and recent[0] - best.fun < noise)

    result = minimize(
        search_objective(searched, space),
        space.domain,
        settings.optimizer,
        init=space.init,
        max_iter=settings.budget(problem),
        # Along the ridges of other losses, slow progress can pass for convergence.
        tol=settings.tol if loss.is_quadratic else settings.tol / 100,
        callback=callback if observer or is_creeping else None,
        random_state=settings.rng,
    )
    w = space.decode(result.x[None])[0]
    if not settings.polish or loss.is_stepwise:
        return Solution(w, result.history, result.improving)

    if has_solver(loss):
        polished = solve(problem)
    elif loss.is_trimmed:
        polished = concentrate(problem, w)
    else:
        polished = polish_locally(problem, space, result.x)
    if not np.isfinite(polished).all():
        return Solution(w, result.history, result.improving)
    before, after = weights_objective(problem)(np.stack([w, polished]))
    if after <= before + _ROUNDING * abs(before):
        w = polished
    finished = settings.ends_in_solver(loss) or after < before
    return Solution(w, result.history, result.improving and not finished)
