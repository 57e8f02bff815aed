"""How a family of losses is fitted: its solver, its search plan and its robustness."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np

from skde._utils import Floats, Ints, Mask, robust_scale, weighted_quantile
from skde._weights._constraints import Constraint, Convex
from skde._weights._glm import PenalizedGLM
from skde._weights._problem import Problem
from skde._weights._spaces import Space, simplex_space, whitened_space
from skde._weights.methods._probing import Prober
from skde.losses import Loss
from skde.optimize import DE, LSHADE, MDE, Optimizer

Objective: TypeAlias = Callable[[Floats], Floats]

MAX_WEIGHTS = 4000
MANY_ROWS = 10_000
_SAMPLE_ROWS = 2_000
_BUDGET = 2_000
_BUDGET_BEFORE_LARGE_SOLVE = 30
_MAX_STORED_VALUES = 2 * 10**8


@dataclass(frozen=True)
class SearchPlan:
    """How one problem is searched by default."""

    optimizer: Optimizer
    #: The most generations.
    budget: int
    #: How many rows to search on in turn, if not on all from the start.
    sample_sizes: tuple[int, ...] = ()
    #: Along the ridges of most losses, slow progress can pass for convergence.
    tol_factor: float = 0.01
    #: A gain over ten generations that is too small to go on for.
    least_gain: float = 0.0


@dataclass(frozen=True)
class Robustness:
    """How a loss treats large errors on given rows, for least squares to imitate."""

    #: Whether outlying targets should be winsorised.
    is_robust: bool
    #: The weights under which least squares treats the rows as the loss does.
    weights: Floats
    #: How much an error counts on each row, from 0 to 1.
    emphasis: Floats
    #: How many rows are worth one under least squares, if the noise is normal.
    inefficiency: float = 1.0
    #: Whether outliers have no say at all, and not just a limited one.
    ignores_outliers: bool = False
    #: The signs of the outlying residuals that a curve should not follow.
    ignored_signs: tuple[int, ...] = ()
    #: From the fit of least absolute error to one that shows up outliers.
    refine: Callable[[Problem, Floats], Floats] = lambda problem, w: w


@dataclass(frozen=True)
class Method:
    """How one family of losses is fitted. The base is a search and nothing more."""

    loss: Loss
    #: The quantile of the target that the loss aims at, if it is made to.
    level: float | None = None
    #: Whether the loss is a sum over rows.
    is_additive: bool = False
    #: The user's own loss, if ``loss`` stands in for it, and the map to its values.
    given: Loss | None = None
    convert: Objective = np.asarray
    #: If the method was inferred from probes: whether a prediction bears that out.
    holds_at: Callable[[Floats], bool] | None = field(default=None, kw_only=True)

    has_solver: ClassVar[bool] = False
    #: Whether the loss is a family's deviance, so that a GLM's fit is the fit under it.
    is_glm: ClassVar[bool] = False
    #: Whether the polish reaches an optimum however early the search ends.
    polish_finishes: ClassVar[bool] = False
    #: Whether the true probabilities are the best that free weights can aim for.
    wants_likelihood: ClassVar[bool] = False
    #: Whether it rates labels, and so has a :meth:`decision_problem`.
    decides: ClassVar[bool] = False
    #: Whether its optimum follows the noise in a few rows.
    overfits: ClassVar[bool] = False

    @property
    def power(self) -> float | None:
        """The power of the mean that the variance follows, if the loss fits a mean."""
        return None

    def for_weights(self) -> "Method":
        """Return how a blend's weights are fitted, if the loss rates something else."""
        return self

    def decision_problem(self, X: Floats, y: Ints, weights: Floats) -> Problem | None:
        """Return the problem of turning scores into labels, if the loss rates those."""
        return None

    def also_on(self, problem: Problem | None) -> Self:
        """Return how to find decisions that must serve a second problem too."""
        return self

    def regrets(self, n_classes: int) -> Floats | None:
        """Return the cost of each mistake, if decisions go by expected cost."""
        return None

    def take(self, rows: Ints | Mask) -> Self:
        """Return the method for some of the rows, which should be whole groups."""
        if (groups := self.loss.row_groups) is None:
            return self
        return replace(self, loss=self.loss.with_groups(groups[rows]))

    def with_scale(self, scale: Callable[[], float]) -> Self:
        """Fix the residuals' scale, which is measured only if the loss takes one."""
        if self.loss.with_scale(1.0) is self.loss:
            return self
        return replace(self, loss=self.loss.with_scale(scale()))

    def report(self, values: Floats, y: Floats, weights: Floats) -> Floats:
        """Map values of ``loss`` to the units that the user sees."""
        return (self.given or self.loss).report(self.convert(values), y, weights)

    def rate(self, problem: Problem, candidates: Floats) -> Floats:
        """Return what the user's loss itself says of each row of weights."""
        loss, by_blocks = self.given or self.loss, self.is_additive and not self.given
        values = replace(problem, loss=loss, by_blocks=by_blocks).losses(candidates)
        return loss.report(values, problem.y, problem.sample_weight)

    def rate_predictions(
        self, y: Floats, predictions: Floats, weights: Floats
    ) -> float:
        """Return what the user's loss itself says of one set of predictions."""
        problem = Problem(predictions[..., None], y, weights, self.loss, Constraint())
        return float(self.rate(problem, np.ones((1, 1)))[0])

    def max_weights(self, n_rows: int) -> int:
        """Return the most columns that a design of so many rows may have."""
        # A GLM is fitted in blocks of rows.
        stored = MAX_WEIGHTS if self.is_glm else _MAX_STORED_VALUES // n_rows
        return min(stored, MAX_WEIGHTS)

    def prepare(self, problem: Problem) -> Problem:
        """Return the problem under this loss, in the form that the rest expects."""
        return replace(problem.stored(), loss=self.loss, by_blocks=self.is_additive)

    def starts(self, problem: Problem, rng: np.random.Generator) -> Floats:
        """Return weights, one set per row, to put in the first population."""
        return np.empty((0, problem.n_weights))

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        starts = self.starts(problem, rng)
        if not isinstance(problem.constraint, Convex):
            return self._free_space(problem, starts)
        return simplex_space(problem, starts, self.level)

    def _free_space(self, problem: Problem, starts: Floats) -> Space:
        """Look around the rough answer, at several heights."""
        origin, weights = problem.rough_answer(), problem.sample_weight
        residuals, one = problem.residuals(origin), np.eye(1, len(origin))
        shifts = weighted_quantile(residuals, weights, np.linspace(0.1, 0.9, 9))
        heights = [origin + shifts[:, None] * one, weights @ problem.shifted_y * one]
        starts = np.vstack([*heights, starts])
        return whitened_space(problem, origin, robust_scale(residuals, weights), starts)

    def local_models(self, problem: Problem, polish: bool) -> PenalizedGLM | None:
        """Return quadratic models to search in turn, if the family has any."""
        return None

    def gradient(self, problem: Problem, w: Floats) -> Floats:
        """Return the slope of the loss that a sample's should be corrected to."""
        return np.zeros(len(w))

    def importance(self, problem: Problem, w: Floats) -> Floats:
        """Return how much each row adds to the Hessian near these weights."""
        return problem.sample_weight

    def objective(self, problem: Problem, space: Space) -> Objective:
        """Return the problem's objective as a function of the search's points."""
        rate = self._rater(problem)
        return lambda points: rate(space.decode(points))

    def values(self, problem: Problem, candidates: Floats) -> Floats:
        return self._rater(problem)(candidates)

    def _rater(self, problem: Problem) -> Objective:
        """Return the objective as a function of rows of weights."""
        return problem.objective

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        # MDE stalls on kinks and bounds. L-SHADE does not, but needs many individuals.
        optimizer: Optimizer = LSHADE() if problem.is_small else MDE()
        if isinstance(problem.constraint, Convex):
            optimizer = DE()
        if polish and self.polish_finishes:
            budget = _BUDGET if problem.is_small else _BUDGET_BEFORE_LARGE_SOLVE
            return SearchPlan(optimizer, budget, _sample_sizes(problem))
        if self.has_solver:
            return SearchPlan(optimizer, _BUDGET + 50 * problem.n_weights)
        # Without a solver, a loss costs a sort or a Python call per candidate.
        budget = max(500, 50 * problem.n_weights * problem.is_small)
        return SearchPlan(optimizer, budget)

    def solve(self, problem: Problem) -> Floats:
        """Return the optimum of a prepared problem, with no search."""
        raise NotImplementedError

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        """Return weights that may improve on the search's best point."""
        return space.decode(point[None])[0]

    def with_prior(self, problem: Problem, shares: Floats) -> Problem:
        """Add rows of these weights that each speak for one member, if any can."""
        return problem

    def robustness(self, y: Floats, weights: Floats) -> Robustness:
        signs = () if self.level in (None, 0.5) else (-1 if self.level > 0.5 else 1,)
        is_robust = not self.is_glm and Prober(y, weights).is_robust(self.loss)
        return Robustness(is_robust, weights, np.ones(len(y)), ignored_signs=signs)

    def without_outliers(self) -> Self:
        """Return how to fit targets that are known to have no noise."""
        return self


def _sample_sizes(problem: Problem) -> tuple[int, ...]:
    n_rows, sizes = len(problem.y), [_SAMPLE_ROWS] * 2
    if n_rows <= MANY_ROWS:
        return ()
    if not problem.is_small:
        return (max(_SAMPLE_ROWS, 10 * problem.n_weights),)
    while sizes[-1] < n_rows:
        sizes.append(4 * sizes[-1])
    return tuple(sizes)


class ExactMethod(Method):
    """A family with a solver, which also serves as the polish."""

    has_solver = polish_finishes = True

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        return self.solve(replace(problem, start=space.decode(point[None])[0]))
