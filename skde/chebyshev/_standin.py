"""A least-squares stand-in for the user's loss, on which to choose a model.

Leave-one-out and the marginal likelihood are exact only for squared error. So for
another loss the choice is made on a target changed to matter as it does there.
"""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats, Mask, robust_scale, weighted_quantile
from skde._weights import Constraint, Problem, SearchSettings, fit_weights, solve
from skde.chebyshev._basis import Basis, LazyDesign
from skde.chebyshev._ridge import Choice
from skde.chebyshev._selection import Sample, choose_model
from skde.chebyshev._terms import TermRules
from skde.losses import AbsoluteError, Loss, PiecewiseLinearLoss, SquaredError
from skde.optimize import MDE

_OUTLYING_SCALES = 3.0
_N_ROUNDS = 3
_MAX_PILOT_TERMS = 400


@dataclass(frozen=True)
class Plan:
    """A choice, with what the final fit under the user's loss needs from it."""

    choice: Choice
    loss: Loss
    #: Turns a penalty on squared error into the loss's units.
    penalty_scale: float = 1.0
    start: Floats | None = None


class StandIn:
    """The sample with its outliers pulled in or, under a trimmed loss, left out."""

    def __init__(
        self, sample: Sample, loss: Loss, basis: Basis, rules: TermRules
    ) -> None:
        self._original, self._loss, self._rules = sample, loss, rules
        self._emphasis = _emphasis(sample, loss)
        self.sample = sample
        self._scale = np.inf
        self._kept: Mask = np.ones(len(sample.y), dtype=bool)
        if loss.is_robust:
            self._clean(_pilot_prediction(sample, loss, basis, rules))

    def _clean(self, prediction: Floats) -> None:
        """Limit the residuals from a prediction."""
        X, y, weights = self._original.X, self._original.y, self._original.weights
        residuals = (y - prediction) * self._emphasis
        # Never larger than before, or many outliers would widen it round by round.
        self._scale = min(self._scale, robust_scale(residuals, weights))
        limit = _OUTLYING_SCALES * self._scale
        inside = np.abs(residuals) <= limit
        if self._loss.is_trimmed:
            self._kept = inside
        y = np.where(
            inside, y, prediction + np.sign(residuals) * limit / self._emphasis
        )
        emphasised = (weights * self._emphasis**2)[self._kept]
        self.sample = Sample(
            X[self._kept], y[self._kept], emphasised / emphasised.sum()
        )

    def plan(self, basis: Basis) -> Plan:
        loss, rules = self._loss, self._rules
        choice = choose_model(self.sample, basis, rules)
        if loss.is_quadratic:
            return Plan(choice, loss)
        for _ in range(_N_ROUNDS - 1 if loss.is_robust else 0):
            design = LazyDesign(self._original.X, basis, choice.terms)[:]
            prediction = design @ _ridge(self.sample, basis, choice).least_squares()
            # A row must not vouch for itself, where the others can predict it.
            fitted = prediction[self._kept]
            left_out = self.sample.y - choice.errors
            reach = 10 * np.abs(self.sample.y - fitted)
            prediction[self._kept] = left_out.clip(fitted - reach, fitted + reach)
            self._clean(prediction)
            choice = choose_model(self.sample, basis, rules)

        ridge = _ridge(self.sample, basis, choice)
        start = ridge.least_squares()
        residuals = ridge.residuals(start)
        if loss.quantile_level is not None:
            choice = choose_model(self._quantile_sample(residuals), basis, rules)
            start = _ridge(self.sample, basis, choice).least_squares()

        weights = self._original.weights[self._kept]
        weights = weights / weights.sum()
        loss = loss.with_scale(self._scale)
        y = self._original.y[self._kept]
        perfect, actual = loss.evaluate(y, np.stack([y, y - residuals]), weights)
        squared = self.sample.weights @ residuals**2
        scale = (actual - perfect) / squared if squared > 0 else 0.0
        return Plan(choice, loss, scale if 0 < scale < np.inf else 0.0, start)

    def _quantile_sample(self, residuals: Floats) -> Sample:
        """Add the residuals' sizes, so that terms for the spread are chosen too."""
        sample, sizes = self.sample, np.abs(residuals)
        shift = weighted_quantile(residuals, sample.weights, self._loss.quantile_level)
        factor = shift / (sample.weights @ sizes or 1.0)
        return replace(sample, y=sample.y + factor * sizes)


def _emphasis(sample: Sample, loss: Loss) -> Floats:
    """Return how much more than usual an error costs on each row, as under MAPE."""
    if not isinstance(loss, PiecewiseLinearLoss):
        return np.ones(len(sample.y))
    slopes = np.add(*loss.slopes(sample.y)) * np.ones(len(sample.y))
    return np.minimum(slopes / weighted_quantile(slopes, sample.weights, 0.9), 1)


def _ridge(sample: Sample, basis: Basis, choice: Choice) -> Problem:
    design = LazyDesign(sample.X, basis, choice.terms)[:]
    penalty = choice.alpha * np.r_[0, choice.penalty]
    return Problem(
        design, sample.y, sample.weights, SquaredError(), Constraint(), penalty
    )


def _pilot_prediction(
    sample: Sample, loss: Loss, basis: Basis, rules: TermRules
) -> Floats:
    """Fit a modest additive model that outliers cannot pull."""
    n_features = int(np.count_nonzero(rules.degree_caps)) or 1
    affordable = min(len(sample.y) // 10, _MAX_PILOT_TERMS) // n_features
    terms = rules.main_effects(min(max(affordable, 1), rules.degree or 8, 8))
    design = LazyDesign(sample.X, basis, terms[: rules.max_terms // 2])[:]
    centre = weighted_quantile(sample.y, sample.weights, 0.5)
    spread = robust_scale(sample.y - centre, sample.weights)
    if spread == 0:
        return sample.y
    # Light, but enough that the fit cannot swing out to a lone row.
    variances = np.var(design[:, 1:], axis=0)
    degrees = terms[: len(variances)].sum(axis=1)
    penalty = np.r_[0, 0.1 * degrees**2 * variances] / len(sample.y)
    y = (sample.y - centre) / spread
    problem = Problem(design, y, sample.weights, AbsoluteError(), Constraint(), penalty)
    w = solve(replace(problem, start=np.zeros(len(penalty))))
    if loss.is_trimmed:
        scale = robust_scale(problem.residuals(w), sample.weights)
        trimmed = replace(problem, loss=loss, penalty=scale * penalty / 10, start=w)
        settings = SearchSettings(MDE(), 1, 0, True, np.random.default_rng(0))
        w = fit_weights(trimmed, settings).weights
    return centre + spread * (design @ w)
