"""What a fitted model tells beside its predictions: errors, effects, sensitivities."""

from skde.chebyshev.inference._anova import Anova
from skde.chebyshev.inference._covariance import Covariance, HeldOut, assess
from skde.chebyshev.inference._extrapolation import (
    choose_reach,
    collinear_margin,
    damp_trend,
    sampling_margin,
)
from skde.chebyshev.inference._frequencies import Frequencies
from skde.chebyshev.inference._inference import Inference, learn_intervals
from skde.chebyshev.inference._sobol import sobol_indices

__all__ = [
    "Anova",
    "Covariance",
    "Frequencies",
    "HeldOut",
    "Inference",
    "assess",
    "choose_reach",
    "collinear_margin",
    "damp_trend",
    "learn_intervals",
    "sampling_margin",
    "sobol_indices",
]
