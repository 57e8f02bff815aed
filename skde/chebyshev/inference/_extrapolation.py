"""Decide, from a fit's uncertainty, how each feature goes on beyond its domain."""

from dataclasses import replace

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
    variances, is_main = np.vecdot(part.root, part.root)[1:], terms.orders == 1
    for j, own, degrees in terms.by_feature():
        own, degrees = own[degrees > 0], degrees[degrees > 0]
        if drift := np.sqrt(part.curvature[j] ** 2 + variances[own].sum()):
            trend = abs(part.coef[1 + own] @ (is_main[own] & (degrees % 2 == 1)))
            reach[j] = max(spread / drift, _LEAST_REACH * np.clip(trend / drift, 1, 10))
    return reach


def damp_trends(model: ChebyshevModel, anova: Anova, dates: list[int]) -> Floats:
    """Return how much of its slope each trend keeps (Gardner and McKenzie, 1985).

    That follows from the regression of its rise in one quarter of the dates on that in
    the quarter before. A steady or a quickening trend keeps it all.
    """
    damping = np.ones(len(model.bases))
    for j in dates:
        X = np.tile(model.bases.knots[:, 0], (5, 1))
        X[:, j] = np.linspace(X[0, j], model.bases.knots[j, -1], 5)
        rises = np.diff(anova.design(model.expansion, (j,), X) @ model.coef, axis=0)
        if size := np.sum(rises[:-1] ** 2):
            damping[j] = np.clip(np.vdot(rises[1:], rises[:-1]) / size, 0, 1) ** 3
    return damping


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
        return float(np.sum((design @ part.root) ** 2))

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
