"""Links, which turn a weighted sum of columns into a prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from skde._utils import Floats

#: Keeps a square above zero, which deviances refuse.
_LEAST_ROOT = 1e-30


class Link:
    """The identity; the base of the other links."""

    name = "identity"
    #: Every prediction lies above this.
    lowest = -np.inf
    #: How many sums make one prediction. Several lie along the last axis.
    n_sums = 1
    #: The link is the prediction to this power, or for zero, its logarithm.
    exponent = 1.0

    def __call__(self, predictions: Floats) -> Floats:
        return predictions

    def inverse(self, sums: Floats) -> Floats:
        return sums

    def slope(self, sums: Floats) -> Floats:
        """Return the derivative of :meth:`inverse`."""
        return np.ones_like(sums)

    def deviations(self, sums: Floats, errors: Floats) -> Floats:
        """Return the predictions' standard errors, given those of the sums."""
        return self.slope(sums) * errors

    def bounded(self, sums: Floats, ceiling: Floats | float) -> Floats:
        """Return sums under which the prediction is a straight line past a ceiling."""
        return sums


class SqrtLink(Link):
    """A negative sum predicts zero, so that a higher sum never predicts less."""

    name, lowest, exponent = "sqrt", 0.0, 0.5

    def __call__(self, predictions: Floats) -> Floats:
        return np.sqrt(predictions)

    def inverse(self, sums: Floats) -> Floats:
        return np.maximum(sums, _LEAST_ROOT) ** 2

    def slope(self, sums: Floats) -> Floats:
        return 2 * np.maximum(sums, _LEAST_ROOT)

    def deviations(self, sums: Floats, errors: Floats) -> Floats:
        # The slope vanishes at zero, and the doubt does not.
        return errors * np.hypot(self.slope(sums), np.sqrt(2) * errors)

    def bounded(self, sums: Floats, ceiling: Floats | float) -> Floats:
        below = sums.clip(0, ceiling)
        return np.sqrt(below * (2 * sums.clip(0) - below))


class LogLink(Link):
    name, lowest, exponent = "log", 0.0, 0.0

    def __call__(self, predictions: Floats) -> Floats:
        return np.log(predictions)

    def inverse(self, sums: Floats) -> Floats:
        # Within these, a prediction and its square are neither zero nor infinite.
        return np.exp(sums.clip(-300, 300))

    def slope(self, sums: Floats) -> Floats:
        return self.inverse(sums)

    def bounded(self, sums: Floats, ceiling: Floats | float) -> Floats:
        below = np.minimum(sums, ceiling)
        return below + np.log1p(sums - below)


class LogitLink(Link):
    name, lowest = "logit", 0.0

    def inverse(self, sums: Floats) -> Floats:
        return expit(sums)


@dataclass(frozen=True)
class SoftmaxLink(Link):
    n_sums: int
    name, lowest = "softmax", 0.0

    def inverse(self, sums: Floats) -> Floats:
        return softmax(sums, axis=-1)


IDENTITY, SQRT, LOG, LOGIT = Link(), SqrtLink(), LogLink(), LogitLink()
#: Those that a regressor takes, by name.
LINKS = {link.name: link for link in (IDENTITY, SQRT, LOG)}
