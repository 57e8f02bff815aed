"""Find the weights ``w`` that minimise ``loss(y, link.inverse(A @ w))``."""

from skde._weights._constraints import Cone, Constraint, Convex, NonNegative
from skde._weights._descent import KEPT_VALUES, Columns, Descent, descend
from skde._weights._families import GAUSSIAN, Family, family_of
from skde._weights._linalg import inverse_root, triangle, whitener
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._search import SearchSettings, Solution, fit_weights
from skde._weights.methods import (
    LEAST_SQUARES,
    LOG_LOSS,
    MAX_WEIGHTS,
    MEDIAN,
    Method,
    Prober,
    choose_method,
    under_link,
)

__all__ = [
    "GAUSSIAN",
    "KEPT_VALUES",
    "LEAST_SQUARES",
    "LOG_LOSS",
    "MAX_WEIGHTS",
    "MEDIAN",
    "VALUES_AT_ONCE",
    "Columns",
    "Cone",
    "Constraint",
    "Convex",
    "Descent",
    "Family",
    "Method",
    "NonNegative",
    "Prober",
    "Problem",
    "SearchSettings",
    "Solution",
    "choose_method",
    "descend",
    "family_of",
    "fit_weights",
    "inverse_root",
    "triangle",
    "under_link",
    "whitener",
]
