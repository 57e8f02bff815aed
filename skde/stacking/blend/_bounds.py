"""A blend's prediction intervals, whose width follows the prediction."""

from typing import Any

import numpy as np

from skde._intervals import Intervals
from skde._noise import Covariates
from skde._utils import Floats, weighted_quantile


def _covariates(prediction: Floats) -> Covariates:
    nothing = np.empty((0, len(prediction)))
    return Covariates(prediction, nothing, nothing, np.zeros(len(prediction)))


def learn_bounds(y: Floats, left_out: Floats, weights: Floats) -> dict[str, Any]:
    """Learn them from cross-fitted predictions.

    Above the predictions seen, the errors of a positive target go on growing as they
    did in the upper half, by a power of the prediction.
    """
    errors = y - left_out
    intervals = Intervals.learn(_covariates(left_out), y, errors, weights, 0)
    middle, top = weighted_quantile(left_out, weights, [0.5, 0.95])
    power, upper = 0.0, (left_out >= middle) & (errors != 0)
    if y.min() >= 0 and top > middle > 0 and np.count_nonzero(upper) > 2:
        logs = np.log([left_out[upper], np.abs(errors[upper])])
        (variance, covariance), _ = np.cov(logs, aweights=weights[upper])
        power = float(np.clip(covariance / (variance or np.inf), 0, 1))
    return {"intervals": intervals._asdict(), "top": float(top), "power": power}


def predict_bounds(known: dict[str, Any], prediction: Floats, level: float) -> Floats:
    growth = np.ones(len(prediction))
    if known["power"]:
        growth = np.maximum(prediction / known["top"], 1) ** known["power"]
    intervals = Intervals(**known["intervals"])
    return intervals(_covariates(prediction), np.zeros(len(prediction)), level, growth)
