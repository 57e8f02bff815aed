"""Decide, from a fit's uncertainty, how each feature goes on beyond its domain."""

from dataclasses import replace

import numpy as np

from skde._utils import EPSILON, Floats
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._uncertainty import Doubt
from skde.chebyshev.selection._working import WorkingData

#: In half ranges: the least reach, and the margin of the features that get one.
_LEAST_REACH, _MARGIN = 10.0, 1.0
#: Higher degrees grow too fast to be followed.
_MAX_FOLLOWED_DEGREE = 4
_STRETCH = 1.3
_MAX_STRETCHED_ROWS = 200
#: An error, as a share of the spread of y.
_TOLERATED = 0.01
#: In half ranges, what the rows may have missed: times their number, and at most.
_SPACINGS, _MOST_UNSEEN = 20, 0.2


def choose_reach(expansion: Expansion, doubt: Doubt, spread: float) -> Floats:
    """Return how far each feature's line goes before it may be off by ``spread``.

    The clearer a trend, the further it is followed in any case.
    """
    reach = np.full(len(expansion.bases), np.inf)
    variances = np.vecdot(doubt.root, doubt.root)
    for j, terms, degrees in expansion.factors():
        terms, degrees = terms[degrees > 0], degrees[degrees > 0]
        if drift := np.sqrt(doubt.bends[j] ** 2 + variances[terms].sum()):
            is_trend = (expansion.orders[terms] == 1) & (degrees % 2 == 1)
            clarity = abs(expansion.weights[terms] @ is_trend) / drift
            reach[j] = max(spread / drift, _LEAST_REACH * np.clip(clarity, 1, 10))
    return reach


def choose_margin(expansion: Expansion, root: Floats, data: WorkingData) -> Floats:
    """Give the features a margin if rows that move outwards are much safer with one.

    Correlated columns, as in a spectrum, get large terms that cancel. Straight lines
    that start at different places undo that, and the polynomials keep it.
    """
    bases, margin = expansion.bases, np.zeros(len(expansion.bases))
    for j, _, degrees in expansion.factors():
        is_tame = degrees.max() <= _MAX_FOLLOWED_DEGREE and not bases.directions[j]
        margin[j] = _MARGIN * (is_tame and not bases.has_levels[j])
    if np.count_nonzero(margin) < 2:
        return 0 * margin
    bases, centre = replace(bases, extrapolation="linear"), data.weights @ data.filled()
    stretched = np.where(
        bases.has_levels, data.X, centre + _STRETCH * (data.X - centre)
    )
    far = bases.rows_to_extend(stretched)
    stretched = stretched[far[:: len(far) // _MAX_STRETCHED_ROWS + 1]]

    def variance(margin: Floats) -> float:
        design = replace(expansion, bases=replace(bases, margin=margin)).design(
            stretched
        )
        return float(np.sum((design @ root) ** 2))

    return margin * (2 * variance(margin) < variance(0 * margin))


def sampling_margin(expansion: Expansion, error: float, n_units: int) -> Floats:
    """Return how far a precise fit is followed beyond the range of its rows.

    New rows from the same box fall a little outside that range, where a chord would
    waste the precision. ``error`` is the held-out one, as a share of the spread of y.
    """
    margin, used = np.zeros(len(expansion.bases)), expansion.highest()
    if len(used) < 2 or not error < _TOLERATED:
        return margin
    growth = np.arccosh(_TOLERATED / max(error, EPSILON))
    for j, degree in used.items():
        basis = expansion.bases[j]
        if basis.is_straight and not (basis.has_levels or basis.is_monotone):
            # There the highest polynomial has magnified the error to what is tolerated.
            safe = np.cosh(growth / degree) - 1
            margin[j] = min(safe, _SPACINGS / n_units, _MOST_UNSEEN)
    return margin
