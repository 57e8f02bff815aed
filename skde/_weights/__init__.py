"""Find the weights ``w`` that minimise ``loss(y, link.inverse(A @ w))``."""

from skde._weights._constraints import Cone, Constraint, Convex, NonNegative
from skde._weights._linalg import inverse_root, triangle, whitener
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._search import SearchSettings, Solution, fit_weights
from skde._weights.methods import (
    LEAST_SQUARES,
    LOG_LOSS,
    MEDIAN,
    Method,
    Prober,
    choose_method,
)

__all__ = [
    "LEAST_SQUARES",
    "LOG_LOSS",
    "MEDIAN",
    "VALUES_AT_ONCE",
    "Cone",
    "Constraint",
    "Convex",
    "Method",
    "NonNegative",
    "Prober",
    "Problem",
    "SearchSettings",
    "Solution",
    "choose_method",
    "fit_weights",
    "inverse_root",
    "triangle",
    "whitener",
]
