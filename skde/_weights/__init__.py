"""Find the weights ``w`` that minimise ``loss(y, A @ w)`` under a constraint."""

from skde._weights._constraints import Cone, Constraint, Convex, NonNegative
from skde._weights._fit import (
    Observer,
    SearchSettings,
    Solution,
    fit_weights,
)
from skde._weights._problem import Design, Problem
from skde._weights._solvers import exact_solver
from skde._weights._trimming import trimmed_starts

__all__ = [
    "Cone",
    "Constraint",
    "Convex",
    "Design",
    "NonNegative",
    "Observer",
    "Problem",
    "SearchSettings",
    "Solution",
    "exact_solver",
    "fit_weights",
    "trimmed_starts",
]
