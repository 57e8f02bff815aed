"""Carry a model that was chosen by least squares over to the user's loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skde._held_out import fold_masks
from skde._utils import Floats, robust_scale, weighted_quantile
from skde._weights import Constraint, Method, Problem
from skde.chebyshev.model import Bases, Terms, monotone_constraint
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import select_terms
from skde.chebyshev.selection._validate import N_FOLDS
from skde.chebyshev.selection._working import WorkingData
from skde.losses import SquaredError


class Choice(NamedTuple):
    """What to fit to one target on all the rows."""

    model: Candidate
    #: The sample with its real targets, and the loss with any scale that it takes.
    observed: WorkingData
    method: Method
    alpha: float
    #: The loss per unit of squared error, by which the penalty is multiplied.
    scale: float
    start: Floats | None
    rules: TermRules
    #: What to add to the intercept after the fit.
    shift: float = 0.0
    report: Sequence[dict[str, Any]] = ()
    #: The column of dates along which a line's residuals are autocorrelated, if any.
    time: int | None = None

    @property
    def bases(self) -> Bases:
        return self.model.data.bases

    @property
    def terms(self) -> Terms:
        """The model's, and then those of any random intercepts."""
        terms, levels = self.model.terms, self.model.data.levels
        return Terms.of(terms.listed() + levels.terms.listed()) if levels else terms


def for_quantile(
    model: Candidate, observed: WorkingData, method: Method, rules: TermRules
) -> Candidate:
    """Select again with the residuals' sizes added, so that the spread gets terms."""
    if method.level in (None, 0.5):
        return model
    data, residuals = model.data, _least_squares(model)[1]
    weights, raised = observed.take(data.weights > 0).weights, data.y.copy()
    sizes = np.abs(residuals) / (weights @ np.abs(residuals) or 1.0)
    raised[data.weights > 0] += (
        weighted_quantile(residuals, weights, method.level) * sizes
    )
    data = replace(data, y=raised, residuals=residuals)
    return select_terms(data, rules)


def transfer(
    model: Candidate, observed: WorkingData, method: Method, rules: TermRules
) -> Choice:
    """Return the final fit's problem. Its penalty weighs as it did in the choice."""
    data, observed = model.data, replace(observed, bases=model.data.bases)
    # A penalty that was set on a share of the rows is too large for all of them.
    share = data.share if rules.alpha is None else 1.0
    if method.is_glm:
        start = None if data.family.is_quadratic else model.glm.coef.ravel()
        alpha = share * model.alpha
        return Choice(model, observed, method, alpha, data.information, start, rules)

    shifted = data.levels.shift(observed) if data.levels else observed
    kept, weights = shifted.take(data.weights > 0), data.counted().weights
    start, residuals = _least_squares(model)
    residuals = residuals if data.residuals is None else data.residuals
    # A constraint that the data break leaves larger residuals than the noise.
    is_measured = data.noise and not rules.directions.any()
    noise = max(data.noise, 0 if is_measured else robust_scale(residuals, weights))
    method = method.without_outliers() if data.is_noiseless else method
    method, scale, shift = method.with_scale(lambda: noise), 0.0, 0.0
    if squared := float(weights @ residuals**2):
        # A noiseless fit's residuals are far below its penalty. Measured on them, a
        # loss with a kink would be so steep that the penalty ruled the fit.
        size = max(squared, float(model.penalties @ start**2))
        trials = np.stack([kept.y, kept.y - residuals * np.sqrt(size / squared)])
        trials += kept.subtracted
        perfect, actual = map(
            float, method.loss.evaluate(trials[0], trials, kept.weights)
        )
        scale = (actual - perfect) / size if perfect < actual < np.inf else 0.0
    if data.residuals is not None and rules.alpha is None:
        rows = data.design(model.terms), shifted.y, shifted.weights
        problem = Problem(
            *rows, method.loss, Constraint(), scale * model.penalties, start
        )
        shift = share * _undercoverage(problem, method, data)
    return Choice(
        model, observed, method, share * model.alpha, scale, start, rules, shift
    )


def _least_squares(model: Candidate) -> tuple[Floats, Floats]:
    """Return the constrained coefficients, and the residuals of the rows that count."""
    data, limits = model.data.counted(), monotone_constraint(model.expansion)
    rows = data.design(model.terms), data.y, data.weights
    coef = Problem(*rows, SquaredError(), limits, model.penalties).least_squares()
    return coef, data.y - rows[0] @ coef


def _undercoverage(problem: Problem, method: Method, data: WorkingData) -> float:
    """Return how far a quantile fit falls short on new units, by cross-fitting.

    The fit bends to its own rows, so that it covers too few fresh ones.
    """
    if data.n_units < 2 * N_FOLDS or data.n_effective > 200 * problem.n_weights:
        return 0.0
    residuals = np.empty(len(problem.y))
    # The units are sorted, so neighbours go to different folds.
    for units in fold_masks(np.arange(data.n_units) // N_FOLDS, N_FOLDS):
        held_out = units[data.units]
        coef = method.solve(problem.take(~held_out))
        residuals[held_out] = problem.take(held_out).residuals(coef)
    return float(weighted_quantile(residuals, problem.sample_weight, method.level))
