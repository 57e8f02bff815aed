"""Importance sampling of rows, so that a generation need not read them all."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats, blocks
from skde._weights._constraints import Convex
from skde._weights._linalg import whitener
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._spaces import Space
from skde._weights.methods import Method, Objective


class SampledObjective:
    """The objective on a sample, corrected by what all the rows say at an anchor.

    It has the true value and gradient there, as in SVRG. Only the Hessian is sampled,
    so the optimum is far nearer the true one than a plain sample's is.
    """

    def __init__(self, problem: Problem, method: Method, space: Space) -> None:
        self._problem, self._method, self._space = problem, method, space
        self._draws = np.random.default_rng(0).random(len(problem.y))
        importance = problem.sample_weight
        if not isinstance(problem.constraint, Convex):
            # Without the few rows that pin a free weight down, it could run away.
            importance = importance * _leverage(problem)
        self._importance = importance / importance.sum()
        self._anchor: Floats = np.empty(0)
        self._value = np.inf

    def check(self, w: Floats) -> float:
        """Return the objective on all rows. The best weights so far are the anchor."""
        value = float(self._method.values(self._problem, w[None])[0])
        if value < self._value:
            self._anchor, self._value = w, value
        return value

    def focus(self, w: Floats) -> None:
        """Favour the rows that matter at ``w``, but not only those."""
        importance = self._method.importance(self._problem, w)
        self._importance = 0.3 * self._importance + 0.7 * importance / importance.sum()

    def objective(self, size: int) -> Objective:
        """Return the objective on about so many rows, as a function of points."""
        problem, method, space = self._problem, self._method, self._space
        if size >= len(problem.y):
            return method.objective(problem, space)
        chances = np.minimum(size * self._importance, 1)
        rows = np.flatnonzero(self._draws < chances)
        weights = problem.sample_weight[rows] / chances[rows]
        part = replace(problem.take(rows), sample_weight=weights / weights.sum())
        sampled = method.objective(part, space)
        anchor, value = self._anchor, self._value
        if value == np.inf:
            return sampled
        slope = method.gradient(problem, anchor) - method.gradient(part, anchor)
        shift = value - method.values(part, anchor[None])[0]

        def corrected(points: Floats) -> Floats:
            values = sampled(points) + (space.decode(points) - anchor) @ slope + shift
            # The correction must not promise to gain more than the whole loss.
            return np.maximum(values, value - abs(value))

        return corrected


def _leverage(problem: Problem) -> Floats:
    """Return how far from the others each row lies, where the mean is one."""
    basis = whitener(problem.compressed[0])
    parts = blocks(len(problem.y), VALUES_AT_ONCE // problem.n_weights)
    return np.concatenate(
        [np.mean((problem.design(p) @ basis) ** 2, axis=1) for p in parts]
    )
