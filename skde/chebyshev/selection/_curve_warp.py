"""Choose the warp of a curve's one column, or none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from skde._utils import Floats, weighted_quantile
from skde.chebyshev.model import Bases, warp
from skde.chebyshev.selection._curve import (
    STAGES,
    Rated,
    best_curve,
    charged,
    highest_degree,
    inner_error,
    rate_degrees,
)
from skde.chebyshev.selection._evidence import design_effect
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._validate import Report
from skde.chebyshev.selection._warps import logarithm
from skde.chebyshev.selection._working import WorkingData

#: The deviance that a curve's warp must remove, less this much for each factor of e
#: by which it spreads out the typical row.
_COST_OF_WARP, _CREDIT_FOR_SPREADING = 16, 30


def choose_warp(data: WorkingData, rules: TermRules, report: Report) -> Bases:
    """Return the one column's bases, with the likeliest warp if it beats no warp."""

    def is_exact(rated: Rated) -> bool:
        return inner_error(rated.model) <= (1e-9 * data.spread) ** 2

    def warped(warps: Floats) -> WorkingData:
        return replace(data, bases=replace(data.bases, scaling="smooth", warps=warps))

    if is_exact(first := best_curve(data, rules.limited(STAGES[0]))):
        return data.bases
    effect, tried, rough = design_effect(first.model), [], []
    degrees = sorted({highest_degree(rules.limited(d)) for d in (3, STAGES[0])})

    def rate_roughly(warps: Floats) -> float:
        # Half the cost goes with the likelihood, and half with the held-out errors.
        best = min(rate_degrees(warped(warps), degrees, effect))
        cost = _cost(data, warps)
        tried.append(warps)
        rough.append([best.deviance + cost / 2, charged(best, effect).deviance + cost])
        return rough[-1][0]

    _try_warps(data, rate_roughly)
    # Either rough score can be fooled, so the winner of each is rated in full.
    finalists = [tried[i] for i in np.unique(np.argmin(rough, axis=0))]
    rated = [best_curve(warped(warps), rules, effect) for warps in finalists]
    totals = [
        r.deviance + _cost(data, w) for r, w in zip(rated, finalists, strict=True)
    ]
    bent = rated[np.argmin(totals)].model
    # Without the warp, a curve has to do as well on not many more terms.
    straight = best_curve(
        data, rules.limited(max(STAGES[1], 2 * len(bent.terms))), effect
    )
    is_better = min(totals) < straight.deviance and not is_exact(straight)
    winner = bent if is_better else straight.model
    reason = "the best marginal likelihood and held-out error, with a warp's cost"
    return report.add("scaling", [straight.model, bent], winner, reason).data.bases


def _cost(data: WorkingData, warps: Floats) -> float:
    (centre, width), x = warps[0], data.X[:, 0]
    mean_slope = np.ptp(warp(x, centre, width)) / np.ptp(x)
    slopes = 1 / np.hypot(x - centre, width)
    spreading = data.weights @ np.log(slopes / mean_slope)
    return float(max(_COST_OF_WARP - _CREDIT_FOR_SPREADING * spreading, 2))


def _try_warps(data: WorkingData, rate: Callable[[Floats], float]) -> None:
    """Look for the best logarithm from each end, and rate warps about the middle."""
    plain, x = data.bases, data.X[:, 0]
    levels, span = np.unique(x), np.ptp(plain.knots)
    steps = np.diff(levels) if len(levels) > 1 else np.array([span])
    for end, gap in enumerate((steps[:2].sum(), steps[-2:].sum())):

        def warps(decade: float, end: int = end) -> Floats:
            return logarithm(plain, end, span * 10.0 ** np.array([decade]))

        # From all but straight, to so sharp that the outermost row stands alone.
        nearest = np.log10(gap / span / 100)
        decades = np.linspace(0.5, nearest, int(np.clip(2 - nearest, 3, 8)))
        deviances = [rate(warps(decade)) for decade in decades]
        best = int(np.argmin(deviances))
        if best > 0:
            minimize_scalar(
                lambda decade: rate(warps(decade)),
                bounds=(decades[min(best + 1, len(decades) - 1)], decades[best - 1]),
                options={"xatol": 1e-3, "maxiter": 12},
            )
    if np.ptp(x) < 0.75 * span:
        # It would only squeeze a stretch without rows, and hide the uncertainty there.
        return
    quartiles = weighted_quantile(x, data.weights, [0.25, 0.5, 0.75])
    for width in (np.ptp(quartiles) or np.median(steps)) * np.array([0.15, 0.5, 1.5]):
        rate(np.array([[quartiles[1], width]]))
