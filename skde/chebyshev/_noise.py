"""A model of how large the errors are in different places."""

from typing import NamedTuple, Self

import numpy as np

from skde._utils import Floats, Ints, blocks, weighted_quantile
from skde._weights import VALUES_AT_ONCE, inverse_root
from skde.chebyshev._features import Bases, polynomials

_MAX_FEATURES = 20
_DEGREE_ON_CURVES, _DEGREE_ON_TABLES = 12, 3
_N_STEPS = 3
_N_KNOTS = 9


class NoiseModel(NamedTuple):
    """The logarithm of the errors' size, as a sum of polynomials.

    There is one of the prediction's rank, and one of each feature that bears on it.
    """

    features: Ints
    #: Quantiles of the predictions, which give their rank.
    knots: Floats
    #: A row for the prediction and one per feature, with a column per degree.
    coef: Floats
    intercept: float
    #: The range seen in training, beyond which the polynomials are not believed.
    bounds: Floats

    def __call__(self, bases: Bases, X: Floats, prediction: Floats) -> Floats:
        mapped = _inputs(bases, X, prediction, self.features, self.knots)
        logs = _columns(mapped, self.coef.shape[1]) @ self.coef.ravel()
        return np.exp((self.intercept + logs).clip(*self.bounds))

    @classmethod
    def fit(
        cls,
        bases: Bases,
        X: Floats,
        prediction: Floats,
        errors: Floats,
        weights: Floats,
    ) -> tuple[Self, Floats]:
        """Return the model, and each row's size as the other rows predict it."""
        sizes = np.abs(errors)
        typical = weighted_quantile(sizes, weights, 0.5) or weights @ sizes or 1e-300
        logs = np.full(len(sizes), np.log(typical))
        features = _telling_features(bases, X, _response(sizes, logs), weights)
        knots = weighted_quantile(prediction, weights, np.linspace(0, 1, _N_KNOTS))
        mapped = _inputs(bases, X, prediction, features, knots)
        degree = _DEGREE_ON_CURVES if X.shape[1] == 1 else _DEGREE_ON_TABLES
        columns = _columns(mapped, degree)
        means = weights @ columns
        for _ in range(_N_STEPS):
            response = _response(sizes, logs)
            coef, leverages = _fit_by_input(columns - means, response, weights, degree)
            intercept = float(weights @ response - means @ coef)
            logs = intercept + columns @ coef
        unseen = response - (response - logs) / np.maximum(1 - leverages, 0.1)
        bounds = np.array([logs.min(), logs.max()])
        model = cls(features, knots, coef.reshape(-1, degree), intercept, bounds)
        return model, np.exp(unseen.clip(*bounds))


def _response(sizes: Floats, logs: Floats) -> Floats:
    """Return log sizes, drawn towards a fit so that tiny and huge ones count little."""
    with np.errstate(over="ignore"):
        return logs + np.log(0.25 + 0.75 * np.minimum(sizes / np.exp(logs), 20))


def _inputs(
    bases: Bases, X: Floats, prediction: Floats, features: Ints, knots: Floats
) -> Floats:
    rank = np.interp(prediction, knots, np.linspace(-1, 1, len(knots)))
    return np.vstack([rank, bases.take(features).map(X[:, features])])


def _columns(mapped: Floats, degree: int) -> Floats:
    return np.vstack([polynomials(row, degree)[1:] for row in mapped]).T


def _telling_features(bases: Bases, X: Floats, y: Floats, weights: Floats) -> Ints:
    """Return the features with which ``y`` rises or bends by more than chance."""
    pulls, features, scores = weights * (y - weights @ y), np.arange(len(bases)), []
    for part in blocks(len(features), VALUES_AT_ONCE // 8 // len(y)):
        line = bases.take(features[part]).map(X[:, part]).T
        line -= weights @ line
        shapes = line, line**2 - weights @ line**2
        scores.append(sum((pulls @ s) ** 2 / (pulls**2 @ s**2 + 1e-30) for s in shapes))
    strength = np.concatenate(scores)
    strongest = np.argsort(-strength, kind="stable")[:_MAX_FEATURES]
    return np.sort(strongest[strength[strongest] >= 2 * np.log(len(features))])


def _fit_by_input(
    columns: Floats, y: Floats, weights: Floats, degree: int
) -> tuple[Floats, Floats]:
    """Return a ridge's weights and leverages, with a penalty learnt for each input."""
    y = y - weights @ y
    gram, pulls = columns.T * weights @ columns, weights * y @ columns
    shape = np.tile(np.arange(1.0, degree + 1) ** 3, (len(pulls) // degree, 1))
    variances, residuals = np.full((len(shape), 1), 0.1), y
    for _ in range(10):
        # The sizes of errors scatter by nature, even if a few heavy rows hide it.
        noise = weights**2 @ residuals**2 + 0.01 * weights @ weights
        penalties = noise * shape / np.minimum(variances, 100)
        root = inverse_root(gram + np.diag(penalties.ravel()))
        coef = root @ (pulls @ root)
        residuals = y - columns @ coef
        determined = 1 - penalties * np.vecdot(root, root).reshape(shape.shape)
        # MacKay's update, with a pull towards no effect that is worth one weight.
        sizes = np.sum(shape * coef.reshape(shape.shape) ** 2, axis=1, keepdims=True)
        variances = sizes / (determined.sum(axis=1, keepdims=True) + 0.2) + 1e-9
    return coef, weights * (1 + np.sum((columns @ root) ** 2, axis=1))
