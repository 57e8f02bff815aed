"""Moving points onto the constraints that they violate, by Gauss-Newton steps."""

from typing import TYPE_CHECKING

import numpy as np

from skde._utils import EPSILON, Floats, Mask
from skde.optimize._constraints import Constraints

if TYPE_CHECKING:
    from skde.optimize._region import Region

_MAX_STEPS = 12
_DIFFERENCE = 1e-7


def restore(
    points: Floats, constraints: Constraints, region: "Region", *, inequalities: bool
) -> Floats:
    """Return nearby points that meet the equalities, and the inequalities if asked.

    Only the constraints are evaluated. A point that cannot be restored is returned
    where its steps ended, and ranks by its violation.
    """
    points = points.copy()
    shape = (len(points), len(constraints.lower))
    # A value that was once outside stays aimed at that limit, or steps would zigzag.
    aims = np.where(constraints.is_equality, constraints.lower, np.nan)
    targets = np.full(shape, aims)
    inwards = np.where(constraints.is_equality, 0.0, 1.0)
    rounding = np.zeros(shape)
    rows = np.arange(len(points))
    for _ in range(_MAX_STEPS):
        values = constraints.values(points[rows])
        nearest = values.clip(constraints.lower, constraints.upper)
        is_outside = (values != nearest) & (inequalities | constraints.is_equality)
        targets[rows] = np.where(is_outside, nearest, targets[rows])
        leeway = rounding[rows] * constraints.is_equality
        is_unmet = (values < nearest - leeway) | (values > nearest + leeway)
        goes_on = np.isfinite(values).all(axis=1) & (is_outside & is_unmet).any(axis=1)
        rows, values = rows[goes_on], values[goes_on]
        if not rows.size:
            break
        is_aimed = ~np.isnan(targets[rows])
        slopes = _slopes(points[rows], values, constraints, region)
        slopes *= is_aimed[..., None]
        terms = np.abs(slopes * points[rows, None]).sum(axis=2) + np.abs(values)
        rounding[rows] = 2 * EPSILON * terms
        # Aim just inside an inequality, so that rounding does not land outside it.
        sides = np.where(targets[rows] == constraints.lower, inwards, -inwards)
        gaps = np.where(is_aimed, targets[rows] + sides * rounding[rows] - values, 0)
        steps = _steps(points[rows], slopes, gaps, region)
        points[rows] = region.domain.project(points[rows] + steps)
    return points


def _slopes(
    points: Floats, values: Floats, constraints: Constraints, region: "Region"
) -> Floats:
    """Return forward differences, of shape (n_points, n_values, n_parameters)."""
    slopes = np.zeros((*values.shape, points.shape[1]))
    steps = _DIFFERENCE * region.magnitude(points, 1e-6)
    steps[points + steps > region.upper] *= -1
    for column in np.flatnonzero(~region.integer & (steps != 0).all(axis=0)):
        moved = points.copy()
        moved[:, column] += steps[:, column]
        rises = constraints.values(region.domain.project(moved)) - values
        slopes[..., column] = rises / steps[:, [column]]
    return np.where(np.isfinite(slopes), slopes, 0)


def _steps(points: Floats, slopes: Floats, gaps: Floats, region: "Region") -> Floats:
    """Return the shortest steps that close the gaps without pushing on a bound."""
    units = np.where(region.log, points, region.width)

    def shortest(is_free: Mask) -> Floats:
        scaled = slopes * (units * is_free)[:, None]
        sizes = np.abs(scaled).max(axis=2, keepdims=True)
        sizes[sizes == 0] = 1
        inverses = np.linalg.pinv(scaled / sizes, rtol=1e-10)
        return units * is_free * (inverses @ (gaps[..., None] / sizes))[..., 0]

    steps = shortest(np.ones(points.shape, dtype=bool))
    is_blocked = np.where(steps < 0, points <= region.lower, points >= region.upper)
    return shortest(~is_blocked) if is_blocked.any() else steps
