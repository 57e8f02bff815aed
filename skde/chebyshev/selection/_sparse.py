"""Try a sparse model of a noiseless table against the usual one."""

from dataclasses import replace

import numpy as np

from skde._utils import Ints
from skde.chebyshev.selection._pursuit import pursue
from skde.chebyshev.selection._ridge import Ridge, rounding
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
from skde.chebyshev.selection._trial import Trial
from skde.chebyshev.selection._working import WorkingData

_FEWEST_ROWS, _FIRST_ROWS, _MORE_ROWS = 15, 400, 2000
_MAX_FEATURES = 100
#: As shares of the target's spread: errors that the usual model cannot improve on,
#: those that call for more rows, and those that rule a sparse model out.
_EXACT, _PROMISING, _NOISY = 1e-6, 1e-3, 1e-2


def try_sparse(data: WorkingData, rules: TermRules) -> Trial | None:
    """Return a sparse model that was chosen on a few hundred rows, if it fits well."""
    return _trial(data, rules, _FIRST_ROWS, []) if _may_pursue(data, rules) else None


def is_exact(trial: Trial | None) -> bool:
    return trial is not None and _error(trial) <= _EXACT


def best_of(trials: list[Trial], data: WorkingData, rules: TermRules) -> Trial:
    """Return the best of these, or a sparse model of more rows if that is better."""
    if not _may_pursue(data, rules):
        return trials[0]
    best = min(trials, key=_error)
    lowest = 10 * np.sqrt(rounding(data.y)) / (data.spread or 1)
    if data.n_units > _FIRST_ROWS and lowest < _error(best) < _PROMISING:
        more = _trial(data, rules, _MORE_ROWS, trials)
        return min(filter(None, [best, more]), key=_error)
    return best


def _may_pursue(data: WorkingData, rules: TermRules) -> bool:
    is_table = not rules.is_curve and 0 < len(rules.varying) <= _MAX_FEATURES
    is_free = rules.is_open and not rules.directions.any()
    # Polynomials in a group's own columns could pass for a fit to its shared error.
    return is_table and is_free and data.family.is_quadratic and not data.is_grouped


def _error(trial: Trial) -> float:
    data = trial.fit.data
    return float(np.sqrt(abs(data.weights @ trial.losses))) / (data.spread or 1)


def _trial(
    data: WorkingData, rules: TermRules, size: int, earlier: list[Trial]
) -> Trial | None:
    features, counted = rules.varying, data.counted().pooled()
    ranks = np.random.default_rng(0).permutation(len(counted.y))
    sample = counted.take(ranks < size).narrow(features).by_unit()
    if sample.n_effective < _FEWEST_ROWS or sample.spread**2 <= rounding(sample.y):
        return None
    seeds: Ints = np.empty((0, len(features)), DEGREE_TYPE)
    for trial in earlier:
        model = trial.fit.model
        terms = model.expansion(data.bases).terms[1:].toarray()[:, features]
        seeds = np.vstack([seeds, terms[np.argsort(model.penalty, kind="stable")]])
    rival = min(map(_error, earlier), default=np.inf) * data.spread
    model, flattery = pursue(sample, rules.narrow(features), seeds, rival)
    fit = Ridge(data, replace(model, features=features))
    # Only the rows that had a say in the choice are flattered by it.
    factor = np.sqrt(flattery) ** (len(sample.y) / len(counted.y)) ** 2
    trial = Trial(fit, (factor * fit.left_out - fit.residuals)[None])
    return trial if _error(trial) < _NOISY else None
