"""The fitted function: a basis for each column, terms, and their coefficients."""

from skde.chebyshev.model._basis import (
    EXTRAPOLATIONS,
    MISSING,
    Bases,
    FeatureBasis,
    polynomials,
    warp,
)
from skde.chebyshev.model._expansion import Expansion, multiply_out
from skde.chebyshev.model._factored import FactoredDesign
from skde.chebyshev.model._model import ChebyshevModel
from skde.chebyshev.model._monotone import monotone_constraint
from skde.chebyshev.model._terms import Effect, Term, Terms

__all__ = [
    "EXTRAPOLATIONS",
    "MISSING",
    "Bases",
    "ChebyshevModel",
    "Effect",
    "Expansion",
    "FactoredDesign",
    "FeatureBasis",
    "Term",
    "Terms",
    "monotone_constraint",
    "multiply_out",
    "polynomials",
    "warp",
]
