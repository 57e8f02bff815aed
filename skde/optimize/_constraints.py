"""SciPy's constraint objects, and the ranking of feasible before infeasible."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from skde._utils import Floats

_KINDS = (LinearConstraint, NonlinearConstraint, Bounds)
_EQUALITY_TOLERANCE = 1e-9

# An optimiser compares one number per candidate. So the top of the range of floats
# is set aside for violations, and the scores that would reach it are compressed.
_COMPRESSED = 1e150
INFEASIBLE = 1e160
_VIOLATION_UNIT = 1e230


class Constraints:
    """Any number of constraints, as ``lower <= values(points) <= upper``."""

    def __init__(self, constraints: list[Any], point: Floats) -> None:
        self._functions = [_batch_function(c, len(point)) for c in constraints]
        limits = [
            _limits(constraint, function(point[None]).shape[1])
            for constraint, function in zip(constraints, self._functions, strict=True)
        ]
        self.lower, self.upper = np.hstack(limits)
        self.is_equality = self.lower == self.upper
        self.has_equalities = bool(self.is_equality.any())
        self._slack = np.where(
            self.is_equality, _EQUALITY_TOLERANCE * np.maximum(abs(self.lower), 1), 0
        )

    def values(self, points: Floats) -> Floats:
        return np.hstack([function(points) for function in self._functions])

    def violations(self, points: Floats) -> Floats:
        """Return how far each value is outside its limits; NaN is infinitely far."""
        values = self.values(points)
        nearest = values.clip(self.lower, self.upper)
        excess = np.zeros_like(values)
        np.subtract(values, nearest, out=excess, where=values != nearest)
        return np.where(np.isnan(excess), np.inf, np.abs(excess))

    def rank(self, objective: Callable[[Floats], Floats], points: Floats) -> Floats:
        """Score feasible points by the objective, and the rest by their violation."""
        violations = self.violations(points)
        is_violated = violations > self._slack
        total = np.minimum(violations, 1e70).sum(axis=1, where=is_violated)
        scores = np.maximum(_VIOLATION_UNIT * total, INFEASIBLE)
        if (is_feasible := ~is_violated.any(axis=1)).any():
            feasible = points[is_feasible]
            feasible.setflags(write=False)
            values = np.array(objective(feasible))
            huge = values > _COMPRESSED
            values[huge] = _COMPRESSED * (1 + np.log(values[huge] / _COMPRESSED))
            scores[is_feasible] = values
        return scores


def objective_values(ranked: ArrayLike) -> Floats:
    """Undo :meth:`Constraints.rank`, with ``inf`` for an infeasible point."""
    ranked = np.asarray(ranked)
    with np.errstate(over="ignore"):
        expanded = _COMPRESSED * np.exp(ranked / _COMPRESSED - 1)
    return np.where(ranked > _COMPRESSED, expanded, ranked)


def check_constraints(constraints: object) -> list[Any]:
    """Return one constraint, or a sequence of them, as a list."""
    listed = list(constraints) if isinstance(constraints, Sequence) else [constraints]
    for constraint in listed:
        if not isinstance(constraint, _KINDS):
            raise TypeError(
                "constraints must be SciPy's LinearConstraint, NonlinearConstraint "
                f"or Bounds, or a sequence of them, got {constraint!r}."
            )
    return listed


def _batch_function(constraint: Any, n_parameters: int) -> Callable[[Floats], Floats]:
    if isinstance(constraint, Bounds):
        return lambda points: points
    if isinstance(constraint, NonlinearConstraint):
        return lambda points: np.array(
            [constraint.fun(point) for point in points.copy()], dtype=np.float64
        ).reshape(len(points), -1)
    if constraint.A.shape[1] != n_parameters:
        raise ValueError(
            f"A LinearConstraint has {constraint.A.shape[1]} columns, but the domain "
            f"has {n_parameters} parameters."
        )
    matrix = constraint.A
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    # Unlike a matrix product, this rounds a point alike in a batch of any size.
    return lambda points: (points[:, None] * matrix).sum(axis=2)


def _limits(constraint: Any, n_values: int) -> Floats:
    name = type(constraint).__name__
    try:
        ends = [
            np.broadcast_to(end, n_values) for end in (constraint.lb, constraint.ub)
        ]
    except ValueError as error:
        raise ValueError(
            f"A {name} in constraints has {n_values} values, which its lb and ub "
            "do not match."
        ) from error
    lower, upper = limits = np.array(ends, dtype=np.float64)
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ValueError(
            f"A {name} in constraints can never be met: lb={lower}, ub={upper}."
        )
    return limits
