"""A network of Chebyshev polynomials: inputs to terms, and the choice of model."""

from skde.chebyshev._classifier import DEChebyshevClassifier
from skde.chebyshev._regressor import DEChebyshevRegressor
from skde.chebyshev.model import ChebyshevModel

__all__ = ["ChebyshevModel", "DEChebyshevClassifier", "DEChebyshevRegressor"]
