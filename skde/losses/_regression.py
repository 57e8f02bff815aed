"""Losses on real-valued predictions."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import clone

from skde._utils import Floats, check_real, robust_scale, weighted_quantile
from skde.losses._base import Loss, PiecewiseLinearLoss, RowLoss, SmoothLoss
from skde.losses._links import LOG


class SquaredError(RowLoss):
    """Mean squared error: ``"squared_error"``."""

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        return (y - predictions) ** 2


class RootMeanSquaredError(SquaredError):
    """Squared error, reported as its root: ``"neg_root_mean_squared_error"``."""

    def report(self, values: Floats, y: Floats, weights: Floats) -> Floats:
        return np.sqrt(values)


class R2(SquaredError):
    """Squared error, reported as minus R²: ``"r2"``."""

    def report(self, values: Floats, y: Floats, weights: Floats) -> Floats:
        if np.ptp(y) == 0:
            # As in r2_score, a constant target scores 1 if met and otherwise 0.
            return np.where(values == 0, -1.0, 0.0)
        return values / (weights @ (y - weights @ y) ** 2) - 1


class AbsoluteError(PiecewiseLinearLoss):
    """Mean absolute error: ``"absolute_error"``."""

    def slopes(self, y: Floats) -> tuple[float, float]:
        return 1.0, 1.0

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        residuals = y - predictions
        return np.abs(residuals, out=residuals)


class MAPE(PiecewiseLinearLoss):
    """Mean absolute error as a share of the target: ``"mape"``."""

    def check_target(self, y: Floats, weights: Floats) -> None:
        if (y == 0).any():
            raise ValueError("The loss 'mape' divides by y, which contains zero.")

    def slopes(self, y: Floats) -> tuple[Floats, Floats]:
        slope = 1 / np.abs(y)
        return slope, slope


class Quantile(PiecewiseLinearLoss):
    """Pinball loss, which is lowest at a quantile of the target.

    Parameters
    ----------
    quantile : float, default=0.5
        Share of targets that should lie below the prediction, in (0, 1).

    Examples
    --------
    >>> from skde.losses import Quantile
    >>> Quantile(0.9)([10.0], [9.0])
    0.9
    """

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = quantile

    def check_settings(self) -> None:
        check_real(self.quantile, "quantile", 0, 1, "neither")

    def slopes(self, y: Floats) -> tuple[float, float]:
        return self.quantile, 1 - self.quantile


class MaxError(Loss):
    """Largest absolute error: ``"max_error"``.

    Each error is scaled by its row's weight, as a share of the largest weight. With
    weights of ``1 / tolerance``, every row is held to its own tolerance.

    Examples
    --------
    >>> from skde.losses import MaxError
    >>> MaxError()([0.0, 0.0], [1.0, 6.0], sample_weight=[4, 1])
    1.5
    """

    def evaluate(self, y: Floats, predictions: Floats, weights: Floats) -> Floats:
        errors = y - predictions
        errors *= weights / weights.max()
        return np.abs(errors, out=errors).max(axis=1)


class Huber(SmoothLoss):
    """Half the squared error near the target, and linear beyond: ``"huber"``.

    Parameters
    ----------
    epsilon : float, default=1.35
        Where the loss turns linear, in residual scales.
    scale : float, default=None
        The residual scale, in the target's units. With None an estimator takes
        1.4826 times the median absolute residual of a robust pilot fit, and holds
        it fixed; a direct call takes it from the residuals given.

    Examples
    --------
    >>> from skde.losses import Huber
    >>> Huber(1.0, scale=1.0)([0.0, 0.0], [1.0, 10.0])
    5.0
    """

    def __init__(self, epsilon: float = 1.35, scale: float | None = None) -> None:
        self.epsilon = epsilon
        self.scale = scale

    def check_settings(self) -> None:
        check_real(self.epsilon, "epsilon", 0, closed="neither")
        if self.scale is not None:
            check_real(self.scale, "scale", 0, closed="neither")

    def with_scale(self, scale: float) -> Self:
        if self.scale is not None:
            return self
        # Any scale will do for a perfect fit.
        return clone(self).set_params(scale=scale or 1.0)

    def evaluate(self, y: Floats, predictions: Floats, weights: Floats) -> Floats:
        if self.scale is not None:
            return super().evaluate(y, predictions, weights)
        scale = min(robust_scale(y - row, weights) for row in predictions)
        return self.with_scale(scale).evaluate(y, predictions, weights)

    @property
    def _threshold(self) -> float:
        if self.scale is None:
            raise ValueError("Huber needs a scale here; call with_scale first.")
        return self.epsilon * self.scale

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        residuals = y - predictions
        clipped = residuals.clip(-self._threshold, self._threshold)
        return clipped * (residuals - clipped / 2)

    def derivatives(self, y: Floats, prediction: Floats) -> tuple[Floats, Floats]:
        errors, threshold = prediction - y, self._threshold
        inside = threshold / np.maximum(np.abs(errors), threshold)
        return inside * errors, np.where(inside == 1, 1.0, 1e-2 * inside)


class Trimmed(Loss):
    """Mean squared error of the rows that fit best: ``"trimmed"``.

    It withstands outliers that are many and all on one side, as Huber's loss does
    not. It has many local minima, so there is no exact solver.

    Parameters
    ----------
    share : float, default=0.4
        Share of the rows' weight that is ignored, in [0, 0.5]. It should exceed
        the share of outliers.

    Examples
    --------
    >>> from skde.losses import Trimmed
    >>> Trimmed(0.25)([0.0, 0.0, 0.0, 0.0], [2.0, 2.0, 2.0, 100.0])
    4.0
    """

    def __init__(self, share: float = 0.4) -> None:
        self.share = share

    def check_settings(self) -> None:
        check_real(self.share, "share", 0, 0.5, "both")

    def evaluate(self, y: Floats, predictions: Floats, weights: Floats) -> Floats:
        squares = y - predictions
        squares *= squares
        cut = weighted_quantile(squares.T, weights, 1 - self.share)
        # Capping at the cut, then taking back the ignored share of it, lets the
        # row on the boundary count in part.
        capped = np.minimum(squares, cut[:, None], out=squares) @ weights
        return np.maximum(capped - self.share * cut, 0) / (1 - self.share)

    def kept_weights(self, residuals: Floats, weights: Floats) -> Floats:
        """Return the weights of the rows that count, given their residuals."""
        sizes = np.abs(residuals)
        cut = weighted_quantile(sizes, weights, 1 - self.share)
        kept = weights * (sizes < cut) / (1 - self.share)
        boundary = weights * (sizes == cut)
        return kept + boundary * (1 - kept.sum()) / boundary.sum()


class Tweedie(SmoothLoss):
    """Mean Tweedie deviance; ``"poisson"`` is ``Tweedie(1)``.

    A prediction of zero or less, for any row, has infinite loss.

    Parameters
    ----------
    power : float, default=1.5
        At least 1. Below 2 the target must not be negative; from 2 on it must be
        positive.

    Examples
    --------
    >>> from skde.losses import Tweedie
    >>> Tweedie(1)([0.0], [2.0])
    4.0
    """

    link, lowest = LOG, 0.0

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def check_settings(self) -> None:
        check_real(self.power, "power", 1)

    def check_target(self, y: Floats, weights: Floats) -> None:
        if y.min() < 0 or (self.power >= 2 and y.min() == 0):
            raise ValueError(
                f"The Poisson or Tweedie loss with power={self.power} needs y to be "
                f"{'positive' if self.power >= 2 else 'non-negative'}, but the "
                f"smallest y is {y.min():g}."
            )

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        valid = predictions > 0
        mean = predictions if valid.all() else np.where(valid, predictions, 1.0)
        base, power = np.where(y > 0, y, 1.0), self.power
        log_ratio = np.log(ratio := mean / base)

        def growth(rate: float) -> Floats:
            """Return the Box-Cox transform of the ratio."""
            if abs(rate) == 1:
                return ratio - 1 if rate == 1 else (ratio - 1) / ratio
            return np.expm1(rate * log_ratio) / rate if rate else log_ratio

        # The textbook's three terms cancel near the target, and these two far less.
        losses = 2 * base ** (2 - power) * (growth(2 - power) - growth(1 - power))
        if not y.all():
            losses = np.where(y > 0, losses, mean ** (2 - power) * (2 / (2 - power)))
        return losses if mean is predictions else np.where(valid, losses, np.inf)

    def derivatives(self, y: Floats, prediction: Floats) -> tuple[Floats, Floats]:
        expected = 2 * prediction**-self.power
        # The true curvature turns negative far above the target.
        ratio = np.maximum(self.power * y / prediction + 1 - self.power, 1e-3)
        return expected * (prediction - y), expected * ratio

    def easier_targets(self, y: Floats) -> Iterator[Floats]:
        # A zero target does not repel its prediction from zero, where Newton's
        # steps would jam. A small one does, like the barrier of an interior method.
        if y.min() > 0:
            yield y
            return
        for floor in np.logspace(-2, -14, 7):
            yield np.where(y > 0, y, floor * y.mean())


class SquaredLogError(SmoothLoss):
    """Mean squared error of ``log(1 + y)``: ``"neg_mean_squared_log_error"``."""

    lowest = -1.0

    def check_target(self, y: Floats, weights: Floats) -> None:
        if y.min() <= -1:
            raise ValueError(
                f"A squared log error needs y above -1, but the least is {y.min():g}."
            )

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        valid = predictions > -1
        errors = np.log1p(np.where(valid, predictions, 0)) - np.log1p(y)
        return np.where(valid, errors**2, np.inf)

    def derivatives(self, y: Floats, prediction: Floats) -> tuple[Floats, Floats]:
        errors, rate = np.log1p(prediction) - np.log1p(y), 1 / (1 + prediction)
        # The true curvature turns negative far above the target.
        return 2 * errors * rate, 2 * rate**2 * np.maximum(1 - errors, 0.1)


class RootMeanSquaredLogError(SquaredLogError):
    """Squared log error, reported as its root: ``"rmsle"``.

    Examples
    --------
    >>> from skde.losses import RootMeanSquaredLogError
    >>> round(RootMeanSquaredLogError()([1.0], [3.0]), 4)
    0.6931
    """

    def report(self, values: Floats, y: Floats, weights: Floats) -> Floats:
        return np.sqrt(values)
