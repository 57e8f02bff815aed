"""Select the degree and the roughness penalty when only one feature varies."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from skde._utils import Floats
from skde.chebyshev.model import Terms, polynomials
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._evidence import Evidence, design_effect
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules
from skde.chebyshev.selection._working import WorkingData

_DEGREES = (*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160)
_DEGREES += (200, 250, 320, 400, 500, 640, 800, 1000)
#: The degrees are tried in stages, which end at these.
STAGES = (32, 80, 160, 320, 640, 1000)
#: A term's penalty is its degree to one of these powers. Each costs some deviance,
#: as most curves are smooth.
_COST_OF_POWER = {8: 1, 6: 0, 4: 2, 3: 3, 2: 5}
#: A truncated series claims to know the rest, so that costs some too.
_COST_OF_TRUNCATION = 8
_N_GAPS = 20


class Rated(NamedTuple):
    """A model and its deviance, which is minus twice its log marginal likelihood."""

    deviance: float
    power: int
    degree: int
    model: Candidate


def _terms(degree: int) -> Terms:
    return Terms.main_effects(0, np.arange(1, degree + 1))


def _penalty(degree: int, power: int) -> Floats:
    """The straight line has no penalty."""
    degrees = np.arange(1.0, degree + 1)
    return degrees**power * (degrees > 1)


def curves_of_rising_degree(
    data: WorkingData, rules: TermRules, alpha: float
) -> list[Candidate]:
    top = min(
        int(rules.degree_caps[0]), rules.degree or min(STAGES[2], rules.max_terms)
    )
    degrees = {top} if rules.degree else {min(d, top) for d in _DEGREES}
    return [
        Candidate("curve", data, _terms(d), _penalty(d, max(_COST_OF_POWER)), alpha)
        for d in sorted(degrees)
    ]


def select_curve(data: WorkingData, rules: TermRules) -> Candidate:
    model = best_curve(data, rules).model
    if (effect := design_effect(model)) > 1.05 * data.inflation:
        model = best_curve(data, rules, effect).model
    return model


def highest_degree(rules: TermRules) -> int:
    # A penalised degree beyond the number of rows swings less between them.
    cap = int(rules.degree_caps[0])
    return min(4 * cap if cap > 2 else cap, MAX_DEGREE, rules.max_terms)


def best_curve(data: WorkingData, rules: TermRules, effect: float = 1.0) -> Rated:
    """Return the best model, where ``effect`` rows are worth one independent row.

    The likelihood is steady, but trusts the penalty's form. So the likeliest model
    of each power and stage is also charged for its errors on held-out units.
    """
    if rules.degree:
        rated = rate_degrees(data, [min(rules.degree, rules.degree_caps[0])], effect)
    else:
        rated = _rate_in_stages(data, highest_degree(rules), effect)
    finalists = {
        (each.power, bisect_left(STAGES, each.degree)): each
        for each in sorted(rated, reverse=True)
    }
    return min(charged(each, effect) for each in finalists.values())


def charged(rated: Rated, effect: float) -> Rated:
    """Add the deviance of the model's errors on held-out units."""
    data = rated.model.data
    error = np.log(inner_error(rated.model) + 100 * data.rounding)
    deviance = rated.deviance + (len(data.pooled().y) - 2) * error / max(
        effect, data.inflation
    )
    return rated._replace(deviance=deviance)


def _rate_in_stages(data: WorkingData, limit: int, effect: float) -> list[Rated]:
    """Go on to higher degrees while the highest matter, or the residuals are smooth."""
    degrees, rated, done = sorted({min(d, limit) for d in _DEGREES}), [], 0
    for stage in STAGES:
        for each in rate_degrees(
            data, [d for d in degrees if done < d <= stage], effect
        ):
            # The rows have next to no say in a term of a larger penalty.
            model = each.model.take(each.model.penalties[1:] < 100)
            rated.append(each._replace(model=model))
        done, model = stage, min(rated).model
        is_full = len(model.terms) > done / 2 and model.penalties[-1] < 3
        if done >= limit or not (is_full or _leaves_pattern(model)):
            break
    return rated


def rate_degrees(data: WorkingData, degrees: list[int], effect: float) -> list[Rated]:
    """Rate each power at the last of the degrees, and some at each of the others."""
    points, precisions = _points_in_gaps(data)
    gaps = (polynomials(points, degrees[-1]) * np.sqrt(precisions)).T
    design = (pooled := data.pooled()).design(_terms(degrees[-1]))
    evidence = Evidence(pooled, design, 1, effect, gaps)
    rated = []
    for degree in degrees:
        terms, is_truncated = _terms(degree), degree < degrees[-1]
        for power in list(_COST_OF_POWER)[:: 1 + is_truncated]:
            deviance, alpha = evidence.rate(penalty := _penalty(degree, power))
            deviance += _COST_OF_TRUNCATION * is_truncated + _COST_OF_POWER[power]
            model = Candidate("curve", data, terms, penalty, alpha)
            rated.append(Rated(deviance, power, degree, model))
    return rated


def inner_error(model: Candidate) -> float:
    """Return the held-out squared error but at the ends, which are extrapolated."""
    data = model.data.pooled()
    x = data.X[:, 0]
    return float(data.weights * (x.min() < x) * (x < x.max()) @ model.on(data).losses)


def _points_in_gaps(data: WorkingData) -> tuple[Floats, Floats]:
    """Return mapped points across the widest stretches that have no rows.

    Also return how much each counts, which is little among rows of little weight.
    """
    mapped, index = np.unique(data.bases.map(data.X)[0], return_inverse=True)
    levels = np.unique(np.r_[-1, mapped, 1])
    # Single precision, so that rounding does not order equal widths.
    widths = -np.diff(np.arccos(levels)).astype(np.float32)
    widest = np.argsort(-widths, kind="stable")[:_N_GAPS]
    inner = np.linspace(levels[widest], levels[widest + 1], 5)[1:-1].ravel()
    points = np.r_[inner, np.setdiff1d(levels, mapped)]
    shares = np.bincount(index, data.weights) / np.bincount(index) * len(index)
    return points, np.minimum(np.interp(points, mapped, shares), 1)


def _leaves_pattern(model: Candidate) -> bool:
    data = model.data.pooled()
    residuals = model.on(data).residuals * np.sqrt(data.weights)
    if residuals @ residuals < 100 * data.rounding or data.inflation > 1:
        return False
    by_chance = 4 * np.sqrt(data.inefficiency / len(data.y))
    return bool(autocorrelation(data.X[:, 0], residuals) > by_chance)


def autocorrelation(x: Floats, residuals: Floats) -> float:
    """Return the size of the correlation between residuals at neighbouring ``x``."""
    order = x.argsort(kind="stable")
    is_step, ordered = np.diff(x[order]) > 0, residuals[order]
    before, after = ordered[:-1][is_step], ordered[1:][is_step]
    return float(abs(2 * before @ after) / (before @ before + after @ after or 1.0))
