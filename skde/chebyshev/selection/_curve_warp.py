"""Choose the warp of a curve's one column, or none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from skde._utils import Floats, weighted_quantile
from skde.chebyshev._features import warp
from skde.chebyshev.selection._curve import (
    STAGES,
    Rated,
    best_curve,
    charged,
    held_out_error,
    highest_degree,
    rate_degrees,
)
from skde.chebyshev.selection._evidence import inflation
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._warps import (
    logarithm,
    smoothly_warped,
)
from skde.chebyshev.selection._working import WorkingData

#: The deviance that a curve's warp must remove, less this much for each factor of e
#: by which it spreads out the typical row.
_COST_OF_WARP, _CREDIT_FOR_SPREADING = 16, 30
#: A curve that predicts to this share of its spread has no use for a warp.
_AS_GOOD_AS_EXACT = 1e-9
_MOST_OF_DOMAIN = 0.75


def choose_warp(targets: list[WorkingData], rules: TermRules) -> Floats | None:
    """Return the likeliest warp of the one column, if it beats having none."""
    plain = targets[0].bases

    def is_exact(rated: list[Rated]) -> bool:
        return all(
            held_out_error(data, each.model) <= (_AS_GOOD_AS_EXACT * data.spread) ** 2
            for data, each in zip(targets, rated, strict=True)
        )

    first = [best_curve(data, rules.limited(STAGES[0])) for data in targets]
    if is_exact(first):
        return None
    pairs = [(d, inflation(d, r.model)) for d, r in zip(targets, first, strict=True)]
    degrees = sorted({highest_degree(rules.limited(d)) for d in (3, STAGES[0])})

    tried: list[Floats] = []
    rough: list[Floats] = []

    def warped_by(warps: Floats) -> list[tuple[WorkingData, float]]:
        return [(replace(d, bases=smoothly_warped(plain, warps)), f) for d, f in pairs]

    def rate_roughly(warps: Floats) -> float:
        # Half the cost goes with the likelihood, and half with the held-out errors.
        totals = _cost(targets[0], warps) * np.array([0.5, 1])
        for data, factor in warped_by(warps):
            best = min(rate_degrees(data, degrees, factor))
            totals += best.deviance, charged(data, best, factor).deviance
        tried.append(warps)
        rough.append(totals)
        return float(totals[0])

    _try_warps(targets[0], rate_roughly)
    # Either rough score can be fooled, so the winner of each is rated in full.
    finalists = {
        i: [best_curve(data, rules, f) for data, f in warped_by(tried[i])]
        for i in np.unique(np.argmin(rough, axis=0)).tolist()
    }
    totals = {
        i: sum(each.deviance for each in rated) + _cost(targets[0], tried[i])
        for i, rated in finalists.items()
    }
    winner = min(totals, key=totals.__getitem__)
    warped = finalists[winner]
    # Without the warp, a curve has to do as well on not many more terms.
    degree = max(STAGES[1], *(2 * len(each.model.terms) for each in warped))
    straight = [best_curve(data, rules.limited(degree), f) for data, f in pairs]
    is_better = totals[winner] < sum(each.deviance for each in straight)
    return tried[winner] if is_better and not is_exact(straight) else None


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
    if np.ptp(x) < _MOST_OF_DOMAIN * span:
        # It would only squeeze a stretch that has no rows, and hide the doubt there.
        return
    quartiles = weighted_quantile(x, data.weights, [0.25, 0.5, 0.75])
    for width in (np.ptp(quartiles) or np.median(steps)) * np.array([0.15, 0.5, 1.5]):
        rate(np.array([[quartiles[1], width]]))
