"""Losses on class probabilities. A score's loss is minus that score."""

import numpy as np
from numpy.typing import NDArray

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


def _sort_keys(scores: Floats, is_last: Mask) -> NDArray[np.uint64]:
    """Return keys that sort as the scores do, with the marked rows last in a tie."""
    # Non-negative floats sort as their bits do, which leaves one bit for the mark.
    keys = np.subtract(scores, min(scores.min(), 0.0), order="C").view(np.uint64)
    keys <<= 1
    keys |= is_last
    return keys


def _auc(positive: Mask, scores: Floats, weights: Floats) -> Floats:
    """Return the share of (positive, negative) pairs in order; a tie counts half."""
    n_positive = np.count_nonzero(positive)
    if n_positive in (0, len(positive)):
        return np.full(len(scores), 0.5)
    # Ties are decided first for the positive row, and then against it.
    keys = _sort_keys(scores, positive)
    if weights.min() == weights.max():
        # Rank sums need only a sort, which is several times faster than argsort.
        ranks = np.arange(len(positive), dtype=np.uint64)
        keys.sort(axis=1)
        rank_sums = np.einsum("ij,j->i", keys & 1, ranks)
        if ((keys[:, 1:] ^ keys[:, :-1]) == 1).any():
            keys ^= 1
            keys.sort(axis=1)
            against = ranks.sum() - np.einsum("ij,j->i", keys & 1, ranks)
            rank_sums = (rank_sums + against) / 2
        pairs = rank_sums - n_positive * (n_positive - 1) / 2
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
        return -np.mean([_precision(*pair, weights) for pair in pairs], axis=0)


def _precision(positive: Mask, scores: Floats, weights: Floats) -> Floats:
    """Return the mean, over positive rows, of the precision at their score."""
    if not (n_positive := np.count_nonzero(positive)):
        return np.zeros(len(scores))
    keys, is_uniform = _sort_keys(scores, ~positive), weights.min() == weights.max()
    if not is_uniform:
        weights = weights[keys.argsort(axis=1)]
    keys.sort(axis=1)
    places = np.flatnonzero(keys & 1 == 0).reshape(-1, n_positive)
    # Tied rows share the precision of the first of them.
    cuts = keys.take(places)
    firsts = np.arange(cuts.size).reshape(cuts.shape)
    firsts[:, 1:] *= cuts[:, 1:] != cuts[:, :-1]
    firsts = np.maximum.accumulate(firsts, axis=1)
    if is_uniform:
        ends = np.c_[1 : len(keys) + 1]
        precisions = (ends * n_positive - firsts) / (
            ends * len(positive) - places.take(firsts)
        )
        return precisions.mean(axis=1)
    own = weights.take(places)
    hits, total = (w[:, ::-1].cumsum(axis=1)[:, ::-1] for w in (own, weights))
    return np.average((hits / total.take(places)).take(firsts), 1, own)
