"""A smooth loss and a link together, as a function of the linear predictors.

They are ``eta``, of shape (n_predictors, n_rows). Targets are numbers, or each class's
share of a row.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import entr, expit, log_softmax, logit, softmax

from skde._utils import Floats
from skde.losses import Tweedie
from skde.losses._links import IDENTITY, LOGIT, SQRT, Link, SoftmaxLink

#: The least curvature, as a share of the expected one; and the least probability.
_LEAST_CURVATURE, _LEAST_PROBABILITY = 1e-3, 1e-12
_WALL = 0.03
_MAX_STEPS = 30


@dataclass(frozen=True)
class Family:
    """Squared error with no link; the base of the other families."""

    link: Link = IDENTITY
    #: The variance of a target is taken to follow this power of its mean.
    power: float = 0.0
    is_for_classes: ClassVar[bool] = False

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

    def intercepts(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        """Return those beside an offset, as a column."""
        found = self.constant(y, weights)[:, None]
        if not np.any(offset):
            return found
        found = found - np.c_[offset @ weights]
        for _ in range(_MAX_STEPS):
            score, curvature = self.derivatives(y, found + offset)
            found += (
                step := np.c_[score @ weights / (curvature @ weights)].clip(-1, 1)
            )
            if np.abs(step).max() < 1e-6:
                break
        return found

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

    def hessian_product(self, y: Floats, derivatives: Any, moves: Floats) -> Floats:
        """Return the Hessian of each row times a change in ``eta``."""
        return derivatives[1] * moves

    def squared_scores(self, y: Floats, eta: Floats) -> Floats | None:
        """Return the squared scores of single draws, if the dispersion is fixed."""
        return None


class Deviance(Family):
    """Tweedie deviance under a link. With a power of zero, it is squared error."""

    def constant(self, y: Floats, weights: Floats) -> Floats:
        # A fold may have no positive mean, though all the rows have.
        least = 1e-6 * (weights @ np.abs(y)) or 1e-6
        return self.link(np.clip([weights @ y], least, self.link.highest - 1e-6))

    def losses(self, y: Floats, eta: Floats) -> Floats:
        if not self.power:
            return super().losses(y, eta)
        return Tweedie(self.power).row_losses(y, self.predictions(eta))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean, slope = self.link.inverse(eta), self.link.slope(eta)
        expected = (slope * mean ** (-self.power / 2)) ** 2
        excess = y / mean - 1
        ratio = 1 + excess * (self.power - self.link.convexity(eta))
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
class QuasiBinomial(Deviance):
    """Binomial deviance of shares, whose dispersion is free."""

    link: Link = LOGIT

    def losses(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (np.logaddexp(0, eta[0]) - y * eta[0] - entr(y) - entr(1 - y))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return y - expit(eta), self.information(eta)

    def information(self, eta: Floats) -> Floats:
        return self.link.slope(eta) + _LEAST_PROBABILITY


@dataclass(frozen=True)
class Logistic(Family):
    """Log loss on the log-odds of the second of two classes."""

    link: Link = LOGIT
    is_for_classes = True

    def targets(self, y: Floats) -> Floats:
        return y.astype(np.float64)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return logit(np.clip([weights @ y], _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def losses(self, y: Floats, eta: Floats) -> Floats:
        # Several times faster than logaddexp.
        return np.log1p(np.exp(-np.abs(eta[0]))) + (eta[0].clip(0) - y * eta[0])

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        probabilities = expit(eta)
        return (y - probabilities) / 2, probabilities * (
            1 - probabilities
        ) / 2 + _LEAST_PROBABILITY

    def squared_scores(self, y: Floats, eta: Floats) -> Floats:
        return ((y - expit(eta)) ** 2 + y * (1 - y)) / 4


class Softmax(Family):
    """Log loss on a linear predictor per class. A shift of them all changes nothing."""

    is_for_classes = True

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

    def hessian_product(self, y: Floats, derivatives: Any, moves: Floats) -> Floats:
        probabilities = y.T - 2 * derivatives[0]
        return probabilities * (moves - np.sum(probabilities * moves, axis=0)) / 2

    def squared_scores(self, y: Floats, eta: Floats) -> Floats:
        return ((y.T - softmax(eta, axis=0)) ** 2 + y.T * (1 - y.T)) / 4


GAUSSIAN = Family()


def family_of(link: Link, power: float = 0.0) -> Family:
    """Return the family that estimates a mean under a link."""
    if link is SQRT and power:
        return RootDeviance(link, power)
    return GAUSSIAN if link is IDENTITY else Deviance(link, power)


def stabilizing_family(link: Link) -> Family:
    """Return the family whose variance goes with a link."""
    return QuasiBinomial() if link is LOGIT else family_of(link, 2 - 2 * link.exponent)


def family_of_classes(n_classes: int) -> Family:
    return Logistic() if n_classes == 2 else Softmax(SoftmaxLink(n_classes))
