"""Decide, from a fit's uncertainty, how each feature goes on beyond its domain."""

from dataclasses import replace
from functools import partial

import numpy as np

from skde._utils import EPSILON, Floats
from skde.chebyshev.inference._anova import Anova
from skde.chebyshev.inference._covariance import Covariance
from skde.chebyshev.model import ChebyshevModel, Expansion
from skde.chebyshev.selection._working import WorkingData

#: In half ranges.
_LEAST_REACH = 10.0
#: An error, as a share of the spread of y.
_TOLERATED = 0.01


def choose_reach(model: ChebyshevModel, part: Covariance, spread: float) -> Floats:
    """Return how far each feature's line goes before it may be off by ``spread``.

    The clearer a trend, the further it is followed in any case.
    """
    reach, terms = np.full(len(model.bases), np.inf), part.expansion(model).terms
    variances, is_main = part.coef_variances[1:], terms.orders == 1
    for j, own, degrees in terms.by_feature():
        own, degrees = own[degrees > 0], degrees[degrees > 0]
        if drift := np.sqrt(part.curvature[j] ** 2 + variances[own].sum()):
            trend = abs(part.coef[1 + own] @ (is_main[own] & (degrees % 2 == 1)))
            reach[j] = max(spread / drift, _LEAST_REACH * np.clip(trend / drift, 1, 10))
    return reach


def damp_trend(
    model: ChebyshevModel, anova: Anova, parts: list[Covariance], X: Floats, j: int
) -> float:
    """Return how much of its slope a date's line keeps (Gardner and McKenzie, 1985).

    That follows from the regression of the trend's rise in one quarter of the dates on
    that in the quarter before, so a steady or quickening trend keeps it all. A slope
    that is uncertain on the rows ``X`` is also shrunk, as by James and Stein.
    """
    (low, high), X = model.bases.knots[j, [0, -1]], X[:: len(X) // 200 + 1]

    def at(rows: Floats, dates: Floats | float) -> Floats:
        return np.where(np.arange(X.shape[1]) == j, np.c_[dates], rows)

    quarters, transform = anova.design((j,), at(X[:1], np.linspace(low, high, 5)))
    rises = np.diff(quarters @ (transform @ model.coef), axis=0)
    size = np.sum(rises[:-1] ** 2)
    persistence = np.vdot(rises[1:], rises[:-1]) / size if size else 1
    signal, noise = 1e-300, 0.0
    for part in parts:
        design = partial(part.expansion(model).design, extends=False)
        chord = design(at(X, high)) - design(at(X, (low + high) / 2))
        signal += np.sum((chord @ part.coef) ** 2)
        noise += part.variances_of(chord).sum()
    return float(np.clip(persistence, 0, 1) ** 3 * max(signal - noise, 0) / signal)


def collinear_margin(
    model: ChebyshevModel, part: Covariance, data: WorkingData
) -> Floats:
    """Give the features a margin if rows that move outwards are much safer with one.

    Correlated columns, as in a spectrum, get large terms that cancel. Straight lines
    that start at different places undo that, and polynomials of low degree keep it.
    """
    bases = replace(model.bases, extrapolation="linear")
    terms = part.expansion(model).terms
    margin = np.zeros(len(bases))
    for j, degree in terms.highest().items():
        margin[j] = degree <= 4 and bases.is_polynomial[j] and not bases.directions[j]
    if np.count_nonzero(margin) < 2:
        return 0 * margin
    centre = data.weights @ data.filled()
    stretched = np.where(bases.is_polynomial, centre + 1.3 * (data.X - centre), data.X)
    far = bases.rows_to_extend(stretched)
    stretched = stretched[far[:: len(far) // 200 + 1]]

    def variance(margin: Floats) -> float:
        design = Expansion(replace(bases, margin=margin), terms).design(stretched)
        return float(part.variances_of(design).sum())

    return margin * (2 * variance(margin) < variance(0 * margin))


def sampling_margin(model: ChebyshevModel, error: float, n_units: int) -> Floats:
    """Return how far a precise fit is followed beyond the range of its rows.

    New rows from the same box fall a little outside that range, where a chord would
    waste the precision. ``error`` is the held-out one, as a share of the spread of y.
    """
    margin, used = np.zeros(len(model.bases)), model.terms.highest()
    if len(used) < 2 or not error < _TOLERATED:
        return margin
    growth = np.arccosh(_TOLERATED / max(error, EPSILON))
    for j, degree in used.items():
        basis = model.bases[j]
        if basis.is_straight and not basis.is_monotone:
            # There the highest polynomial has magnified the error to what is tolerated.
            # Hardly a new row lies ten of the rows' spacings out.
            margin[j] = min(np.cosh(growth / degree) - 1, 20 / max(n_units, 100))
    return margin
