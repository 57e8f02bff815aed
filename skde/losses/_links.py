"""Links, which turn a linear predictor, ``eta``, into a prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from skde._utils import Floats

#: Keeps a square above zero, which deviances refuse.
_LEAST_ROOT = 1e-30


class Link:
    """The identity; the base of the other links."""

    name = "identity"
    #: Every prediction lies between these.
    lowest, highest = -np.inf, np.inf
    #: How many linear predictors make one prediction. Several lie along the last axis.
    n_predictors = 1
    #: The link is the prediction to this power, or for zero, on a logarithmic scale.
    exponent = 1.0

    def __call__(self, predictions: Floats) -> Floats:
        return predictions

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats) -> Floats:
        """Return the derivative of :meth:`inverse`."""
        return np.ones_like(eta)

    def convexity(self, eta: Floats) -> Floats | float:
        """Return a prediction times its second derivative, over its squared slope."""
        return 1 - self.exponent

    def deviations(self, eta: Floats, errors: Floats) -> Floats:
        """Return the predictions' standard errors, given those of ``eta``."""
        return self.slope(eta) * errors

    def ceiling(self, eta: Floats, offset: Floats | float = 0.0) -> float:
        """Return the linear predictor at which a prediction is twice the highest."""
        return np.inf

    def bounded(
        self, eta: Floats, ceiling: Floats | float, offset: Floats | float = 0.0
    ) -> Floats:
        """Return ``eta`` such that the prediction is a straight line past a ceiling.

        Here and in :meth:`ceiling`, ``eta`` includes the ``offset``.
        """
        return eta


class SqrtLink(Link):
    """A negative ``eta`` predicts zero, so that a higher one never predicts less."""

    name, lowest, exponent = "sqrt", 0.0, 0.5

    def __call__(self, predictions: Floats) -> Floats:
        return np.sqrt(predictions)

    def inverse(self, eta: Floats) -> Floats:
        return np.maximum(eta, _LEAST_ROOT) ** 2

    def slope(self, eta: Floats) -> Floats:
        return 2 * np.maximum(eta, _LEAST_ROOT)

    def deviations(self, eta: Floats, errors: Floats) -> Floats:
        # The slope vanishes at zero, and the uncertainty does not.
        return errors * np.hypot(self.slope(eta), np.sqrt(2) * errors)

    def ceiling(self, eta: Floats, offset: Floats | float = 0.0) -> float:
        return float(eta.max() * np.sqrt(2))

    def bounded(
        self, eta: Floats, ceiling: Floats | float, offset: Floats | float = 0.0
    ) -> Floats:
        below = eta.clip(0, ceiling)
        return np.sqrt(below * (2 * eta.clip(0) - below))


class LogLink(Link):
    name, lowest, exponent = "log", 0.0, 0.0

    def __call__(self, predictions: Floats) -> Floats:
        return np.log(predictions)

    def inverse(self, eta: Floats) -> Floats:
        # Within these, a prediction and its square are neither zero nor infinite.
        return np.exp(eta.clip(-300, 300))

    def slope(self, eta: Floats) -> Floats:
        return self.inverse(eta)

    def ceiling(self, eta: Floats, offset: Floats | float = 0.0) -> float:
        # It holds the rate back, whatever the exposure.
        return float(np.max(eta - offset) + np.log(2))

    def bounded(
        self, eta: Floats, ceiling: Floats | float, offset: Floats | float = 0.0
    ) -> Floats:
        below = np.minimum(eta, ceiling + offset)
        return below + np.log1p(eta - below)


class LogitLink(Link):
    name, lowest, highest, exponent = "logit", 0.0, 1.0, 0.0

    def __call__(self, predictions: Floats) -> Floats:
        return logit(predictions)

    def inverse(self, eta: Floats) -> Floats:
        return expit(np.maximum(eta, -300))

    def slope(self, eta: Floats) -> Floats:
        return self.inverse(eta) * self.inverse(-eta)

    def convexity(self, eta: Floats) -> Floats:
        return 1 - np.exp(np.minimum(eta, 30))


@dataclass(frozen=True)
class SoftmaxLink(Link):
    n_predictors: int
    name, lowest, exponent = "softmax", 0.0, 0.0

    def inverse(self, eta: Floats) -> Floats:
        return softmax(eta, axis=-1)


IDENTITY, SQRT, LOG, LOGIT = Link(), SqrtLink(), LogLink(), LogitLink()
#: Those that a regressor takes, by name.
LINKS = {link.name: link for link in (IDENTITY, SQRT, LOG, LOGIT)}
