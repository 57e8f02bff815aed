"""Warn of a fit that has learnt nothing, or that a limit kept from learning more."""

import warnings

import numpy as np

from skde.chebyshev.selection._curve import neighbour_likeness
from skde.chebyshev.selection._ridge import left_out, rounding, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._trial import Trial

_FEWEST_UNITS = 5
#: Residuals below this share of the target's spread are not worth a warning.
_SLIGHT = 0.01
#: So strong a correlation between neighbours does not arise by chance on so many.
_ALIKE, _MANY_VALUES = 0.7, 100


def warn_of_shortfalls(trial: Trial, rules: TermRules, target: int | None) -> None:
    """Warn at most once. ``target`` is its number, if there are several."""
    data, which = trial.fit.data, "" if target is None else f" on target {target}"
    if data.n_units < _FEWEST_UNITS or data.spread**2 <= rounding(data.y):
        return
    if rules.degree is None and (limit := _binding_limit(trial, rules)):
        message = f"The fit is held back{which} by the limit on {limit}."
    elif _is_useless(trial):
        message = (
            f"The model predicts no better than a constant{which}, judged by rows that "
            "were left out. The features may not bear on y, or the rows may be too few."
        )
    else:
        return
    warnings.warn(message, UserWarning, stacklevel=2)


def _is_useless(trial: Trial) -> bool:
    data = trial.fit.data
    constant = left_out(data, np.ones((len(data.y), 1)), data.y - data.weights @ data.y)
    return simplest_adequate(data, [constant, trial.errors], 1) == 0


def _binding_limit(trial: Trial, rules: TermRules) -> str | None:
    """Return what the residuals show to be lacking, and what a user can do."""
    fit, data = trial.fit, trial.fit.data
    if data.weights @ fit.residuals**2 <= (_SLIGHT * data.spread) ** 2:
        return None
    if fit.model.is_cramped:
        return (
            "terms: the data call for more. Drop features that do not matter, or "
            "set degree and max_interaction to get every term"
        )
    # A group's rows have errors in common, whatever the degree.
    if data.is_grouped:
        return None
    counted = data.weights > 0
    residuals = (fit.residuals * np.sqrt(data.weights))[counted]
    for j in np.flatnonzero(rules.degree_caps >= _MANY_VALUES):
        if neighbour_likeness(data.X[counted, j], residuals) > _ALIKE:
            return (
                f"degree: its residuals still vary smoothly with feature {j}. Fit a "
                "shorter range of it, or add features for its cycles or steps"
            )
    return None
