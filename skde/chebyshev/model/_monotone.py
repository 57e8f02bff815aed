"""Keep a feature's effect rising or falling over its whole domain."""

import numpy as np
from numpy.polynomial import chebyshev

from skde._utils import Floats
from skde._weights import Cone, Constraint
from skde.chebyshev.model._basis import polynomials
from skde.chebyshev.model._expansion import Expansion

_POINTS_PER_DEGREE = 40


def monotone_constraint(expansion: Expansion, w: Floats | None = None) -> Constraint:
    """Bound the sign of each constrained feature's slope.

    The bound holds on a fine grid. Given weights ``w``, it holds where their slope
    is most extreme, so that its repair leaves no dip anywhere.
    """
    groups, directions = {}, expansion.bases.directions
    for feature, own, numbers in (
        expansion.terms.by_feature() if directions.any() else ()
    ):
        if not directions[feature] or numbers.max() < 1:
            continue
        # A column for each coefficient: the derivative of its term, as a series.
        slopes = np.zeros((numbers.max(), 1 + len(expansion.terms)))
        slopes[:, 1 + own] = chebyshev.chebder(np.eye(len(slopes) + 1))[
            :, numbers.clip(0)
        ]
        if w is None:
            points = chebyshev.chebpts2(_POINTS_PER_DEGREE * (len(slopes) - 1) + 2)
        else:
            curvature = chebyshev.chebder(slopes @ w)
            curvature = chebyshev.chebtrim(curvature, 1e-15 * np.abs(curvature).max())
            points = np.r_[-1, 1, chebyshev.chebroots(curvature).real.clip(-1, 1)]
        rows = polynomials(points, len(slopes) - 1).T @ slopes
        # The linear term, whose slope is one everywhere.
        groups[int(np.argmax(slopes[0] == 1))] = directions[feature] * rows
    return Cone(groups) if groups else Constraint()
