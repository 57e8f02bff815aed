"""A blend's prediction intervals, whose width follows the prediction."""

from typing import Any

import numpy as np

from skde._intervals import Intervals
from skde._noise import Covariates
from skde._utils import Floats, weighted_quantile

_BIN_ROWS, _MAX_BINS = 80, 10


def _covariates(prediction: Floats) -> Covariates:
    nothing = np.empty((0, len(prediction)))
    return Covariates(prediction, nothing, nothing, np.zeros(len(prediction)))


def learn_bounds(y: Floats, left_out: Floats, weights: Floats) -> dict[str, Any]:
    """Learn them from cross-fitted predictions.

    Above the predictions seen, the errors of a positive target go on growing as they
    did in the upper half, by a power of the prediction.
    """
    knots, biases = _biases(y, left_out, weights)
    # A target that stayed positive where the blend did not cannot follow it down.
    least = float(y.min() if left_out.min() < 0 <= y.min() else -np.inf)
    middle, top = weighted_quantile(left_out, weights, [0.5, 0.95]).tolist()
    known = {"knots": knots, "biases": biases, "least": least, "top": top, "power": 0.0}
    errors = y - (centres := _centres(known, left_out))
    intervals = Intervals.learn(_covariates(centres), y, errors, weights, 0)
    upper = (left_out >= middle) & (errors != 0)
    if y.min() >= 0 and top > middle > 0 and np.count_nonzero(upper) > 2:
        logs = np.log([left_out[upper], np.abs(errors[upper])])
        (variance, covariance), _ = np.cov(logs, aweights=weights[upper])
        known["power"] = float(np.clip(covariance / (variance or np.inf), 0, 1))
    if known["power"] and intervals.atoms[1] is None and y.max() > 1:
        # The errors of a percentage would shrink on the way to 100.
        intervals.limits[1] = np.inf
    return known | {"intervals": intervals._asdict()}


def _centres(known: dict[str, Any], prediction: Floats) -> Floats:
    centres = prediction + np.interp(prediction, known["knots"], known["biases"])
    return np.maximum(centres, known["least"])


def _biases(y: Floats, left_out: Floats, weights: Floats) -> Floats:
    """Return the median prediction and residual in bins, since members may underfit."""
    n_bins = int(np.clip(1 / (weights @ weights) // _BIN_ROWS, 1, _MAX_BINS))
    edges = weighted_quantile(left_out, weights, np.arange(1, n_bins + 1) / n_bins)
    bins, pairs = edges[:-1].searchsorted(left_out), np.c_[left_out, y - left_out]
    masks = (bins == each for each in np.unique(bins))
    return np.transpose([weighted_quantile(pairs[m], weights[m], 0.5) for m in masks])


def predict_bounds(known: dict[str, Any], prediction: Floats, level: float) -> Floats:
    growth = np.ones(len(prediction))
    if known["power"]:
        growth = np.maximum(prediction / known["top"], 1) ** known["power"]
    intervals = Intervals(**known["intervals"])
    centres = _centres(known, prediction)
    return intervals(_covariates(centres), np.zeros(len(prediction)), level, growth)
