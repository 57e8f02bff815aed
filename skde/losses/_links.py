"""Links, which turn a weighted sum of columns into a prediction."""

import numpy as np

from skde._utils import Floats


class Link:
    """The identity; the base of the other links."""

    #: Every prediction lies above this.
    lowest = -np.inf

    def inverse(self, sums: Floats) -> Floats:
        return sums

    def derivatives(self, sums: Floats) -> tuple[Floats | float, Floats | float]:
        """Return the first and second derivative of :meth:`inverse`."""
        return 1.0, 0.0


class LogLink(Link):
    lowest = 0.0

    def inverse(self, sums: Floats) -> Floats:
        return np.exp(sums)

    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        return (np.exp(sums),) * 2


class Log1pLink(LogLink):
    lowest = -1.0

    def inverse(self, sums: Floats) -> Floats:
        return np.expm1(sums)


IDENTITY = Link()
