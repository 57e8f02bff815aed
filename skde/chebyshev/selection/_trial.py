"""Test a model on units that had no say in choosing it."""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats, Mask
from skde.chebyshev.selection._ridge import Mode, Ridge, fit_model, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._terms import Chooser, select_linear, select_terms
from skde.chebyshev.selection._working import WorkingData

_N_FOLDS = 5
#: Folds are held out until they amount to so many units.
_ENOUGH_UNITS = 200
#: Ridge regression must beat the chosen terms by so many standard errors. A comparison
#: on few units is unsteady, which takes off this many over their number.
_MARGIN, _MARGIN_ON_FEW = 0.5, 30
_MOST_FLATTERY = 4


@dataclass(frozen=True)
class Trial:
    """A fit, and what each row's unit added to its sums, through fit and choice."""

    fit: Ridge | Mode
    optimism: Floats

    @property
    def losses(self) -> Floats:
        """Each row's loss, as if its unit had been new."""
        return self.fit.data.unseen_losses(self.fit.sums, self.optimism)


def try_out(
    model: Selection, data: WorkingData, rules: TermRules, plain: WorkingData
) -> Trial:
    """Try the model, against ridge regression on the ``plain`` data if it may be."""
    # A line through two levels leaves only the repeats to show the noise.
    is_free = model.has_free_repeats or (data.n_units < 3 and not data.is_grouped)
    if is_free and rules.is_curve:
        data = replace(data, units=np.arange(len(data.y)))
    fit = fit_model(data, model)
    # A choice among few models learns too little from a unit to flatter it.
    if rules.is_curve or rules.is_fixed:
        return Trial(fit, fit.optimism)
    trial = _nested(select_terms, fit, rules)
    if not rules.is_open:
        return trial
    linear = _nested(
        select_linear, fit_model(plain, select_linear(plain, rules)), rules
    )
    margin = _MARGIN - _MARGIN_ON_FEW / data.n_effective
    trials = [trial, linear] if margin > 0 else [linear, trial]
    return trials[
        simplest_adequate(data, [each.losses for each in trials], abs(margin))
    ]


def carried_over(trial: Trial, data: WorkingData, model: Selection) -> Trial:
    """Return the trial of a model that was grown further, taken to be as flattered."""
    fit = fit_model(data, model)
    tried, claimed = (
        _error(trial.fit, each) for each in (trial.optimism, trial.fit.optimism)
    )
    return Trial(fit, fit.optimism * _flattery(fit, tried / (claimed or 1)))


def _error(fit: Ridge | Mode, optimism: Floats, rows: Mask | bool = True) -> float:
    losses = fit.data.unseen_losses(fit.sums, optimism)
    return float(np.sqrt(abs(fit.data.weights * rows @ losses)))


def _flattery(fit: Ridge | Mode, ratio: float) -> float:
    """Return the factor on a fit's optimism that raises its error by this ratio."""
    seen, claimed = (_error(fit, share * fit.optimism) for share in (0, 1))
    if not (ratio > 1 and claimed > seen):
        return 1.0
    return min((ratio * claimed - seen) / (claimed - seen), _MOST_FLATTERY)


def _nested(choose: Chooser, fit: Ridge | Mode, rules: TermRules) -> Trial:
    """Choose again without each fold, and leave its units out of that model in turn."""
    data, optimism = fit.data, fit.optimism.copy()
    is_tried = np.zeros(len(data.y), dtype=bool)
    for fold in _folds(data):
        other = fit_model(data, choose(data.take(~fold), rules))
        optimism[:, fold] = (fit.sums - other.sums + other.optimism)[:, fold]
        is_tried |= fold
    # The rows that were not tried are flattered as much as those that were.
    tried, claimed = (_error(fit, each, is_tried) for each in (optimism, fit.optimism))
    optimism[:, ~is_tried] *= _flattery(fit, tried / (claimed or 1))
    return Trial(fit, optimism)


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
