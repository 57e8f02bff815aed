"""Pictures of fitted estimators. They need matplotlib: the ``plot`` extra."""

from skde._utils import publish
from skde.plot._blend import BlendDisplay
from skde.plot._chebyshev import ChebyshevDisplay
from skde.plot._convergence import ConvergenceDisplay
from skde.plot._sensitivity import SensitivityDisplay

__all__ = [
    "BlendDisplay",
    "ChebyshevDisplay",
    "ConvergenceDisplay",
    "SensitivityDisplay",
]

publish(__name__)
