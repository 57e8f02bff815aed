"""Losses on predicted labels. A score's loss is minus that score."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from skde._utils import Floats, Ints
from skde.losses._base import ClassificationLoss, PositiveClassLoss


class LabelLoss(ClassificationLoss):
    """A loss on the likeliest class, which depends only on totals for each class."""

    def gains(self, n_classes: int) -> Floats:
        """Return what a row adds to the hits, by its true and its predicted class."""
        return np.eye(n_classes)

    def regrets(self, n_classes: int) -> Floats | None:
        """Return the cost of each mistake, if offsets alone cannot do it justice."""
        return None

    @abstractmethod
    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        """Score a population.

        Parameters
        ----------
        hits, predicted : ndarray of shape (n_candidates, n_classes)
            The gains, and the weight, of the rows that are given each class.
        actual : ndarray of shape (n_classes,)
            The weight of the rows that have each class.
        """

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        is_binary = predictions.ndim == 2
        n_classes = 2 if is_binary else predictions.shape[2]
        chosen = 1 * (predictions > 0.5) if is_binary else predictions.argmax(axis=2)
        # Multiples of 2**-52 add without rounding, so equal totals come out equal.
        weights, gains = np.round(weights * 2.0**52) / 2.0**52, self.gains(n_classes)
        hits = [np.bincount(c, weights * gains[y, c], n_classes) for c in chosen]
        predicted = [np.bincount(c, weights, n_classes) for c in chosen]
        actual: Any = np.bincount(y, weights, n_classes)
        return self.from_totals(np.array(hits), np.array(predicted), actual)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 1e-14, bottom, np.inf)


class Accuracy(LabelLoss):
    """Minus the share of rows whose label is right: ``"accuracy"``."""

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        return -hits.sum(axis=1)


class BalancedAccuracy(LabelLoss):
    """Minus the mean recall of the classes: ``"balanced_accuracy"``."""

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        return -_ratio(hits, actual).sum(axis=1) / np.count_nonzero(actual)


class F1(PositiveClassLoss, LabelLoss):
    """Minus the F1 score: ``"f1"``.

    For more than two classes it is the mean over the classes (the macro average).

    Parameters
    ----------
    pos_label : label, default=None
        The positive one of two classes. None means the label 1 if there is one, and
        otherwise the rarer class.
    positive : {0, 1}, default=None
        The same by its place among the sorted classes.
    """

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        sizes = predicted + actual
        scores = _ratio(2 * hits, sizes)
        if len(actual) == 2:
            return -scores[:, self._place]
        return -scores.sum(axis=1) / np.count_nonzero(sizes, axis=1)


class MatthewsCorrelation(LabelLoss):
    """Minus the correlation of true and predicted labels: ``"matthews_corrcoef"``."""

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        total = actual.sum()
        covariance = total * hits.sum(axis=1) - predicted @ actual
        variances = np.vecdot(predicted, total - predicted)
        variances = variances * (actual @ (total - actual))
        return -_ratio(covariance, np.sqrt(np.where(variances > 1e-14, variances, 0)))


class QuadraticKappa(LabelLoss):
    """Minus Cohen's kappa for sorted grades: ``"quadratic_kappa"``."""

    def gains(self, n_classes: int) -> Floats:
        return (np.arange(n_classes) - np.c_[:n_classes]) ** 2.0

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        by_chance = predicted @ self.gains(len(actual)) @ actual / actual.sum()
        return _ratio(hits.sum(axis=1) - by_chance, by_chance)


class Cost(LabelLoss):
    """The mean cost of the predicted labels.

    Parameters
    ----------
    matrix : array-like of shape (n_classes, n_classes)
        ``matrix[true, predicted]``, in the order of the sorted classes. A gain is a
        negative cost.

    Examples
    --------
    >>> from skde.losses import Cost
    >>> Cost([[0, 1], [10, 0]])(["no", "yes"], [0.7, 0.2])
    5.5
    """

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = matrix

    def check_settings(self) -> None:
        check_array(self.matrix, dtype=np.float64, input_name="matrix")

    def with_classes(self, classes: NDArray[Any], shares: Floats) -> Self:
        if np.shape(self.matrix) != (len(classes),) * 2:
            raise ValueError(
                f"Cost needs a row and a column for each of the classes {classes}, but "
                f"its matrix has shape {np.shape(self.matrix)}."
            )
        return self

    def gains(self, n_classes: int) -> Floats:
        return np.asarray(self.matrix, dtype=np.float64)

    def regrets(self, n_classes: int) -> Floats | None:
        # Where wrong labels differ in cost, a safe one can be best but never likeliest.
        costs = self.gains(n_classes)
        wrong = costs[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
        if np.ptp(wrong, axis=1).max() <= 1e-9 * np.ptp(costs):
            return None
        return (costs - costs.min(axis=1, keepdims=True)) / np.ptp(costs)

    def from_totals(self, hits: Floats, predicted: Floats, actual: Floats) -> Floats:
        return hits.sum(axis=1)
