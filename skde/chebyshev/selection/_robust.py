"""Keep the rows that a loss forgives from steering the choice of a model."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats, Ints, robust_scale, weighted_quantile
from skde._weights import MEDIAN, Constraint, Method, Problem
from skde.chebyshev.selection._curve import held_out_error
from skde.chebyshev.selection._ridge import Ridge, rounding
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._terms import select_terms, usable_features
from skde.chebyshev.selection._working import WorkingData

_MAX_ROUNDS = 6
_MAX_PILOT_TERMS = 400
#: As shares of the target's spread: residuals that show no noise, and those that may
#: come from rounding if none stands out.
_NOISELESS, _ROUNDED = 1e-4, 1e-2
#: Least squares must predict this many times as well as the pilot to replace it.
_CLEAR_LEAD = 4
#: A fit nearly interpolates if one less its usual leverage is below this.
_SUPPLE = 0.3
_FREE = Constraint()


def pilot(data: WorkingData, method: Method, rules: TermRules) -> WorkingData:
    """Temper the target by a modest additive model that outliers cannot pull."""
    if not data.family.is_quadratic:
        return data
    median = weighted_quantile(data.y, data.weights, 0.5)
    spread = robust_scale(data.y - median, data.weights)
    if spread == 0 or not method.is_robust(data.y, data.weights):
        return replace(data, weights=method.square_weights(data.weights))
    features = usable_features(data, rules)
    affordable = min(len(data.y) // 10, _MAX_PILOT_TERMS) // max(len(features), 1)
    top = min(max(affordable, 1), rules.degree or 8, 8)
    # A curve that is more supple than it need be dips into runs of outliers.
    degrees = range(1, top + 1) if rules.is_curve else [top]
    tempered, cost = {}, 2 * method.inefficiency / data.n_effective
    narrowed = rules.narrow(features)
    for degree in degrees:
        terms = narrowed.main_effects(degree, rules.max_marks)[: rules.room // 2]
        design = data.narrow(features).design(terms)
        w = _pilot_weights(data, method, design, narrowed.sizes(terms), median, spread)
        tempered[degree] = data.tempered(method, design @ w, len(w))
    return tempered[min(degrees, key=lambda d: tempered[d].noise * (1 + cost) ** d)]


def _pilot_weights(
    data: WorkingData,
    method: Method,
    design: Floats,
    degrees: Ints,
    median: float,
    spread: float,
) -> Floats:
    # Light, but enough that the fit cannot swing out to a lone row.
    penalty = np.r_[0, degrees**2] * np.var(design, axis=0)
    penalty /= 10 * len(data.y) * spread
    start = median * np.eye(1, len(penalty))[0]
    weights = data.weights * method.emphasis(data.y, data.weights)
    problem = Problem(design, data.y, weights, MEDIAN.loss, _FREE, penalty, start)
    return method.pilot(problem, MEDIAN.solve(problem))


def outdo_pilot(
    observed: WorkingData, piloted: WorkingData, method: Method, rules: TermRules
) -> WorkingData | None:
    """Temper a curve by its least-squares fit, if the pilot was too stiff for it.

    A curve without noise has no outliers, and comes back as it is.
    """
    if not piloted.noise:
        return None
    fit = Ridge(observed, select_terms(observed, rules))
    error = held_out_error(observed, fit.model) - 100 * rounding(observed.y)
    usual = 10 * robust_scale(fit.residuals, observed.weights) / observed.spread
    if (
        np.abs(fit.residuals).max()
        <= np.clip(usual, _NOISELESS, _ROUNDED) * observed.spread
    ):
        return (
            replace(observed, is_noiseless=True) if error < piloted.noise**2 else None
        )
    if error * _CLEAR_LEAD**2 > piloted.noise**2:
        return None
    return observed.tempered(method, observed.y - fit.residuals, 0)


def settle(
    observed: WorkingData, data: WorkingData, method: Method, rules: TermRules
) -> tuple[Selection, WorkingData]:
    """Choose and temper in turn, as what looked outlying may be a sharp effect."""
    model = select_terms(data, rules)
    for _ in range(_MAX_ROUNDS if data.noise else 0):
        prediction = _resistant_fit(observed, data, model, method)
        earlier = data
        data = observed.tempered(method, prediction, len(model.terms) + 1)
        if data.resembles(earlier) or not data.noise:
            break
        model = select_terms(data, rules)
    return model, data


def _resistant_fit(
    observed: WorkingData, data: WorkingData, model: Selection, method: Method
) -> Floats:
    fit, design = Ridge(data, model), model.expansion(data.bases).design(data.X)
    if data.X.shape[1] > 1 and np.median(fit.spare) < _SUPPLE:
        # It could meet any row, so only the others can say where a row belongs.
        return data.y - fit.left_out
    if method.ignores_outliers:
        return design @ fit.weights
    # A median follows most rows however far away, and ignores a lone one.
    emphasis = method.emphasis(observed.y, observed.weights)
    weights = observed.weights * emphasis
    penalty = model.weight_penalties * (weights @ emphasis) / (2 * data.noise)
    y, weights = observed.y, weights * (data.weights > 0)
    return design @ MEDIAN.solve(
        Problem(design, y, weights, MEDIAN.loss, _FREE, penalty, fit.weights)
    )
