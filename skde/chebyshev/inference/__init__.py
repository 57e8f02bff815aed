"""What a fitted model tells beside its predictions: errors, effects, sensitivities."""

from skde.chebyshev.inference._anova import Anova
from skde.chebyshev.inference._covariance import Covariance, HeldOut, assess
from skde.chebyshev.inference._extrapolation import (
    choose_reach,
    collinear_margin,
    sampling_margin,
)
from skde.chebyshev.inference._inference import Inference
from skde.chebyshev.inference._intervals import Intervals
from skde.chebyshev.inference._sobol import sobol_indices

__all__ = [
    "Anova",
    "Covariance",
    "HeldOut",
    "Inference",
    "Intervals",
    "assess",
    "choose_reach",
    "collinear_margin",
    "sampling_margin",
    "sobol_indices",
]
