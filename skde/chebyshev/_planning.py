"""Everything that is settled before the search: scaling, terms and penalties."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev._basis import Basis
from skde.chebyshev._scaling import quantile_knots
from skde.chebyshev._selection import MAX_ROWS, draw_sample, prefers_warp
from skde.chebyshev._standin import Plan, StandIn
from skde.chebyshev._terms import TermRules
from skde.losses import Loss


def plan_targets(
    X: Floats,
    Y: Floats,
    weights: Floats,
    losses: list[Loss],
    rules: TermRules,
    scaling: str,
    plain: Basis,
) -> tuple[str, Basis, list[Plan]]:
    """Return the scaling that the targets share, its basis, and a plan for each."""
    samples = draw_sample(X, Y, weights)
    if scaling == "auto" and rules.is_curve:
        scaling = "minmax"
    basis = plain
    if scaling != "minmax":
        knots = quantile_knots(samples[0].X, samples[0].weights, plain.knots.T)
        basis = Basis(*knots, plain.extrapolation)
    stand_ins = [
        StandIn(sample, loss, basis, rules)
        for sample, loss in zip(samples, losses, strict=True)
    ]
    if scaling == "auto":
        warp = prefers_warp([each.sample for each in stand_ins], plain, basis, rules)
        scaling, basis = ("quantile", basis) if warp else ("minmax", plain)

    plans = [stand_in.plan(basis) for stand_in in stand_ins]
    if rules.alpha is None and len(X) > MAX_ROWS:
        plans = [_for_more_rows(plan, MAX_ROWS / len(X)) for plan in plans]
    return scaling, basis, plans


def _for_more_rows(plan: Plan, share: float) -> Plan:
    """Weaken the guards against noise that were set on this share of the rows."""
    choice = replace(plan.choice, alpha=share * plan.choice.alpha)
    return replace(plan, choice=choice, shift=share * plan.shift)


def shared_terms(plans: list[Plan]) -> Ints:
    """Return the terms that any target uses, the simplest first."""
    terms = np.unique(np.vstack([plan.choice.terms for plan in plans]), axis=0)[::-1]
    return terms[np.lexsort((terms.sum(axis=1), np.count_nonzero(terms, axis=1)))]
