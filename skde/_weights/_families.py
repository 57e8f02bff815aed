"""A smooth loss and a link together, as a function of the weighted sums.

Sums have shape (n_sums, n_rows). Targets are numbers, or each class's share of a row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from skde._utils import Floats
from skde.losses import Tweedie
from skde.losses._links import IDENTITY, LOGIT, SQRT, Link, SoftmaxLink

#: The least curvature, as a share of the expected one; and the least probability.
_LEAST_BEND, _LEAST_CHANCE = 1e-3, 1e-12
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
    def freedom(self) -> float:
        """The share of the sums that a prediction depends on."""
        return 1.0

    def targets(self, y: Floats) -> Floats:
        """Return a loss's targets as the family takes them, with a row for each."""
        return y

    def constant(self, y: Floats, weights: Floats) -> Floats:
        """Return the best intercepts for a model that has nothing else."""
        return self.link(np.atleast_1d(weights @ y))

    def predictions(self, sums: Floats) -> Floats:
        """Return them as a loss takes them."""
        return self.link.inverse(sums.T if len(sums) > 1 else sums[0])

    def losses(self, y: Floats, sums: Floats) -> Floats:
        return (y - self.predictions(sums)) ** 2

    def slopes(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """Return half the loss's downward slope, and half its curvature or more."""
        return y - sums, np.ones_like(sums)

    def information(self, sums: Floats) -> Floats:
        """Return the curvature that the predictions lead one to expect."""
        return self.slopes(self.predictions(sums), sums)[1]

    def bend(self, sums: Floats, curvatures: Floats, moves: Floats) -> Floats:
        """Return how the slopes change if the sums move."""
        return curvatures * moves

    def scatter(self, y: Floats, sums: Floats) -> Floats | None:
        """Return the squared slopes of single draws, if the family fixes the noise."""
        return None


class Deviance(Family):
    """Tweedie deviance under a link. With a power of zero, it is squared error."""

    def constant(self, y: Floats, weights: Floats) -> Floats:
        # A fold may have no positive mean, though all the rows have.
        least = 1e-6 * (weights @ np.abs(y)) or 1e-6
        return self.link(np.maximum([weights @ y], least))

    def losses(self, y: Floats, sums: Floats) -> Floats:
        if not self.power:
            return super().losses(y, sums)
        return Tweedie(self.power).row_losses(y, self.predictions(sums))

    def slopes(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        mean, slope = self.link.inverse(sums), self.link.slope(sums)
        expected = (slope * mean ** (-self.power / 2)) ** 2
        excess = y / mean - 1
        bend = 1 + excess * (self.power + self.link.exponent - 1)
        # Below zero a square root's prediction is flat, and so is the loss.
        bend *= (sums > 0) | (self.link.exponent == 0)
        return expected * excess * mean / slope, expected * np.maximum(
            bend, _LEAST_BEND
        )

    def information(self, sums: Floats) -> Floats:
        mean, slope = self.link.inverse(sums), self.link.slope(sums)
        return (slope * mean ** (-self.power / 2)) ** 2


class RootDeviance(Deviance):
    """A deviance under the square root, whose wall at zero would jam Newton's steps.

    Far below its target's root, a row's loss goes on as a parabola.
    """

    def _split(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        inside = np.where(y > 0, np.maximum(sums, _WALL * np.sqrt(y)), sums)
        return inside, sums - inside

    def losses(self, y: Floats, sums: Floats) -> Floats:
        inside, beyond = self._split(y, sums)
        losses = super().losses(y, inside)
        if beyond.any():
            pulls, bends = super().slopes(y, inside)
            losses += (beyond * (bends * beyond - 2 * pulls))[0]
        return losses

    def slopes(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        inside, beyond = self._split(y, sums)
        pulls, bends = super().slopes(y, inside)
        return pulls - bends * beyond, bends


@dataclass(frozen=True)
class Logistic(Family):
    """Log loss on the log-odds of the second of two classes."""

    link: Link = LOGIT

    def targets(self, y: Floats) -> Floats:
        return y.astype(np.float64)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return logit(np.clip([weights @ y], _LEAST_CHANCE, 1 - _LEAST_CHANCE))

    def losses(self, y: Floats, sums: Floats) -> Floats:
        return np.logaddexp(0, sums[0]) - y * sums[0]

    def slopes(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        chances = expit(sums)
        return (y - chances) / 2, chances * (1 - chances) / 2 + _LEAST_CHANCE

    def scatter(self, y: Floats, sums: Floats) -> Floats:
        return ((y - expit(sums)) ** 2 + y * (1 - y)) / 4


class Softmax(Family):
    """Log loss on a sum per class. A shift of all the sums changes nothing."""

    @property
    def freedom(self) -> float:
        return 1 - 1 / self.link.n_sums

    def targets(self, y: Floats) -> Floats:
        return 1.0 * (y[:, None] == np.arange(self.link.n_sums))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        logs = np.log(np.maximum(weights @ y, _LEAST_CHANCE))
        return logs - logs.mean()

    def losses(self, y: Floats, sums: Floats) -> Floats:
        return -np.einsum("ij,ji->i", y, log_softmax(sums, axis=0))

    def slopes(self, y: Floats, sums: Floats) -> tuple[Floats, Floats]:
        # Each class is taken on its own. Scaled so, that is exact for even chances.
        chances = softmax(sums, axis=0)
        curvatures = chances * (1 - chances) / (2 * self.freedom)
        return (y.T - chances) / 2, curvatures + _LEAST_CHANCE

    def bend(self, sums: Floats, curvatures: Floats, moves: Floats) -> Floats:
        chances = softmax(sums, axis=0)
        return chances * (moves - np.sum(chances * moves, axis=0)) / 2

    def scatter(self, y: Floats, sums: Floats) -> Floats:
        return ((y.T - softmax(sums, axis=0)) ** 2 + y.T * (1 - y.T)) / 4


GAUSSIAN = Family()


def family_of(link: Link, power: float = 0.0) -> Family:
    """Return the family that estimates a mean, or probabilities, under a link."""
    if isinstance(link, SoftmaxLink):
        return Softmax(link)
    if link is SQRT and power:
        return RootDeviance(link, power)
    return {IDENTITY: GAUSSIAN, LOGIT: Logistic()}.get(link) or Deviance(link, power)
