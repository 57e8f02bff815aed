"""Warn of a fit that has learnt nothing, or that a limit kept from learning more."""

import warnings

import numpy as np

from skde._utils import Ints
from skde.chebyshev.selection._curve import neighbour_likeness
from skde.chebyshev.selection._ridge import (
    Ridge,
    fit_model,
    rounding,
    simplest_adequate,
)
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._trial import Trial
from skde.losses._links import LINKS

_FEWEST_UNITS = 5
#: Residuals below this share of the target's spread are not worth a warning.
_SLIGHT = 0.01
#: So strong a correlation between neighbours does not arise by chance on so many.
_ALIKE, _MANY_VALUES = 0.7, 100


def warn_of_shortfalls(trial: Trial, fit: Ridge, rules: TermRules, which: str) -> None:
    """Warn at most once. ``which`` names the target, if there are several.

    ``fit`` is the trial's, as least squares.
    """
    data = fit.data
    if data.n_units < _FEWEST_UNITS or data.spread**2 <= rounding(data.y):
        return
    if rules.degree is None and (limit := _binding_limit(trial, fit, rules)):
        message = f"The fit is held back{which} by the limit on {limit}."
    elif is_useless(trial):
        message = (
            f"The model predicts no better than a constant{which}, judged by rows that "
            "were left out. The features may not bear on y, or the rows may be too few."
        )
    else:
        return
    warnings.warn(message, UserWarning, stacklevel=2)


def is_useless(trial: Trial) -> bool:
    """Tell whether a constant predicts as well, within noise."""
    data = trial.fit.data
    terms: Ints = np.empty((0, data.X.shape[1]), np.intp)
    fit = fit_model(data, Selection(terms, np.empty(0), 0.0))
    constant = data.unseen_losses(fit.sums, fit.optimism)
    return simplest_adequate(data, [constant, trial.losses], 1) == 0


def _binding_limit(trial: Trial, fit: Ridge, rules: TermRules) -> str | None:
    """Return what the residuals show to be lacking, and what a user can do."""
    data = fit.data
    if data.weights @ fit.residuals**2 <= (_SLIGHT * data.spread) ** 2:
        return None
    if fit.model.is_cramped and not rules.is_limit_given:
        return (
            "terms: the data call for more. Raise max_terms, or drop features that "
            "do not matter"
        )
    # A group's rows have errors in common, whatever the degree. So have neighbours
    # of one class.
    if data.is_grouped or trial.fit.data.family.link.name not in LINKS:
        return None
    counted = data.weights > 0
    residuals = (fit.residuals * np.sqrt(data.weights))[counted]
    for j in np.flatnonzero((rules.degree_caps >= _MANY_VALUES) & ~rules.has_levels):
        if neighbour_likeness(data.X[counted, j], residuals) > _ALIKE:
            return (
                f"degree: its residuals still vary smoothly with feature {j}. Fit a "
                "shorter range of it, or add features for its cycles or steps"
            )
    return None
