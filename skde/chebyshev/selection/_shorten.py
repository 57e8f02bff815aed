"""Keep the effects that are worth reading."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

import numpy as np

from skde.chebyshev.model import Effect
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._effects import eliminate, mean_leverage, with_sub_effects
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._validate import Report, selection_bias

#: Brevity may cost this share of the loss or, if less, of what the model explains.
_BUDGET = 0.015
#: The chi-squared that chance gives a model's weak interactions: in all, and for each.
_LUCK = 4, 0.25
#: Whatever their number, it is at most this much for each row.
_MOST_LUCK = 0.1
#: A model of more effects than this has a smaller budget.
_READABLE = 20


def shorten(model: Candidate, rules: TermRules, report: Report) -> Candidate:
    """Leave out effects that are not significant, the weakest first, within a budget.

    Many of them together can matter, though no one of them does. But interactions that
    together are no more than chance all go.
    """
    if not rules.is_short or rules.is_fixed or model.selector not in ("ARD", "ridge"):
        return model
    loss, steps = model.glm.loss, eliminate(model)
    gain = Candidate.constant(model.data).glm.loss - loss
    budget = _BUDGET * max(min(loss / (1 - mean_leverage(model)), gain), 0)
    strongest = max(steps, key=lambda effect: (steps[effect].strength, -len(effect)))
    needed = with_sub_effects(
        [strongest, *(e for e in steps if steps[e].is_significant)]
    )
    weak = [effect for effect in steps if effect not in needed]
    joint = [effect for effect in weak if len(effect) > 1]
    luck = min(
        _LUCK[0] + _LUCK[1] * len(joint), _MOST_LUCK * model.data.n_effective_rows
    )
    if sum(steps[effect].chi_squared for effect in joint) < luck:
        weak = [effect for effect in weak if len(effect) == 1]
    # A model that stays too long to read gains little by being shorter.
    n_left = len(needed) + np.arange(len(weak), -1, -1)
    shares = np.minimum(_READABLE / n_left, 1) ** 2
    costs = [(0, 0), *((steps[e].cost, steps[e].chi_squared) for e in weak)]
    spent, chi_squared = np.cumsum(costs, axis=0).T
    # As by Akaike's criterion, 2 is what one needless coefficient is expected to gain.
    is_affordable = (spent <= budget * shares) | (chi_squared <= 2 * shares)
    kept = weak[np.flatnonzero(is_affordable)[-1] :]
    wanted = set(with_sub_effects(needed + kept))
    if len(wanted) == len(steps):
        return model
    omitted = sum(step.cost for effect, step in steps.items() if effect not in wanted)
    short = model.take(np.array([each in wanted for each in model.terms.effects()]))
    short = replace(short, omitted=omitted, state=model.state)
    bias = selection_bias(model, model.optimism, model.glm.optimism(model.data.units))
    # Elimination has a selection bias too, so it is not credited with any gain.
    for optimism in np.linspace(bias * short.optimism, model.optimism, 11):
        if (short := short.knowing(optimism=optimism)).loss >= model.loss:
            break
    notes = [f", {len(effects)} effects" for effects in (steps, wanted)]
    reason = "the others are not significant, and cost little"
    return report.add("effects", [model, short], short, reason, notes)


def strongest_effects(models: list[Candidate], most: int) -> list[Effect] | None:
    """Return so many effects for all the models, or None if they have no more."""
    totals: dict[Effect, float] = defaultdict(float)
    for levels in filter(None, (model.data.levels for model in models)):
        for j, own, _ in levels.terms.by_feature():
            totals[j,] += np.sum(levels.coef[:, own] ** 2 / levels.variances[:, own])
    effects = [*totals, *(e for model in models for e in model.terms.effects())]
    if len(with_sub_effects(effects)) <= most:
        return None
    for model in models:
        for effect, step in eliminate(model, is_even=True).items():
            totals[effect] += step.strength
    kept: list[Effect] = []
    ranked = sorted(totals, key=lambda effect: (-totals[effect], len(effect)))
    # Effects that went in one step are worth having only together.
    for _, tied in groupby(ranked, totals.get):
        if len(more := with_sub_effects([*kept, *tied])) <= most:
            kept = more
    return kept or ranked[:1]
