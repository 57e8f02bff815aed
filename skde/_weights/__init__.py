"""Find the weights ``w`` that minimise ``loss(y, A @ w)`` under a constraint."""

from skde._weights._constraints import Cone, Constraint, Convex, NonNegative
from skde._weights._fit import (
    Observer,
    SearchSettings,
    Solution,
    fit_weights,
)
from skde._weights._problem import Design, Problem
from skde._weights._solvers import has_solver, solve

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
    "fit_weights",
    "has_solver",
    "solve",
]
