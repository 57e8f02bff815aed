"""A smooth loss and a link together, as a function of the linear predictors.

They are ``eta``, of shape (n_predictors, n_rows). Targets are numbers, or each class's
share of a row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from skde._utils import Floats
from skde.losses import Tweedie
from skde.losses._links import IDENTITY, LOGIT, SQRT, Link, SoftmaxLink

#: The least curvature, as a share of the expected one; and the least probability.
_LEAST_CURVATURE, _LEAST_PROBABILITY = 1e-3, 1e-12
_WALL = 0.03


@dataclass(frozen=True)
class Family:
    """Squared error with no link; the base of the other families."""

    link: Link = IDENTITY
    #: The variance of a target is taken to follow this power of its mean.
    power: float = 0.0

    @property
    def is_quadratic(self) -> bool:
        return self.link is IDENTITY

    @property
    def identified(self) -> float:
        """The share of the linear predictors that a prediction depends on."""
        return 1.0

    def targets(self, y: Floats) -> Floats:
        """Return a loss's targets as the family takes them, with a row for each."""
        return y

    def constant(self, y: Floats, weights: Floats) -> Floats:
        """Return the best intercepts for a model that has nothing else."""
        return self.link(np.atleast_1d(weights @ y))

    def predictions(self, eta: Floats) -> Floats:
        """Return them as a loss takes them."""
        return self.link.inverse(eta.T if len(eta) > 1 else eta[0])

    def losses(self, y: Floats, eta: Floats) -> Floats:
        return (y - self.predictions(eta)) ** 2

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Return the score, which is minus half the slope, and half the curvature."""
        return y - eta, np.ones_like(eta)

    def information(self, eta: Floats) -> Floats:
        """Return the Fisher information, which is the expected curvature."""
        return self.derivatives(self.predictions(eta), eta)[1]

    def hessian_product(self, eta: Floats, curvatures: Floats, moves: Floats) -> Floats:
        """Return the Hessian of each row times a change in ``eta``."""
        return curvatures * moves

    def squared_scores(self, y: Floats, eta: Floats) -> Floats | None:
        """Return the squared scores of single draws, if the dispersion is fixed."""
        return None


class Deviance(Family):
    """Tweedie deviance under a link. With a power of zero, it is squared error."""

    def constant(self, y: Floats, weights: Floats) -> Floats:
        # A fold may have no positive mean, though all the rows have.
        least = 1e-6 * (weights @ np.abs(y)) or 1e-6
        return self.link(np.maximum([weights @ y], least))

    def losses(self, y: Floats, eta: Floats) -> Floats:
        if not self.power:
            return super().losses(y, eta)
        return Tweedie(self.power).row_losses(y, self.predictions(eta))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean, slope = self.link.inverse(eta), self.link.slope(eta)
        expected = (slope * mean ** (-self.power / 2)) ** 2
        excess = y / mean - 1
        ratio = 1 + excess * (self.power + self.link.exponent - 1)
        # Below zero a square root's prediction is flat, and so is the loss.
        ratio *= (eta > 0) | (self.link.exponent == 0)
        return expected * excess * mean / slope, expected * np.maximum(
            ratio, _LEAST_CURVATURE
        )

    def information(self, eta: Floats) -> Floats:
        mean, slope = self.link.inverse(eta), self.link.slope(eta)
        return (slope * mean ** (-self.power / 2)) ** 2


class RootDeviance(Deviance):
    """A deviance under the square root, whose wall at zero would jam Newton's steps.

    Far below its target's root, a row's loss goes on as a parabola.
    """

    def _split(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        inside = np.where(y > 0, np.maximum(eta, _WALL * np.sqrt(y)), eta)
        return inside, eta - inside

    def losses(self, y: Floats, eta: Floats) -> Floats:
        inside, beyond = self._split(y, eta)
        losses = super().losses(y, inside)
        if beyond.any():
            score, curvature = super().derivatives(y, inside)
            losses += (beyond * (curvature * beyond - 2 * score))[0]
        return losses

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        inside, beyond = self._split(y, eta)
        score, curvature = super().derivatives(y, inside)
        return score - curvature * beyond, curvature


@dataclass(frozen=True)
class Logistic(Family):
    """Log loss on the log-odds of the second of two classes."""

    link: Link = LOGIT

    def targets(self, y: Floats) -> Floats:
        return y.astype(np.float64)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return logit(np.clip([weights @ y], _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def losses(self, y: Floats, eta: Floats) -> Floats:
        return np.logaddexp(0, eta[0]) - y * eta[0]

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        probabilities = expit(eta)
        return (y - probabilities) / 2, probabilities * (
            1 - probabilities
        ) / 2 + _LEAST_PROBABILITY

    def squared_scores(self, y: Floats, eta: Floats) -> Floats:
        return ((y - expit(eta)) ** 2 + y * (1 - y)) / 4


class Softmax(Family):
    """Log loss on a linear predictor per class. A shift of them all changes nothing."""

    @property
    def identified(self) -> float:
        return 1 - 1 / self.link.n_predictors

    def targets(self, y: Floats) -> Floats:
        return 1.0 * (y[:, None] == np.arange(self.link.n_predictors))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        logs = np.log(np.maximum(weights @ y, _LEAST_PROBABILITY))
        return logs - logs.mean()

    def losses(self, y: Floats, eta: Floats) -> Floats:
        return -np.einsum("ij,ji->i", y, log_softmax(eta, axis=0))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # Each class is taken alone, scaled so as to be exact for even probabilities.
        probabilities = softmax(eta, axis=0)
        curvatures = probabilities * (1 - probabilities) / (2 * self.identified)
        return (y.T - probabilities) / 2, curvatures + _LEAST_PROBABILITY

    def hessian_product(self, eta: Floats, curvatures: Floats, moves: Floats) -> Floats:
        probabilities = softmax(eta, axis=0)
        return probabilities * (moves - np.sum(probabilities * moves, axis=0)) / 2

    def squared_scores(self, y: Floats, eta: Floats) -> Floats:
        return ((y.T - softmax(eta, axis=0)) ** 2 + y.T * (1 - y.T)) / 4


GAUSSIAN = Family()


def family_of(link: Link, power: float = 0.0) -> Family:
    """Return the family that estimates a mean, or probabilities, under a link."""
    if isinstance(link, SoftmaxLink):
        return Softmax(link)
    if link is SQRT and power:
        return RootDeviance(link, power)
    return {IDENTITY: GAUSSIAN, LOGIT: Logistic()}.get(link) or Deviance(link, power)
