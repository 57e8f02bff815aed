"""Squared error in whitened coordinates, where it is a plain distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skde._utils import Floats
from skde._weights._problem import Problem


@dataclass(frozen=True)
class Sphere:
    """``stretch * |point - centre|**2 + rest``."""

    centre: Floats
    stretch: float
    rest: float

    @classmethod
    def of(cls, problem: Problem, origin: Floats, basis: Floats) -> Self:
        """Return the objective of ``origin + basis @ point``, for a whitening basis."""
        factor, target, rest = problem.compressed
        axes, offset = factor @ basis, target - factor @ origin
        stretch = float(np.mean(np.vecdot(axes.T, axes.T)))
        centre = offset @ axes / stretch
        return cls(centre, stretch, rest + np.sum((offset - axes @ centre) ** 2))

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
