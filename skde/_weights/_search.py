"""Search for the weights, then polish them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult

from skde._utils import Floats
from skde._weights._glm import PenalizedGLM
from skde._weights._problem import Problem
from skde._weights._sampling import SampledObjective
from skde._weights._spaces import Space, Sphere, local_space
from skde._weights.methods import Method, Objective
from skde.optimize import Optimizer, minimize_loss

_ROUNDING = 1e-11
#: The polish supplies the digits beyond this share of the objective.
_TOL_BEFORE_POLISH = 1e-7
#: How near a search on a sample must come to the objective on all rows.
_AGREEMENT = 3e-4
#: A local model is searched to this share of the objective that it leaves.
_ROUGHLY = 0.01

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
        return self.max_iter or method.plan(problem, self.polish).budget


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
    run = _Run(problem, method, settings, observer)
    tol = settings.tol * run.plan.tol_factor
    if is_finished and tol:
        tol = max(tol, _TOL_BEFORE_POLISH)
    if local := method.local_models(problem, settings.polish):
        # Each model costs a Hessian, and so does each of the polish's better steps.
        rough = max(tol, _AGREEMENT) if is_finished and tol else tol
        w, improving = run.on_models(local, rough)
        polished = method.solve(replace(problem, start=w)) if settings.polish else w
    else:
        if sizes := run.plan.sample_sizes:
            point, improving = run.on_samples(sizes, tol), False
        else:
            objective = method.objective(problem, run.space)
            result = run.search(objective, run.space.init, tol)
            point, improving = result.x, result.improving
        w = run.decode(point)
        polished = method.polish(problem, run.space, point) if settings.polish else w

    history = np.array(run.history)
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
        self.plan = method.plan(problem, settings.polish)
        self._budget = settings.max_iter or self.plan.budget
        self.history: list[float] = []

    @cached_property
    def space(self) -> Space:
        return self._method.space(self._problem, self._settings.rng)

    def decode(self, point: Floats) -> Floats:
        return self.space.decode(point[None])[0]

    def search(
        self, objective: Objective, init: Floats | None, tol: float
    ) -> OptimizeResult:
        """Run one search on what is left of the budget."""
        problem, observer, done = self._problem, self._observer, len(self.history)
        optimizer, combine = self._settings.optimizer, None
        if not isinstance(optimizer, Optimizer):
            optimizer = self.plan.optimizer
        if isinstance(objective, Sphere) and not problem.is_small:
            combine = objective.select_by_axis
        noise = self.plan.least_gain if tol else 0
        recent = deque([np.inf], maxlen=11)

        def callback(best: OptimizeResult) -> bool:
            generation = done + best.nit
            if observer and observer(generation, best.fun, lambda: self.decode(best.x)):
                self._budget = generation
                return True
            recent.append(best.fun)
            return noise > 0 and bool(recent[0] - best.fun < noise)

        result = minimize_loss(
            objective,
            self.space.domain,
            optimizer,
            init=init,
            max_iter=self._budget - done,
            tol=tol,
            callback=callback if observer or noise else None,
            rng=self._settings.rng,
            combine=combine,
        )
        self.history.extend(result.history)
        return result

    def on_models(self, local: PenalizedGLM, tol: float) -> tuple[Floats, bool]:
        """Search a quadratic model of the objective, and renew it around the best.

        Return the weights, and whether the budget ended while they still improved.
        """
        while len(self.history) < self._budget:
            done, before = len(self.history), local.objective
            self.space, sphere = local_space(local)
            best = self.search(sphere, self.space.init, _ROUGHLY).x
            step = self.decode(best).reshape(local.coef.shape) - local.coef
            gain = local.line_search(step)
            self.history[done:] = [before] * (len(self.history) - done - 1)
            self.history.append(min(local.objective, before))
            if tol and gain <= tol * local.objective:
                return local.coef.ravel(), False
            local.refresh()
        return local.coef.ravel(), gain > _AGREEMENT * local.objective

    def on_samples(self, sizes: tuple[int, ...], tol: float) -> Floats:
        """Search ever larger samples, until one's result holds on all the rows."""
        sampled = SampledObjective(self._problem, self._method, self.space)
        init, best, lowest = self.space.init, np.empty(0), np.inf
        for size in sizes:
            done = len(self.history)
            # Nothing is gained by searching a sample more finely than it is true.
            coarse = max(tol, _AGREEMENT / 3 if done else 10 * _AGREEMENT) if tol else 0
            result = self.search(sampled.objective(size), init, coarse)
            w = self.decode(result.x)
            value = sampled.check(w)
            if value <= lowest:
                best, lowest = result.x, value
            estimates = result.history - result.fun + value
            self.history[done:] = np.maximum(estimates, lowest)
            agrees = abs(value - result.fun) <= _AGREEMENT * abs(lowest) < np.inf
            is_last = len(self.history) == self._budget or size == sizes[-1]
            if is_last or (done and agrees):
                break
            sampled.focus(w)
            draws = self.space.domain.sample(100, self._settings.rng)
            init = np.vstack([best, best + 0.2 * (draws - best)])
        self.history = list(np.minimum.accumulate(self.history))
        return best
