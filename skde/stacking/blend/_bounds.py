"""A blend's prediction intervals, whose width follows the prediction."""

from typing import Any

import numpy as np

from skde._intervals import Intervals
from skde._noise import Covariates
from skde._utils import Floats, weighted_quantile

_BIN_ROWS, _MAX_BINS = 50, 10


def _covariates(prediction: Floats) -> Covariates:
    nothing = np.empty((0, len(prediction)))
    return Covariates(prediction, nothing, nothing, np.zeros(len(prediction)))


def learn_bounds(y: Floats, left_out: Floats, weights: Floats) -> dict[str, Any]:
    """Learn them from cross-fitted predictions.

    Above the predictions seen, the errors of a positive target go on growing as they
    did in the upper half, by a power of the prediction.
    """
    knots, biases = _biases(y, left_out, weights)
    errors = y - left_out - np.interp(left_out, knots, biases)
    intervals = Intervals.learn(_covariates(y - errors), y, errors, weights, 0)
    middle, top = weighted_quantile(left_out, weights, [0.5, 0.95])
    power, upper = 0.0, (left_out >= middle) & (errors != 0)
    if y.min() >= 0 and top > middle > 0 and np.count_nonzero(upper) > 2:
        logs = np.log([left_out[upper], np.abs(errors[upper])])
        (variance, covariance), _ = np.cov(logs, aweights=weights[upper])
        power = float(np.clip(covariance / (variance or np.inf), 0, 1))
    found = {"knots": knots, "biases": biases, "top": float(top), "power": power}
    return found | {"intervals": intervals._asdict()}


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
    centres = prediction + np.interp(prediction, known["knots"], known["biases"])
    return intervals(_covariates(centres), np.zeros(len(prediction)), level, growth)
