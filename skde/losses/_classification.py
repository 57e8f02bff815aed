"""Losses on class probabilities. A score's loss is minus that score."""

import numpy as np

from skde._utils import EPSILON, Floats, Ints, Mask
from skde.losses._base import ClassificationLoss, PositiveClassLoss, RowLoss, SmoothLoss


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


class AveragePrecision(PositiveClassLoss):
    """Minus the area under the precision-recall curve: ``"average_precision"``.

    For more than two classes it is the mean of each class against the rest.

    Parameters
    ----------
    pos_label, positive : default=None
        As in :class:`F1`.
    """

    def evaluate(self, y: Ints, predictions: Floats, weights: Floats) -> Floats:
        if predictions.ndim == 2:
            k = self._place
            pairs = [(y == k, predictions if k else 1 - predictions)]
        else:
            pairs = [(y == k, predictions[..., k]) for k in np.unique(y)]
        areas = [[_precision(own, s, weights) for s in scores] for own, scores in pairs]
        return -np.mean(areas, axis=0)


def _precision(positive: Mask, scores: Floats, weights: Floats) -> float:
    """Return the mean, over positive rows, of the precision at their score."""
    if not positive.any():
        return 0.0

    def weight_from(cuts: Floats, scores: Floats, weights: Floats) -> Floats:
        if weights.min() == weights.max():
            return weights[0] * (len(scores) - np.sort(scores).searchsorted(cuts))
        order = scores.argsort()
        return weights[order[::-1]].cumsum()[::-1][scores[order].searchsorted(cuts)]

    order = scores[positive].argsort()
    cuts, own = scores[positive][order], weights[positive][order]
    precisions = weight_from(cuts, cuts, own) / weight_from(cuts, scores, weights)
    return float(own @ precisions / own.sum())
