"""A least-squares stand-in for the user's loss, on which to choose a model.

Leave-one-out and the marginal likelihood are exact only for squared error. So for
another loss the choice is made on a target changed to matter as it does there.
"""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats, Mask, robust_scale, weighted_quantile
from skde._weights import Constraint, Problem, SearchSettings, fit_weights, solve
from skde.chebyshev._basis import Basis, LazyDesign
from skde.chebyshev._monotone import monotone_constraint
from skde.chebyshev._ridge import Choice
from skde.chebyshev._selection import Sample, choose_model
from skde.chebyshev._terms import TermRules
from skde.losses import AbsoluteError, Loss, PiecewiseLinearLoss, SquaredError
from skde.optimize import MDE

_OUTLYING_SCALES = 3.0
_MAX_ROUNDS = 6
_MAX_PILOT_TERMS = 400
_N_FOLDS = 5


@dataclass(frozen=True)
class Plan:
    """A choice, with what the final fit under the user's loss needs from it."""

    choice: Choice
    loss: Loss
    #: Turns a penalty on squared error into the loss's units.
    penalty_scale: float = 1.0
    start: Floats | None = None
    #: To be added to the intercept after the fit.
    shift: float = 0.0


class StandIn:
    """The sample with its outliers pulled in or, under a trimmed loss, left out."""

    def __init__(
        self, sample: Sample, loss: Loss, basis: Basis, rules: TermRules
    ) -> None:
        self._original, self._loss, self._rules = sample, loss, rules
        self._emphasis = _emphasis(sample, loss)
        self.sample = sample
        self._kept: Mask = np.ones(len(sample.y), dtype=bool)
        self._scale = 0.0
        if loss.is_robust:
            self._clean(*self._pilot(basis))

    def _pilot(self, basis: Basis) -> tuple[Floats, int]:
        """Fit a modest additive model that outliers cannot pull."""
        sample, rules = self._original, self._rules
        n_features = int(np.count_nonzero(rules.degree_caps)) or 1
        affordable = min(len(sample.y) // 10, _MAX_PILOT_TERMS) // n_features
        degree = min(max(affordable, 1), rules.degree or 8, 8)
        terms = rules.main_effects(degree)[: rules.max_terms // 2]
        design = LazyDesign(sample.X, basis, terms)[:]
        start = np.zeros(len(terms) + 1)
        start[0] = weighted_quantile(sample.y, sample.weights, 0.5)
        spread = robust_scale(sample.y - start[0], sample.weights)
        if spread == 0:
            return sample.y, 0
        # Light, but enough that the fit cannot swing out to a lone row.
        penalty = np.r_[0, terms.sum(axis=1) ** 2] * np.var(design, axis=0)
        penalty /= 10 * len(sample.y)
        problem = self._median_problem(design, penalty / spread, start)
        w = solve(problem)
        if self._loss.is_trimmed:
            noise = robust_scale(problem.residuals(w), sample.weights) / spread
            trimmed = replace(
                problem, loss=self._loss, penalty=noise * penalty / 10, start=w
            )
            settings = SearchSettings(MDE(), 1, 0, True, np.random.default_rng(0))
            w = fit_weights(trimmed, settings).weights
        return design @ w, len(w)

    def _median_problem(
        self, design: Floats, penalty: Floats, start: Floats
    ) -> Problem:
        y, weights = self._original.y, self._original.weights * self._emphasis
        return Problem(
            design, y, weights, AbsoluteError(), Constraint(), penalty, start
        )

    def _clean(self, prediction: Floats, n_weights: int) -> None:
        """Limit the residuals from a fit with this many weights."""
        X, y, weights = self._original.X, self._original.y, self._original.weights
        residuals = (y - prediction) * self._emphasis
        sizes = np.abs(residuals)
        # Rows that the fit passes through say nothing about the noise.
        exact = np.flatnonzero(sizes < 1e-6 * robust_scale(y - np.median(y), weights))
        telling = np.ones(len(y), dtype=bool)
        telling[exact[: min(n_weights, len(y) - 1)]] = False
        self._scale = robust_scale(sizes[telling], weights[telling])

        limit = _OUTLYING_SCALES * self._scale
        inside = sizes <= limit
        if self._loss.is_trimmed:
            self._kept = inside
        pulled_in = prediction + np.sign(residuals) * limit / self._emphasis
        y, kept = np.where(inside, y, pulled_in), self._kept
        emphasised = (weights * self._emphasis**2)[kept]
        self.sample = Sample(X[kept], y[kept], emphasised / emphasised.sum())

    def _ridge(self, basis: Basis, choice: Choice) -> tuple[Floats, Problem]:
        """Return the design on all rows, and the choice as a problem on the sample."""
        design = LazyDesign(self._original.X, basis, choice.terms)[:]
        y, weights = self.sample.y, self.sample.weights
        penalty = choice.weight_penalties
        return design, Problem(
            design[self._kept], y, weights, SquaredError(), Constraint(), penalty
        )

    def _settle(self, basis: Basis) -> Choice:
        """Choose and clean in turn, as what looked outlying may be a sharp effect."""
        choice = choose_model(self.sample, basis, self._rules)
        for _ in range(_MAX_ROUNDS if self._scale else 0):
            design, ridge = self._ridge(basis, choice)
            w = ridge.least_squares()
            if not self._loss.is_trimmed:
                # A median follows most rows however far away, and ignores a lone one.
                total = self._original.weights @ self._emphasis**2
                penalty = choice.weight_penalties * total / (2 * self._scale)
                w = solve(self._median_problem(design, penalty, w))
            y, kept, scale = self.sample.y, self._kept, self._scale
            self._clean(design @ w, len(w))
            if self._loss.is_trimmed:
                is_settled = np.mean(kept != self._kept) < 0.005
            else:
                change = self.sample.weights @ (y - self.sample.y) ** 2
                is_settled = change <= (0.1 * scale) ** 2
            if is_settled or not self._scale:
                break
            choice = choose_model(self.sample, basis, self._rules)
        return choice

    def plan(self, basis: Basis) -> Plan:
        """Choose a model, and carry its penalty over to the user's loss."""
        choice, loss = self._settle(basis), self._loss
        if loss.is_quadratic:
            return Plan(choice, loss)
        design, ridge = self._ridge(basis, choice)
        limits = monotone_constraint(choice.terms, self._rules.directions)
        start = replace(ridge, constraint=limits).least_squares()
        residuals = ridge.residuals(start)
        # A constraint that the data break leaves larger residuals than the noise.
        is_constrained = self._rules.directions.any()
        misfit = robust_scale(residuals, self.sample.weights) if is_constrained else 0
        loss = loss.with_scale(max(self._scale, misfit))
        y, weights = self._original.y[self._kept], self._original.weights[self._kept]
        weights = weights / weights.sum()
        perfect, actual = loss.evaluate(y, np.stack([y, y - residuals]), weights)
        squared = float(self.sample.weights @ residuals**2)
        scale = (float(actual) - float(perfect)) / squared if squared else 0.0
        scale = scale if 0 < scale < np.inf else 0.0
        if loss.quantile_level in (None, 0.5):
            return Plan(choice, loss, scale, start)

        # Add the residuals' sizes, so that terms for the spread are chosen too.
        sizes = np.abs(residuals)
        factor = weighted_quantile(residuals, weights, loss.quantile_level)
        factor /= weights @ sizes or 1.0
        choice = choose_model(
            replace(self.sample, y=self.sample.y + factor * sizes), basis, self._rules
        )
        design, ridge = self._ridge(basis, choice)
        start, penalty = ridge.least_squares(), scale * choice.weight_penalties
        problem = Problem(design, y, weights, loss, Constraint(), penalty, start)
        shift = _coverage_shift(problem) if self._rules.alpha is None else 0.0
        return Plan(choice, loss, scale, start, shift)


def _coverage_shift(problem: Problem) -> float:
    """Return how far a quantile fit falls short on rows that it has not seen.

    The fit bends to its own rows, so that it covers too few fresh ones.
    """
    n_rows = len(problem.y)
    if not 2 * _N_FOLDS <= n_rows <= 200 * problem.n_weights:
        return 0.0
    residuals = np.empty(n_rows)
    for fold in range(_N_FOLDS):
        held_out = np.arange(n_rows) % _N_FOLDS == fold
        w = solve(problem.take(~held_out))
        residuals[held_out] = problem.take(held_out).residuals(w)
    level = problem.loss.quantile_level
    return float(weighted_quantile(residuals, problem.sample_weight, level))


def _emphasis(sample: Sample, loss: Loss) -> Floats:
    """Return how much an error on each row counts, which varies under MAPE."""
    if not isinstance(loss, PiecewiseLinearLoss):
        return np.ones(len(sample.y))
    slopes = np.add(*loss.slopes(sample.y)) * np.ones(len(sample.y))
    return np.minimum(slopes / weighted_quantile(slopes, sample.weights, 0.9), 1)
