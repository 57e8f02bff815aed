"""Pictures of fitted estimators. They need matplotlib: the ``plot`` extra."""

from skde._utils import publish
from skde.plot._blend import BlendDisplay
from skde.plot._chebyshev import ChebyshevDisplay
from skde.plot._convergence import ConvergenceDisplay

__all__ = ["BlendDisplay", "ChebyshevDisplay", "ConvergenceDisplay"]

publish(__name__)
