"""Score a population under a piecewise linear loss without reading every row."""

import numpy as np

from skde._utils import Floats, blocks
from skde._weights._linalg import whitener
from skde._weights._problem import CACHED_VALUES, Problem


class ScreenedObjective:
    """A piecewise linear objective that skips rows whose sign cannot change.

    Within a radius of an anchor, most residuals keep their sign, so their rows add
    up to one linear term. The result is exact, and gets cheaper as the population
    contracts.
    """

    _CALLS_PER_ANCHOR = 8

    def __init__(self, problem: Problem, too_low: Floats, too_high: Floats) -> None:
        self._problem = problem
        self._design, self._y = problem.constraint.residual_form(
            problem.design(), problem.shifted_y
        )
        self._too_low, self._too_high = too_low, too_high
        self._metric = problem.compressed[0]
        # By Cauchy-Schwarz, a residual moves by at most its reach times the distance.
        whitened = self._design @ whitener(self._metric)
        self._reach = np.sqrt(np.vecdot(whitened, whitened))
        self._n_calls = 0

    def __call__(self, candidates: Floats) -> Floats:
        if self._n_calls % self._CALLS_PER_ANCHOR == 0:
            self._drop_anchor(candidates)
        self._n_calls += 1
        moves = candidates - self._anchor
        far = self._distances(moves) > self._radius
        values = self._constant + moves @ self._gradient
        # A column of ones lets one product move the residuals as well.
        extended = np.ones((len(moves), moves.shape[1] + 1))
        extended[:, :-1] = moves
        for rows, slopes in self._near_blocks:
            errors = extended.dot(rows)
            values += np.abs(errors, out=errors).dot(slopes)
        if far.any():
            values[far] = self._problem.losses(candidates[far])
            # Many far candidates mean that the population has been re-spread.
            self._n_calls *= 2 * far.sum() < len(far)
        return values + self._problem.penalties(candidates)

    def _distances(self, moves: Floats) -> Floats:
        stretched = moves @ self._metric.T
        return np.sqrt(np.vecdot(stretched, stretched))

    def _drop_anchor(self, candidates: Floats) -> None:
        self._anchor = candidates.mean(axis=0)
        self._radius = 1.5 * self._distances(candidates - self._anchor).max()
        residuals = self._y - self._design @ self._anchor
        near = np.flatnonzero(np.abs(residuals) <= self._radius * self._reach)
        # A near row costs (low + high) / 2 * |r| + (low - high) / 2 * r.
        linear = np.where(residuals > 0, self._too_low, -self._too_high)
        linear[near] = (self._too_low[near] - self._too_high[near]) / 2
        self._constant = linear @ residuals
        self._gradient = -linear @ self._design
        rows = np.vstack([self._design.take(near, axis=0).T, -residuals[near]])
        slopes = (self._too_low[near] + self._too_high[near]) / 2
        self._near_blocks = [
            (rows[:, block].copy(), slopes[block])
            for block in blocks(len(near), CACHED_VALUES // len(candidates))
        ]
