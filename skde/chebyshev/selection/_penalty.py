"""Correct the learnt penalties by held-out units."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._validate import Report, simplest_adequate

#: Factors on a penalty for each doubling of its term's degree beyond two; and
#: factors on all of a classifier's.
_SMOOTHER, _WEAKER = (2, 6, 30, 300), 3.0 ** -np.arange(1, 6)


def tune_penalty(
    model: Candidate, rules: TermRules, report: Report
) -> tuple[Candidate, Callable[[Candidate], Candidate]]:
    """Return the model under the best penalties, and how to treat others alike.

    The marginal likelihood assumes even, normal noise, and bends the model to any few
    rows that dominate. For classes that hardly overlap, it penalises far too much.
    """
    data, tried, best = model.data, {1.0: model}, 1.0
    is_classes = data.family.is_for_classes
    is_learnt = rules.alpha is None and not rules.is_curve and len(model.terms)
    for factors in (_SMOOTHER * (not rules.is_fixed), _WEAKER[: 5 * is_classes]):
        for factor in factors if is_learnt and best == 1 else ():
            tried[factor] = _rescaled(model, factor)
            order = sorted(tried, reverse=True)
            # No rows can vouch for a smaller log loss than one in their number.
            losses = [
                np.maximum(tried[f].losses, is_classes / len(data.y)) for f in order
            ]
            # Only a smaller penalty has to do clearly better.
            if (best := order[simplest_adequate(data, losses, factor < 1)]) != factor:
                break
    if len(tried) > 1:
        notes = [f", penalty x{factor:.3g}" for factor in tried]
        reason = "no other had a clearly lower held-out loss"
        report.add("penalty", list(tried.values()), tried[best], reason, notes)
    return tried[best], partial(_rescaled, factor=best)


def _rescaled(model: Candidate, factor: float) -> Candidate:
    if factor <= 1:
        alpha = factor * model.alpha
        return model.penalized(alpha, model.penalty) if factor < 1 else model
    degrees = model.terms.degrees(model.data.bases)
    penalty = model.penalty * factor ** np.log2(np.maximum(degrees / 2, 1))
    least = float(penalty.min(initial=1e300))
    return model.penalized(model.alpha * least, penalty / least)
