"""What a loss is, and the kinds of structure that it can offer a solver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from skde._utils import Floats, check_count, check_sample_weight, refuse_masks
from skde.losses._links import IDENTITY, Link


class Loss(BaseEstimator, ABC):
    """Base class of losses. A subclass must define :meth:`evaluate`.

    Calling a loss rates one prediction, like a function of
    :mod:`sklearn.metrics`.
    """

    #: The loss accepts only predictions above this.
    lowest: ClassVar[float] = -np.inf
    #: The link that a model with free weights takes by default.
    link: ClassVar[Link] = IDENTITY
    #: The group of each row, if the loss is bound to rows by :meth:`with_groups`.
    row_groups: NDArray[Any] | None = None

    @property
    def __name__(self) -> str:
        """A name like a function's, which ``make_scorer`` asks for."""
        return repr(self)

    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the loss of one prediction."""
        refuse_masks(y_true=y_true, y_pred=y_pred)
        check_consistent_length(y_true, y_pred)
        self.check_settings()
        y, prediction = self._encode(y_true, y_pred)
        weights = check_sample_weight(sample_weight, len(y))
        kept = weights > 0
        y, weights = y[kept], weights[kept] / weights.sum()
        loss = self._with_labels(y_true, y, weights)
        loss.check_target(y, weights)
        values = loss.evaluate(y, prediction[None, kept], weights)
        return float(loss.report(values, y, weights)[0])

    def _with_labels(self, y_true: ArrayLike, y: NDArray[Any], weights: Floats) -> Self:
        return self

    def _encode(
        self, y_true: ArrayLike, y_pred: ArrayLike
    ) -> tuple[NDArray[Any], Floats]:
        y, prediction = (
            column_or_1d(check_array(values, ensure_2d=False, dtype=np.float64))
            for values in (y_true, y_pred)
        )
        return y, prediction

    @abstractmethod
    def evaluate(self, y: NDArray[Any], predictions: Floats, weights: Floats) -> Floats:
        """Score a population.

        Parameters
        ----------
        y : ndarray of shape (n_rows,)
            Targets, or class numbers counted from 0.
        predictions : ndarray of shape (n_candidates, n_rows)
            For two classes, the probability of the second. For more, there is a
            last axis of classes.
        weights : ndarray of shape (n_rows,)
            Positive weights that sum to one.

        Returns
        -------
        ndarray of shape (n_candidates,)
            The scores.
        """

    def check_settings(self) -> None:
        """Raise an error that names any setting out of range."""

    def check_target(self, y: NDArray[Any], weights: Floats) -> None:
        """Raise an error if the loss is not defined for these targets."""

    def report(self, values: Floats, y: NDArray[Any], weights: Floats) -> Floats:
        """Map results of :meth:`evaluate`, in order, to the units users see."""
        return values

    def with_classes(self, classes: NDArray[Any], shares: Floats) -> Self:
        """Return the loss for these sorted labels, which have these shares of y."""
        return self

    def with_groups(self, groups: NDArray[Any] | None) -> Self:
        """Return the loss for rows that have these group labels."""
        return self

    def with_scale(self, scale: float) -> Self:
        """Return the loss for residuals of this robust standard deviation."""
        return self


class RowLoss(Loss):
    """A weighted mean over rows, which can be summed block by block."""

    @abstractmethod
    def row_losses(self, y: NDArray[Any], predictions: Floats) -> Floats:
        """Return the loss of each prediction: shape (n_candidates, n_rows)."""

    def evaluate(self, y: NDArray[Any], predictions: Floats, weights: Floats) -> Floats:
        return self.row_losses(y, predictions) @ weights


class SmoothLoss(RowLoss):
    """A row loss with derivatives, which Newton's method solves."""

    @abstractmethod
    def derivatives(self, y: NDArray[Any], prediction: Floats) -> tuple[Floats, Floats]:
        """Return each row's slope, and a positive curvature near the true one."""

    def easier_targets(self, y: Floats) -> Iterator[Floats]:
        """Yield targets to solve for in turn, the last as good as ``y``."""
        yield y


class PiecewiseLinearLoss(RowLoss):
    """A row loss with one slope on each side of the target: a linear programme."""

    @abstractmethod
    def slopes(self, y: Floats) -> tuple[Floats | float, Floats | float]:
        """Return the cost per unit of predicting too low, and too high."""

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        too_low, too_high = self.slopes(y)
        residuals = y - predictions
        costs = too_low * residuals
        residuals *= -too_high
        return np.maximum(costs, residuals, out=costs)


class ClassificationLoss(Loss):
    """A loss on class probabilities.

    When called, it takes labels and the probabilities of the sorted classes; for
    two classes, those of the second are enough.
    """

    def _encode(
        self, y_true: ArrayLike, y_pred: ArrayLike
    ) -> tuple[NDArray[Any], Floats]:
        classes, y = np.unique(column_or_1d(y_true), return_inverse=True)
        probabilities = check_array(y_pred, ensure_2d=False, dtype=np.float64)
        n_classes = probabilities.shape[1] if probabilities.ndim == 2 else 2
        if n_classes != len(classes):
            raise ValueError(
                f"y_true has {len(classes)} classes, but y_pred is for {n_classes}."
            )
        if probabilities.min() < 0 or probabilities.max() > 1 + 1e-9:
            raise ValueError("y_pred must hold probabilities, from 0 to 1.")
        if probabilities.shape[1:] == (2,):
            probabilities = probabilities[:, 1]
        return y, probabilities

    def _with_labels(self, y_true: ArrayLike, y: NDArray[Any], weights: Floats) -> Self:
        classes = np.unique(y_true)
        shares = np.bincount(y, weights, len(classes)).astype(float)
        return self.with_classes(classes, shares)


class PositiveClassLoss(ClassificationLoss):
    """A loss that singles out one of two classes."""

    def __init__(self, pos_label: Any = None, *, positive: int | None = None) -> None:
        self.pos_label = pos_label
        self.positive = positive

    @property
    def _place(self) -> int:
        return 1 if self.positive is None else self.positive

    def check_settings(self) -> None:
        if self.positive is not None:
            check_count(self.positive, "positive", 0, 1)

    def with_classes(self, classes: NDArray[Any], shares: Floats) -> Self:
        labels, label, bound = classes.tolist(), self.pos_label, copy(self)
        if label is None:
            rarer = labels[int(shares[1] <= shares[0] + 1e-12)]
            usual = 1 if 1 in labels else rarer
            label = usual if self.positive is None else labels[self.positive]
        elif len(labels) != 2 or label not in labels:
            raise ValueError(
                f"pos_label={label!r} must be one of two classes, got {labels}."
            )
        bound.positive = min(labels.index(label), 1)
        return bound
