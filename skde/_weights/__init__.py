"""Find the weights ``w`` that minimise ``loss(y, link.inverse(A @ w))``."""

from skde._weights._constraints import Cone, Constraint, Convex, NonNegative, Slopes
from skde._weights._design import KEPT_VALUES, Design
from skde._weights._families import (
    GAUSSIAN,
    Family,
    family_of,
    family_of_classes,
    stabilizing_family,
)
from skde._weights._glm import LEAST_COMPLEMENT, PenalizedGLM
from skde._weights._linalg import inverse_root, triangle
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._search import SearchSettings, Solution, fit_weights
from skde._weights.methods import (
    LEAST_SQUARES,
    LOG_LOSS,
    MAX_WEIGHTS,
    MEDIAN,
    Grading,
    Method,
    Prober,
    Robustness,
    choose_method,
    under_link,
)

__all__ = [
    "GAUSSIAN",
    "KEPT_VALUES",
    "LEAST_COMPLEMENT",
    "LEAST_SQUARES",
    "LOG_LOSS",
    "MAX_WEIGHTS",
    "MEDIAN",
    "VALUES_AT_ONCE",
    "Cone",
    "Constraint",
    "Convex",
    "Design",
    "Family",
    "Grading",
    "Method",
    "NonNegative",
    "PenalizedGLM",
    "Prober",
    "Problem",
    "Robustness",
    "SearchSettings",
    "Slopes",
    "Solution",
    "choose_method",
    "family_of",
    "family_of_classes",
    "fit_weights",
    "inverse_root",
    "stabilizing_family",
    "triangle",
    "under_link",
]
