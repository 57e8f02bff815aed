"""Test a model on units that had no say in choosing it."""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats, Mask
from skde.chebyshev._features import Bases
from skde.chebyshev.selection._ridge import Ridge, Selection, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import Chooser, select_linear, select_terms
from skde.chebyshev.selection._working import WorkingData

_N_FOLDS = 5
#: Folds are held out until they amount to so many units.
_ENOUGH_UNITS = 300
#: Standard errors by which the chosen terms must beat ridge regression. The estimate
#: of that error is itself poor on few units, which adds this many over their number.
_MARGIN, _MARGIN_ON_FEW = 0.75, 25


@dataclass(frozen=True)
class Trial:
    """A fit, and residuals as if neither it nor the choice had seen their unit."""

    fit: Ridge
    errors: Floats

    @property
    def is_saturated(self) -> bool:
        """Whether the fit meets every row whatever ``y``, and so shows no error."""
        return bool(self.fit.spare[self.fit.data.weights > 0].max() < 1e-10)


def try_out(
    model: Selection, data: WorkingData, rules: TermRules, plain: Bases
) -> Trial:
    """Try the model, against ridge regression on the ``plain`` bases if it may be."""
    # A line through two levels leaves only the repeats to show the noise.
    is_free = model.has_free_repeats or (data.n_units < 3 and not data.is_grouped)
    if is_free and rules.is_curve:
        data = replace(data, units=np.arange(len(data.y)))
    # A choice among few models learns too little from a unit to flatter it.
    if rules.is_curve or rules.is_fixed:
        fit = Ridge(data, model)
        return Trial(fit, fit.left_out)
    trial = _nested(select_terms, model, data, rules)
    if not rules.is_open:
        return trial
    linear = replace(data, bases=plain)
    trials = [
        _nested(select_linear, select_linear(linear, rules), linear, rules),
        trial,
    ]
    margin = _MARGIN + _MARGIN_ON_FEW / data.n_effective
    return trials[simplest_adequate(data, [each.errors for each in trials], margin)]


def _nested(
    choose: Chooser, model: Selection, data: WorkingData, rules: TermRules
) -> Trial:
    """Choose again without each fold, and leave its units out of that model in turn."""
    fit = Ridge(data, model)
    errors, is_tried = fit.left_out.copy(), np.zeros(len(data.y), dtype=bool)
    for fold in _folds(data):
        errors[fold] = Ridge(data, choose(data.take(~fold), rules)).left_out[fold]
        is_tried |= fold
    tried, claimed = (
        data.weights @ (e * is_tried) ** 2 for e in (errors, fit.left_out)
    )
    if tried > claimed > 0:
        errors[~is_tried] *= np.sqrt(tried / claimed)
    return Trial(fit, errors)


def _folds(data: WorkingData) -> list[Mask]:
    n_counted = np.count_nonzero(data.membership @ data.weights)
    if n_counted < _N_FOLDS:
        return []
    # Dealt out by weight, so that no fold is left without any.
    draws = np.random.default_rng(0).random(data.n_units)
    order = np.lexsort((draws, -(data.membership @ data.weights).astype(np.float32)))
    folds = (order.argsort() % _N_FOLDS)[data.units]
    needed = np.ceil(_N_FOLDS * _ENOUGH_UNITS / data.n_effective - 1e-6)
    return [folds == fold for fold in range(int(min(needed, _N_FOLDS)))]
