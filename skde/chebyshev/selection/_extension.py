"""Give a large table more terms, chosen on more of its rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._terms import extend_terms
from skde.chebyshev.selection._trial import Trial, carried_over
from skde.chebyshev.selection._working import WorkingData

_SIZES = (50_000, 250_000)
#: Limits on the rows drawn: times the features, and times the square of the terms.
_MAX_CELLS, _MAX_WORK = 10**7, 2 * 10**11
#: A unit is held in memory whole.
_MAX_UNIT = 5000


def extend(
    trial: Trial,
    grown: Selection,
    data: WorkingData,
    rules: TermRules,
    draw: Callable[[int], WorkingData],
) -> Trial:
    """Go on from a grown model, if its budget or its sample held it back."""
    if grown.progress is None or not rules.is_open:
        return trial
    model, rows = grown, data
    has_more_levels = rules.degree_caps[rules.has_levels].sum() > rules.max_marks
    has_room = len(grown.terms) < rules.affordable(len(data.y), data.family.link.n_sums)
    if has_room and (has_more_levels or (grown.is_full and trial.fit.model is grown)):
        model = extend_terms(model, data, rules)
    for size in _SIZES:
        width = len(model.terms) ** 2 * data.family.link.n_sums
        size = min(size, _MAX_CELLS // data.X.shape[1], _MAX_WORK // width)
        if size < 1.5 * len(rows.y) or len(rows.y) < 5000:
            break
        more = draw(size)
        if len(more.y) == len(rows.y) or np.bincount(more.units).max() > _MAX_UNIT:
            break
        model, rows = extend_terms(model, more, rules), more
    if model is grown:
        return trial
    # The trial stays on the first sample, whose fewer rows need a larger penalty.
    model = replace(model, alpha=model.alpha * rows.share / data.share)
    return carried_over(trial, data, model)
