"""The coordinates that a search moves in, and where it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from skde._utils import Floats, robust_scale, weighted_quantile
from skde._weights._glm import PenalizedGLM
from skde._weights._linalg import triangle, unit_columns, whitener
from skde._weights._problem import Problem
from skde.optimize import Box, Domain, Simplex

_MAX_ROWS_FOR_SHIFTS = 10_000


@dataclass
class Space:
    """A domain to search, and the map from its points to feasible weights.

    ``lower`` bounds the coordinates for a local polish. ``affine`` holds the origin
    and whitening basis when ``decode`` does nothing but apply them.
    """

    domain: Domain
    decode: Callable[[Floats], Floats]
    init: Floats | None
    lower: Floats | float = -np.inf
    affine: tuple[Floats, Floats] | None = None


@dataclass(frozen=True)
class Sphere:
    """Squared error in whitened coordinates: ``stretch * |point - centre|**2 + rest``.

    The centre is the least-squares solution, which the whitening has thus found.
    """

    centre: Floats
    stretch: float
    rest: float

    @classmethod
    def of(cls, problem: Problem, origin: Floats, basis: Floats) -> Self:
        """Return the objective of ``origin + basis @ point``, for a whitening basis."""
        factor, target, rest = problem.compressed
        # All the axes are equally long, so a few tell how long.
        axes, offset = factor @ basis[:, :20], target - factor @ origin
        stretch = float(np.mean(np.vecdot(axes.T, axes.T)))
        centre = offset @ factor @ basis / stretch
        missed = offset - factor @ (basis @ centre)
        return cls(centre, stretch, rest + float(missed @ missed))

    def __call__(self, points: Floats) -> Floats:
        errors = points - self.centre
        return self.stretch * np.vecdot(errors, errors) + self.rest

    def select_by_axis(self, trials: Floats, parents: Floats) -> Floats:
        """Keep each coordinate of a trial only if it does better than its parent's.

        The objective is a sum of one term per axis, so each axis can evolve on its
        own, and the generations needed do not grow with their number.
        """
        is_better = np.abs(trials - self.centre) <= np.abs(parents - self.centre)
        return np.where(is_better, trials, parents)


def whitened_space(
    problem: Problem, origin: Floats, spread: float, starts: Floats
) -> Space:
    """Search along axes that move the predictions equally and independently.

    The axes whiten the penalised design.
    The first draws move the predictions by about ``spread``.
    """
    factor = problem.compressed[0]
    if not problem.is_free:
        # Collinear columns would draw vast, opposite weights, which a repair spoils.
        share = spread / (np.std(problem.shifted_y) or 1.0)
        factor = triangle(np.vstack([factor, np.diag(share * unit_columns(factor)[1])]))
    basis = whitener(factor)
    n_axes = basis.shape[1]
    unit = 2 * (spread or 1.0) / np.sqrt(n_axes)
    moves = np.vstack([origin, starts]) - origin
    init = np.linalg.multi_dot([moves, factor.T, factor, basis]) / unit
    basis *= unit
    if problem.is_free:
        box = Box(-np.ones(n_axes), 1, bounded=False)
        return Space(box, lambda z: origin + z @ basis.T, init, affine=(origin, basis))

    def decode(points: Floats) -> Floats:
        return problem.constraint.repair(origin + points @ basis.T)

    inverse = factor.T @ (factor @ (basis / unit)) / unit
    domain = _Repaired(n_axes, lambda points: (decode(points) - origin) @ inverse)
    return Space(domain, decode, init)


def local_space(local: PenalizedGLM) -> tuple[Space, Sphere]:
    """Return whitened axes around a GLM's coefficients, and its quadratic model there.

    The model is given a floor of its possible gain, by which a search measures itself.
    """
    origin, roots = local.coef, local.roots
    slopes = (local.descent()[:, None] @ roots).ravel()
    unit, gain = 2 * np.abs(slopes).max() or 1.0, float(slopes @ slopes)
    box = Box(-np.ones(len(slopes)), 1, bounded=False)

    def decode(points: Floats) -> Floats:
        moves = roots @ (unit * points.T).reshape(*origin.shape, -1)
        return origin.ravel() + moves.reshape(origin.size, -1).T

    space = Space(box, decode, np.zeros((1, len(slopes))))
    return space, Sphere(slopes / unit, unit**2, gain)


class _Repaired(Domain):
    """Points of feasible weights. Others would drift on the plateaus of a repair."""

    def __init__(self, n_axes: int, repair: Callable[[Floats], Floats]) -> None:
        self.n_parameters, self._repair = n_axes, repair

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return self._repair(rng.uniform(-1, 1, (size, self.n_parameters)))

    def project(self, points: Floats) -> Floats:
        return self._repair(points)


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


def simplex_space(problem: Problem, starts: Floats, level: float | None) -> Space:
    """Search convex weights, after an intercept if they aim at a quantile's level."""
    if level is None:
        n, init = problem.n_weights, starts if len(starts) else None
        return Space(Simplex(n), lambda points: points, init, np.zeros(n))
    # The intercept counts from the mix of the members' own best intercepts.
    problem = problem.sample(_MAX_ROWS_FOR_SHIFTS)
    weights, n_members = problem.sample_weight, problem.n_weights - 1
    residuals = problem.y[:, None] - problem.design()[:, 1:]
    shifts = weighted_quantile(residuals, weights, level)
    centred = residuals - shifts
    unit = min(robust_scale(column, weights) for column in centred.T) / 2

    def decode(points: Floats) -> Floats:
        intercepts = unit * points[:, 0] + points[:, 1:] @ shifts
        return np.column_stack([intercepts, points[:, 1:]])

    lower = np.r_[-np.inf, np.zeros(n_members)]
    return Space(_ShiftedSimplex(n_members), decode, np.eye(n_members + 1)[1:], lower)
