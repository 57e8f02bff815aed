"""Squared error in whitened coordinates, where it is a plain distance."""

import numpy as np

from skde._utils import Floats
from skde._weights._problem import Problem


class Sphere:
    """The objective of ``origin + basis @ point``, for a basis that whitens."""

    def __init__(self, problem: Problem, origin: Floats, basis: Floats) -> None:
        factor, target, rest = problem.compressed
        axes, offset = factor @ basis, target - factor @ origin
        self._stretch = np.mean(np.vecdot(axes.T, axes.T))
        self._centre = offset @ axes / self._stretch
        self._rest = rest + np.sum((offset - axes @ self._centre) ** 2)

    def __call__(self, points: Floats) -> Floats:
        errors = points - self._centre
        return self._stretch * np.vecdot(errors, errors) + self._rest

    def select_by_axis(self, trials: Floats, parents: Floats) -> Floats:
        """Keep each coordinate of a trial only if it does better than its parent's.

        The objective is a sum of one term per axis, so each axis can evolve on its
        own, and the generations needed do not grow with their number.
        """
        is_better = np.abs(trials - self._centre) <= np.abs(parents - self._centre)
        return np.where(is_better, trials, parents)
