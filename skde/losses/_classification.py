"""Losses on class probabilities. A score's loss is minus that score."""

import numpy as np

from skde._utils import EPSILON, Floats, Ints, Mask, check_count
from skde.losses._base import ClassificationLoss, RowLoss, SmoothLoss


class LogLoss(ClassificationLoss, SmoothLoss):
    """Mean negative log of the true class's probability: ``"log_loss"``."""

    def row_losses(self, y: Ints, predictions: Floats) -> Floats:
        if predictions.ndim == 3:
            true_class = predictions[:, np.arange(len(y)), y]
        else:
            true_class = np.abs(predictions - (y == 0))
        return -np.log(true_class.clip(EPSILON, 1 - EPSILON))

    def derivatives(self, y: Ints, prediction: Floats) -> tuple[Floats, Floats]:
        inverse = 1 / np.maximum(np.abs(prediction - (y == 0)), EPSILON)
        return np.where(y, -inverse, inverse), inverse**2


class Brier(ClassificationLoss, RowLoss):
    """Mean squared error of the probabilities: ``"brier"``.

    For more than two classes the squares are summed over the classes.
    """

    def row_losses(self, y: Ints, predictions: Floats) -> Floats:
        if predictions.ndim == 2:
            return (y - predictions) ** 2
        errors = predictions - np.eye(predictions.shape[2])[y]
        return np.vecdot(errors, errors)


class RocAuc(ClassificationLoss):
    """Minus the area under the ROC curve: ``"roc_auc"``.

    For more than two classes it is the mean of each class against the rest.
    """

    def check_target(self, y: Ints, weights: Floats) -> None:
        if np.ptp(y) == 0:
            raise ValueError("The loss 'roc_auc' needs rows of two classes; y has one.")

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        if predictions.ndim == 2:
            return -_auc(y == 1, predictions, weights)
        areas = [_auc(y == k, predictions[..., k], weights) for k in np.unique(y)]
        return -np.mean(areas, axis=0)


def _auc(positive: Mask, scores: Floats, weights: Floats) -> Floats:
    """Return the share of (positive, negative) pairs in order; a tie counts half."""
    n_positive = np.count_nonzero(positive)
    if n_positive in (0, len(positive)):
        return np.full(len(scores), 0.5)
    # Non-negative floats sort as their bits do. The class goes in a spare low bit,
    # which decides ties: first for the positive row, then against it.
    keys = np.ascontiguousarray(scores - min(scores.min(), 0.0)).view(np.uint64) << 1
    keys |= positive
    if weights.min() == weights.max():
        # Rank sums need only a sort, which is several times faster than argsort.
        ranks = np.arange(len(positive), dtype=np.uint64)
        keys.sort(axis=1)
        rank_sums = np.einsum("ij,j->i", keys & 1, ranks)
        keys ^= 1
        keys.sort(axis=1)
        keys &= 1
        rank_sums += ranks.sum() - np.einsum("ij,j->i", keys, ranks)
        pairs = rank_sums / 2 - n_positive * (n_positive - 1) / 2
        return pairs / (n_positive * (len(positive) - n_positive))
    positives, negatives = weights * positive, weights * ~positive
    pairs = np.zeros(len(scores))
    for order in (keys.argsort(axis=1), (keys ^ 1).argsort(axis=1)):
        pairs += np.vecdot(positives[order], negatives[order].cumsum(axis=1)) / 2
    return pairs / (positives.sum() * negatives.sum())


def _predicted_classes(predictions: Floats) -> Ints | Mask:
    return predictions > 0.5 if predictions.ndim == 2 else predictions.argmax(axis=2)


class Accuracy(ClassificationLoss):
    """Minus the share of rows whose likeliest class is right: ``"accuracy"``."""

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        return -_total(_predicted_classes(predictions) == y, weights)


class BalancedAccuracy(Accuracy):
    """Minus the mean recall of the classes: ``"balanced_accuracy"``."""

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        balanced = weights / np.bincount(y, weights)[y]
        return super().evaluate(y, predictions, balanced / balanced.sum())


class F1(ClassificationLoss):
    """Minus the F1 score: ``"f1"``.

    For more than two classes it is the mean over the classes (the macro average).

    Parameters
    ----------
    positive : {0, 1}, default=1
        Which of two sorted classes is the positive one. The name ``"f1"`` takes
        the label 1 if there is one, as scikit-learn does, and else the second.
    """

    def __init__(self, positive: int = 1) -> None:
        self.positive = positive

    def check_settings(self) -> None:
        check_count(self.positive, "positive", 0, 1)

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        predicted = _predicted_classes(predictions)
        total, n_seen = np.zeros((2, len(predictions)))
        is_binary = predictions.ndim == 2
        for k in [self.positive] if is_binary else range(predictions.shape[2]):
            chosen, actual = predicted == k, weights * (y == k)
            size = _total(chosen, weights) + actual.sum()
            total += 2 * _total(chosen, actual) / np.where(size > 0, size, 1)
            n_seen += size > 0
        return -total / np.maximum(n_seen, 1)


def _total(chosen: Mask, weights: Floats) -> Floats:
    """Sum the chosen rows' weights, so that equal totals come out exactly equal."""
    # Multiples of 2**-52 add without rounding. Otherwise the order of summation
    # would break the ties that fill a stepwise loss.
    return chosen @ (np.round(weights * 2.0**52) / 2.0**52)
