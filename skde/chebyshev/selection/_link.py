"""Decide whether squared error is better served by a link."""

import numpy as np

from skde._weights import Family, family_of
from skde.chebyshev.selection._ridge import fit_model, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._terms import select_terms, sketch
from skde.chebyshev.selection._working import WorkingData

#: Standard errors by which a link must beat the identity, and the least share of it.
_MARGIN, _LEAST_GAIN = 1.5, 0.01
#: A model that predicts to this share of the target's spread has no use for a link.
_AS_GOOD_AS_EXACT = 1e-5


def choose_link(
    model: Selection, data: WorkingData, rules: TermRules, families: list[Family]
) -> tuple[Selection, WorkingData]:
    """Return a model and its data, under one of these families if that is clearly best.

    All are judged by squared error on the target's own scale.
    """
    if not families:
        return model, data
    candidates = [data, *(data.under(each, family_of(each.link)) for each in families)]
    errors = [sketch(each, rules) for each in candidates]
    linked = candidates[1 + int(np.argmin(errors[1:]))]
    if min(errors[1:]) > errors[0]:
        return model, data
    options = [(model, data), (select_terms(linked, rules), linked)]
    fits = [fit_model(own, each) for each, own in options]
    losses = [fit.data.unseen_losses(fit.sums, fit.optimism) for fit in fits]
    plain, other = np.array(losses) @ data.weights
    if plain <= max((_AS_GOOD_AS_EXACT * data.spread) ** 2, (1 + _LEAST_GAIN) * other):
        return model, data
    return options[simplest_adequate(data, losses, _MARGIN)]
