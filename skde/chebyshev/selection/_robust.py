"""Winsorise the targets, so that rows that a loss forgives do not steer the choice."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skde._utils import Floats, robust_scale, weighted_quantile
from skde._weights import MEDIAN, Constraint, Method, Problem, Robustness
from skde.chebyshev.model import Bases
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._curve import STAGES, inner_error
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import select_terms, usable_features
from skde.chebyshev.selection._working import WorkingData

#: Residuals are limited to so many robust standard deviations.
_OUTLYING = 3.0
_MAX_ROUNDS = 6
_MAX_PILOT_TERMS, _MAX_PILOT_DEGREE = 400, 8


def winsorized_start(
    observed: WorkingData,
    robustness: Robustness,
    rules: TermRules,
    choose_scaling: Callable[[WorkingData, TermRules], Bases],
) -> WorkingData:
    """Return the data that should steer the choice, under the best scaling."""
    data = _by_additive_fit(observed, robustness, rules)
    if rules.is_curve and rules.is_open and data.noise:
        brief = rules.limited(STAGES[2])
        observed = replace(observed, bases=choose_scaling(observed, brief))
        if better := _by_least_squares(
            select_terms(observed, brief), robustness, data.noise
        ):
            return better
    return replace(data, bases=choose_scaling(data, rules))


def refit_winsorized(
    model: Candidate, observed: WorkingData, robustness: Robustness, rules: TermRules
) -> Candidate:
    """Winsorise and select in turn, as what looked outlying may be a sharp effect."""
    for _ in range(_MAX_ROUNDS if model.data.noise else 0):
        earlier, prediction = model.data, _resistant_fit(model, observed, robustness)
        data = _winsorized(observed, robustness, prediction, len(model.terms) + 1)
        kept, was_kept = data.weights > 0, earlier.weights > 0
        change = (data.weights * was_kept) @ (data.y - earlier.y) ** 2
        is_same = (
            change <= (0.1 * earlier.noise) ** 2 and np.mean(kept != was_kept) < 0.005
        )
        if is_same or not data.noise:
            return model.on(data)
        model = select_terms(data, rules)
    return model


def winsorized_by(model: Candidate, rows: WorkingData, method: Method) -> WorkingData:
    """Weight and winsorise any rows, by the model and by its levels' held-out fits."""
    robustness = method.robustness(rows.y + rows.subtracted, rows.weights)
    if not model.data.noise:
        return replace(rows, weights=robustness.weights)
    prediction = replace(model.expansion, coef=model.glm.coef.T)(rows.X)
    if levels := model.data.levels:
        prediction += levels.held_out[rows.rows]
    return _winsorized(rows, robustness, prediction[:, 0], 0)


def _winsorized(
    data: WorkingData, robustness: Robustness, prediction: Floats, n_coefficients: int
) -> WorkingData:
    """Limit the residuals from a fit, and drop the rows that the loss would ignore."""
    y, weights = data.y, data.weights
    emphasis = robustness.emphasis
    residuals = (y - prediction) * emphasis
    sizes, telling = np.abs(residuals), np.ones(len(y), dtype=bool)
    # Rows that the fit passes through say nothing about the noise.
    exact = np.flatnonzero(sizes < 1e-6 * robust_scale(y - np.median(y), weights))
    telling[exact[: min(n_coefficients, len(y) - 1)]] = False
    noise = robust_scale(sizes[telling], weights[telling])
    signs = robustness.ignored_signs if data.X.shape[1] == 1 else ()
    is_ignorable = robustness.ignores_outliers | np.isin(np.sign(residuals), signs)
    is_outlying = sizes > _OUTLYING * noise
    limited = prediction + np.sign(residuals) * _OUTLYING * noise / emphasis
    weights = weights * emphasis**2 * ~(is_ignorable & is_outlying)
    return replace(
        data,
        y=np.where(is_outlying, limited, y),
        weights=weights / weights.sum(),
        noise=noise,
        inefficiency=robustness.inefficiency,
    )


def _by_additive_fit(
    data: WorkingData, robustness: Robustness, rules: TermRules
) -> WorkingData:
    """Winsorise by a modest additive model that outliers cannot pull."""
    if not robustness.is_robust:
        return replace(data, weights=robustness.weights)
    median = weighted_quantile(data.y, data.weights, 0.5)
    spread = robust_scale(data.y - median, data.weights)
    if spread == 0:
        return data
    features = usable_features(data, rules)
    affordable = min(len(data.y) // 10, _MAX_PILOT_TERMS) // max(len(features), 1)
    top = min(max(affordable, 1), rules.degree or _MAX_PILOT_DEGREE, _MAX_PILOT_DEGREE)
    weights = data.weights * robustness.emphasis
    found, cost = {}, 2 * robustness.inefficiency / data.n_effective
    # A curve that is more flexible than it need be dips into runs of outliers.
    for degree in range(1, top + 1) if rules.is_curve else [top]:
        terms = rules.narrow(features).main_effects(degree, rules.max_indicators)
        terms = terms[: rules.room // 2].renumbered(features)
        design = data.design(terms)
        # Light, but enough that the fit cannot swing out to a lone row.
        penalty = np.r_[0, terms.degrees(rules.bases) ** 2] * np.var(design, axis=0)
        penalty /= 10 * len(data.y) * spread
        start = median * np.eye(1, len(penalty))[0]
        problem = Problem(
            design, data.y, weights, MEDIAN.loss, Constraint(), penalty, start
        )
        coef = robustness.refine(problem, MEDIAN.solve(problem))
        found[degree] = _winsorized(data, robustness, design @ coef, len(coef))
    return found[min(found, key=lambda d: found[d].noise * (1 + cost) ** d)]


def _by_least_squares(
    fit: Candidate, robustness: Robustness, noise: float
) -> WorkingData | None:
    """Winsorise a curve by least squares, if that beats the additive fit's noise.

    A curve without noise has no outliers, and comes back as it is.
    """
    data = fit.data
    error = inner_error(fit) - 100 * data.rounding
    # Larger residuals than the least may come from rounding, if none stands out.
    usual = 10 * robust_scale(fit.residuals, data.weights) / data.spread
    if np.abs(fit.residuals).max() <= np.clip(usual, 1e-4, 1e-2) * data.spread:
        return replace(data, is_noiseless=True) if error < noise**2 else None
    is_clear = error <= (noise / 4) ** 2
    return _winsorized(data, robustness, fit.glm.eta[0], 0) if is_clear else None


def _resistant_fit(
    model: Candidate, observed: WorkingData, robustness: Robustness
) -> Floats:
    data, glm = model.data, model.glm
    if data.X.shape[1] > 1 and np.median(model.leverages) > 0.7:
        # It could meet any row, so only the others can say where a row belongs.
        return glm.eta[0] - model.optimism[0]
    if robustness.ignores_outliers:
        return glm.eta[0]
    # A median follows most rows however far away, and ignores a lone one.
    emphasis = robustness.emphasis
    weights, design = observed.weights * emphasis, data.design(model.terms)
    penalty = model.penalties * (weights @ emphasis) / (2 * data.noise)
    rows = design, observed.y, weights * (data.weights > 0)
    problem = Problem(*rows, MEDIAN.loss, Constraint(), penalty, glm.coef[0])
    return design @ MEDIAN.solve(problem)
