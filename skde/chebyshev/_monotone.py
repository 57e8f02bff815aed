"""Keep a feature's effect rising or falling over its whole domain."""

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from skde._utils import Floats, Ints, Mask
from skde._weights import Cone, Constraint
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import polynomials

_POINTS_PER_DEGREE = 40


def check_directions(
    monotonic_cst: Any, has_levels: Mask, names: NDArray[Any] | None
) -> Ints:
    """Return 1, -1 or 0 for each feature."""
    n_features = len(has_levels)
    if monotonic_cst is None:
        return np.zeros(n_features, dtype=np.intp)
    if isinstance(monotonic_cst, dict):
        if names is None:
            raise ValueError(
                "monotonic_cst is a dict, so X must have feature names. Pass a data "
                "frame, or one value per feature."
            )
        if unknown := [name for name in monotonic_cst if name not in list(names)]:
            raise ValueError(f"monotonic_cst names features that X lacks: {unknown}.")
        monotonic_cst = [monotonic_cst.get(name, 0) for name in names]
    directions = np.asarray(monotonic_cst)
    if directions.shape != (n_features,) or not np.isin(directions, [-1, 0, 1]).all():
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {n_features} "
            f"features, got {monotonic_cst!r}."
        )
    for j in np.flatnonzero(has_levels & (directions != 0)):
        raise ValueError(
            f"monotonic_cst constrains feature {j if names is None else names[j]!r}, "
            "whose levels have no order. Give it as numbers."
        )
    return directions.astype(np.intp)


def monotone_constraint(expansion: Expansion, w: Floats | None = None) -> Constraint:
    """Bound the sign of each constrained feature's slope.

    The bound holds on a fine grid. Given weights ``w``, it holds where their slope
    is most extreme, so that its repair leaves no dip anywhere.
    """
    groups, directions = {}, expansion.bases.directions
    for feature in np.flatnonzero(directions).tolist():
        slopes = expansion.derivatives(feature)
        if not slopes.any():
            continue
        if w is None:
            points = chebyshev.chebpts2(_POINTS_PER_DEGREE * (len(slopes) - 1) + 2)
        else:
            bend = chebyshev.chebder(slopes @ w)
            bend = chebyshev.chebtrim(bend, 1e-15 * np.abs(bend).max())
            points = np.r_[-1, 1, chebyshev.chebroots(bend).real.clip(-1, 1)]
        rows = polynomials(points, len(slopes) - 1).T @ slopes
        # The linear term, whose slope is one everywhere.
        groups[int(np.argmax(slopes[0] == 1))] = directions[feature] * rows
    return Cone(groups) if groups else Constraint()
