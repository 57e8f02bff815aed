"""Decide whether squared error is better served by a link, and by its variance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skde._weights import Family, family_of
from skde.chebyshev._features import Bases
from skde.chebyshev.selection._ridge import fit_model, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._terms import select_terms, sketch
from skde.chebyshev.selection._working import WorkingData

#: A link must gain this share by so many standard errors, and may not lose by the last.
_LEAST_GAIN, _MARGIN, _MARGIN_OF_HARM = 0.01, 2.0, 1.0
#: A model that predicts to this share of the target's spread has no use for a link.
_AS_GOOD_AS_EXACT, _PRECISE_WITH_ZEROS = 1e-5, 0.1


def choose_link(
    model: Selection,
    data: WorkingData,
    rules: TermRules,
    families: list[Family],
    choose_bases: Callable[[WorkingData], Bases],
) -> tuple[Selection, WorkingData]:
    """Return a model and its data, under one of these families if that is better.

    All are judged by squared errors on the target's own scale.
    """
    if not families:
        return model, data
    rivals = [data.under(each, family_of(each.link)) for each in families]
    if data.family.is_quadratic:
        own, *errors = (sketch(each, rules) for each in (data, *rivals))
        if min(errors) > own:
            return model, data
        rivals = [rivals[np.argmin(errors)]]
    rival = replace(rivals[0], bases=choose_bases(rivals[0]))
    options = [(model, data), (select_terms(rival, rules), rival)]
    fits = [fit_model(own, each) for each, own in options]
    losses = [fit.data.unseen_losses(fit.sums, fit.optimism) for fit in fits]
    if not data.family.is_quadratic:
        # Under a given link, its usual variance needs no evidence in its favour.
        return options[1 - simplest_adequate(data, losses[::-1], _MARGIN)]
    # Where the root predicts zero its loss is flat, and without noise on the other
    # rows, too little holds its weights in place.
    precise = _PRECISE_WITH_ZEROS if data.y.min() == 0 else _AS_GOOD_AS_EXACT
    if data.weights @ losses[0] <= (precise * data.spread) ** 2:
        return model, data
    if simplest_adequate(data, losses[::-1], _MARGIN_OF_HARM):
        return model, data
    # The largest rows can drown out a gain that shows once each has its own variance.
    means = rival.family.predictions(fits[1].sums)
    precisions = (means / means.mean() + 0.01) ** -rival.family.power
    gains = (
        simplest_adequate(
            data, [w * losses[0], w * losses[1] / (1 - _LEAST_GAIN)], _MARGIN
        )
        for w in (1, precisions)
    )
    return options[max(gains)]
