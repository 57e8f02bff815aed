"""Choose the degree and the penalty when only one feature varies."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev._features import polynomials
from skde.chebyshev.selection._evidence import Evidence, inflation
from skde.chebyshev.selection._ridge import Ridge, rounding, smallest_adequate
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._working import WorkingData

_DEGREES = (*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160)
_DEGREES += (200, 250, 320, 400, 500, 640, 800, 1000)
#: The degrees are tried in stages, which end at these.
STAGES = (32, 80, 160, 320, 640, 1000)
#: A term's penalty is its degree to one of these powers. Each costs some deviance,
#: as most curves are smooth.
_COST_OF_POWER = {8: 1, 6: 0, 4: 2, 3: 3, 2: 5}
#: A series that stops short claims to know the rest, so that costs some too.
_COST_OF_CUT = 8
_POWERS_OF_CUT = (8, 4, 2)
#: The rows have next to no say in a term that has this penalty.
_HOPELESS_PENALTY = 100
_N_GAPS = 20
_FEW_ROWS = 8


class Rated(NamedTuple):
    """A model and its deviance, by which these sort."""

    deviance: float
    power: int
    degree: int
    model: Selection


def _terms(degree: int) -> Ints:
    return np.arange(1, degree + 1)[:, None]


def _penalty(degree: int, power: int) -> Floats:
    """The straight line is free."""
    return np.r_[0, np.arange(2.0, degree + 1) ** power]


def choose_curve(data: WorkingData, rules: TermRules) -> Selection:
    """Choose a model of the one column that the data have."""
    if rules.alpha is not None:
        top = min(int(rules.degree_caps[0]), rules.degree or min(160, rules.max_terms))
        degrees = {top} if rules.degree else {min(d, top) for d in _DEGREES}
        models = [
            Selection(_terms(d), _penalty(d, 8), rules.alpha) for d in sorted(degrees)
        ]
        return smallest_adequate(data, models)
    model = best_curve(data, rules).model
    if (factor := inflation(data, model)) > 1.05:
        model = best_curve(data, rules, factor).model
    return model


def highest_degree(rules: TermRules) -> int:
    # A penalised degree beyond the number of rows swings less between them.
    cap = int(rules.degree_caps[0])
    return min(4 * cap if cap > 2 else cap, MAX_DEGREE, rules.max_terms)


def best_curve(data: WorkingData, rules: TermRules, factor: float = 1.0) -> Rated:
    """Return the best model, where ``factor`` rows are worth one independent row.

    The likelihood is steady, but trusts the penalty's form. So the likeliest model
    of each power and stage is also charged for its errors on held-out units.
    """
    if rules.degree:
        rated = rate_degrees(data, [min(rules.degree, rules.degree_caps[0])], factor)
    else:
        rated = _rate_in_stages(data, highest_degree(rules), factor)
    finalists = {
        (each.power, bisect_left(STAGES, each.degree)): each
        for each in sorted(rated, reverse=True)
    }

    return min(charged(data, each, factor) for each in finalists.values())


def charged(data: WorkingData, rated: Rated, factor: float) -> Rated:
    """Add the deviance of the model's errors on held-out units."""
    error = np.log(held_out_error(data, rated.model) + 100 * rounding(data.y))
    deviance = rated.deviance + (len(data.pooled().y) - 2) * error / factor
    return rated._replace(deviance=deviance)


def _rate_in_stages(data: WorkingData, limit: int, factor: float) -> list[Rated]:
    """Go on to higher degrees while the highest matter, or the residuals are smooth."""
    degrees, rated, done = sorted({min(d, limit) for d in _DEGREES}), [], 0
    for stage in STAGES:
        fresh = rate_degrees(data, [d for d in degrees if done < d <= stage], factor)
        rated += [each._replace(model=_pruned(each.model)) for each in fresh]
        done, model = stage, min(rated).model
        is_full = len(model.terms) > done / 2 and model.weight_penalties[-1] < 3
        if done >= limit or not (is_full or _leaves_pattern(data, model)):
            break
    return rated


def rate_degrees(data: WorkingData, degrees: list[int], factor: float) -> list[Rated]:
    """Rate each power at the last of the degrees, and some at each of the others."""
    points, precisions = _points_in_gaps(data)
    gaps = (polynomials(points, degrees[-1]) * np.sqrt(precisions)).T
    evidence = Evidence(data, _terms(degrees[-1]), 1, factor, gaps)
    rated = []
    for degree in degrees:
        is_cut = degree < degrees[-1]
        for power in _POWERS_OF_CUT if is_cut else _COST_OF_POWER:
            deviance, model = evidence.rate(_penalty(degree, power))
            deviance += _COST_OF_CUT * is_cut + _COST_OF_POWER[power]
            rated.append(Rated(deviance, power, degree, model))
    return rated


def _pruned(model: Selection) -> Selection:
    kept = model.alpha * model.penalty < _HOPELESS_PENALTY
    return replace(model, terms=model.terms[kept], penalty=model.penalty[kept])


def held_out_error(data: WorkingData, model: Selection) -> float:
    """Return the squared error on the inner units; the ends would be extrapolated."""
    data = data.pooled()
    x = data.X[:, 0]
    weights = data.weights * (x.min() < x) * (x < x.max())
    *others, worst = np.sort(np.r_[0, weights * Ridge(data, model).left_out ** 2])
    # So is the last row before a wide gap, which may not outweigh all others by much.
    is_limited = len(others) > _FEW_ROWS
    return float(
        np.sum(others) + min(worst, 30 * np.sum(others) if is_limited else np.inf)
    )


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


def _leaves_pattern(data: WorkingData, model: Selection) -> bool:
    data = data.pooled()
    residuals = Ridge(data, model).residuals * np.sqrt(data.weights)
    if residuals @ residuals < 100 * rounding(data.y):
        return False
    by_chance = 4 * np.sqrt(data.inefficiency / len(data.y))
    return bool(neighbour_likeness(data.X[:, 0], residuals) > by_chance)


def neighbour_likeness(x: Floats, residuals: Floats) -> float:
    """Return the size of the correlation between residuals at neighbouring ``x``."""
    order = x.argsort(kind="stable")
    is_step, ordered = np.diff(x[order]) > 0, residuals[order]
    before, after = ordered[:-1][is_step], ordered[1:][is_step]
    return float(abs(2 * before @ after) / (before @ before + after @ after or 1.0))
