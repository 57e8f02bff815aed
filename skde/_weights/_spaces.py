"""The coordinates that a search moves in, and where it starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, robust_scale, weighted_quantile
from skde._weights._constraints import Convex
from skde._weights._linalg import whitener
from skde._weights._problem import Problem
from skde._weights._trimming import trimmed_starts
from skde.optimize import Box, Domain, Simplex


@dataclass
class Space:
    """A domain to search, and the map from its points to feasible weights.

    ``lower`` bounds the coordinates for a local polish. ``affine`` holds the origin
    and whitening basis when ``decode`` does nothing but apply them.
    """

    domain: Domain
    decode: Callable[[Floats], Floats]
    init: Floats | None
    lower: Floats
    affine: tuple[Floats, Floats] | None = None


def search_space(problem: Problem, rng: np.random.Generator) -> Space:
    starts = trimmed_starts(problem, rng) if problem.loss.is_trimmed else None
    if not isinstance(problem.constraint, Convex):
        return _whitened_space(problem, starts)
    if problem.constraint.first:
        return _shifted_simplex_space(problem)
    if starts is None and problem.start is not None:
        starts = problem.start[None]
    n_weights = problem.n_weights
    return Space(Simplex(n_weights), lambda points: points, starts, np.zeros(n_weights))


def _whitened_space(problem: Problem, starts: Floats | None) -> Space:
    """Search along axes that move the predictions equally and independently.

    The axes come from the design and the penalty alone, never from the target.
    """
    weights, n_weights = problem.sample_weight, problem.n_weights
    constant = np.eye(n_weights)[0] * (weights @ problem.y)
    # Least squares is a fair start only for another loss.
    origin = constant if problem.loss.is_quadratic else problem.rough_answer()
    if problem.loss.is_quadratic:
        spread = np.sqrt(weights @ (problem.y - constant[0]) ** 2)
    else:
        residuals = problem.residuals(origin)
        spread = robust_scale(residuals, weights)
        levels = np.linspace(0.1, 0.9, 9)
        shifts = weighted_quantile(residuals, weights, levels)
        shifted = origin + np.outer(shifts, np.eye(n_weights)[0])
        starts = np.vstack([shifted, constant, *([] if starts is None else starts)])

    factor = problem.compressed[0]
    basis = whitener(factor)
    n_axes = basis.shape[1]
    unit = 2 * (spread or 1.0) / np.sqrt(n_axes)
    init = np.zeros((1, n_axes))
    if starts is not None:
        init = np.vstack([init, (starts - origin) @ factor.T @ (factor @ basis) / unit])
    basis *= unit
    is_free = not len(problem.constraint.inequalities(n_weights))
    return Space(
        Box(-np.ones(n_axes), 1, bounded=False),
        lambda points: problem.constraint.repair(origin + points @ basis.T),
        init,
        np.full(n_axes, -np.inf),
        (origin, basis) if is_free else None,
    )


class _ShiftedSimplex(Domain):
    """A free shift, followed by weights on a simplex."""

    def __init__(self, n_members: int) -> None:
        self.n_parameters = n_members + 1
        self._simplex = Simplex(n_members)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        points = self._simplex.sample(size, rng)
        return np.column_stack([rng.uniform(-1, 1, len(points)), points])

    def project(self, points: Floats) -> Floats:
        return np.column_stack([points[:, 0], self._simplex.project(points[:, 1:])])


def _shifted_simplex_space(problem: Problem) -> Space:
    """Count the intercept from the mix of the members' own best intercepts."""
    weights, n_members = problem.sample_weight, problem.n_weights - 1
    residuals = problem.y[:, None] - problem.design[:][:, 1:]
    shifts = weighted_quantile(residuals, weights, problem.loss.quantile_level)
    centred = residuals - shifts
    unit = min(robust_scale(column, weights) for column in centred.T) / 2

    def decode(points: Floats) -> Floats:
        intercepts = unit * points[:, 0] + points[:, 1:] @ shifts
        return np.column_stack([intercepts, points[:, 1:]])

    return Space(
        _ShiftedSimplex(n_members),
        decode,
        np.eye(n_members + 1)[1:],
        np.r_[-np.inf, np.zeros(n_members)],
    )
