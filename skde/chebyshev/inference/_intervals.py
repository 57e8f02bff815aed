"""Prediction intervals from held-out errors, scaled by a model of their size."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from skde._utils import Floats, Ints, weighted_quantile
from skde._weights import GAUSSIAN, Design, PenalizedGLM
from skde.chebyshev.model import Bases, polynomials
from skde.chebyshev.selection._evidence import Evidence
from skde.chebyshev.selection._factors import associations
from skde.chebyshev.selection._working import WorkingData

_MAX_FEATURES, _MAX_QUANTILES = 20, 1000
_DEGREE_ON_CURVES, _DEGREE_ON_TABLES = 12, 3
#: Beyond the most extreme errors seen, tails are taken to fall like this.
_TAIL = stats.t(4)


class NoiseModel(NamedTuple):
    """An additive model of the logarithm of the errors' size.

    It has a polynomial of the prediction's rank, and of each feature that bears on it.
    """

    features: Ints
    #: Quantiles of the predictions, which give their rank.
    knots: Floats
    #: A row for the prediction and one per feature, with a column per degree.
    coef: Floats
    intercept: float
    #: The range seen in training, beyond which the polynomials are not believed.
    bounds: Floats

    def design(self, bases: Bases, X: Floats, prediction: Floats) -> Floats:
        rank = np.interp(prediction, self.knots, np.linspace(-1, 1, len(self.knots)))
        mapped = [rank, *bases.take(self.features).map(X[:, self.features])]
        return np.vstack([polynomials(u, self.coef.shape[1])[1:] for u in mapped]).T

    def __call__(self, bases: Bases, X: Floats, prediction: Floats) -> Floats:
        logs = self.intercept + self.design(bases, X, prediction) @ self.coef.ravel()
        return np.exp(logs.clip(*self.bounds))


def fit_noise(
    data: WorkingData, prediction: Floats, errors: Floats, weights: Floats
) -> tuple[NoiseModel, Floats]:
    """Return a model of the errors' size, and each row's as the others predict it."""
    sizes, units = np.abs(errors), np.arange(len(errors))
    typical = weighted_quantile(sizes, weights, 0.5) or weights @ sizes or 1e-300

    def working(logs: Floats) -> WorkingData:
        """Draw the log sizes towards a fit, so that tiny and huge ones count little."""
        with np.errstate(over="ignore"):
            y = logs + np.log(0.25 + 0.75 * np.minimum(sizes / np.exp(logs), 20))
        return WorkingData(data.X, y, weights, data.bases, units)

    rows = working(np.full(len(sizes), np.log(typical)))
    # The features with which the size rises or bends by more than chance.
    strengths = np.nan_to_num(associations(rows, rows.y)[1], posinf=0)
    strongest = np.argsort(-strengths, kind="stable")[:_MAX_FEATURES]
    by_chance = 2 * np.log(len(strengths)) * rows.spread**2 / rows.n_effective
    features = np.sort(strongest[strengths[strongest] >= by_chance])
    knots = weighted_quantile(prediction, weights, np.linspace(0, 1, 9))
    degree = _DEGREE_ON_CURVES if data.X.shape[1] == 1 else _DEGREE_ON_TABLES
    penalty = np.tile(np.arange(1.0, degree + 1) ** 3, (1 + len(features), 1))
    model = NoiseModel(features, knots, penalty, 0, np.empty(0))
    design = np.c_[np.ones(len(sizes)), model.design(data.bases, data.X, prediction)]
    for _ in range(3):
        evidence = Evidence(rows, design, 0, len(sizes) / rows.n_effective)
        _, alpha = evidence.rate(penalty.ravel())
        glm = PenalizedGLM(GAUSSIAN, Design.of(design), rows.y, weights)
        rows = working(logs := glm.fit(alpha * np.r_[0, penalty.ravel()]).eta[0])
    (intercept, *coef), bounds = glm.coef[0], np.array([logs.min(), logs.max()])
    model = NoiseModel(
        features, knots, np.reshape(coef, penalty.shape), intercept, bounds
    )
    return model, np.exp((logs - glm.optimism(units)[0]).clip(*bounds))


class Intervals(NamedTuple):
    """The distribution of one target's errors on new units."""

    #: The fields of a ``NoiseModel``.
    noise: dict[str, Any]
    #: Quantiles of the held-out errors, in units of the noise, and their levels.
    quantiles: Floats
    levels: Floats
    #: Under a link, the noise is also in proportion to (prediction + floor) ** power.
    floor: float
    power: float

    @classmethod
    def learn(
        cls,
        data: WorkingData,
        predictions: Floats,
        errors: Floats,
        weights: Floats,
        power: float,
    ) -> Self:
        """Learn from a sample's predictions, and the noise in its held-out errors."""
        floor = (
            0.01 * float(weighted_quantile(predictions, weights, 0.75)) * bool(power)
        )
        errors = errors / (predictions + floor) ** power
        noise, sizes = fit_noise(data, predictions, errors, weights)
        n_rows = float(1 / (weights @ weights))
        count = int(np.clip(round(n_rows), 2, _MAX_QUANTILES))
        shares = (np.arange(count) + 0.5) / count
        quantiles = weighted_quantile(errors / sizes, weights, shares)
        # Of n values, the k-th smallest has a chance of k / (n + 1) to exceed the next.
        levels = (shares * n_rows + 0.5) / (n_rows + 1)
        return cls(noise._asdict(), quantiles, levels, floor, power)

    def __call__(
        self, bases: Bases, X: Floats, prediction: Floats, std: Floats, level: float
    ) -> Floats:
        """Return bounds for a new observation: shape (n_rows, 2)."""
        tails = np.array([1 - level, 1 + level]) / 2
        noise = NoiseModel(**self.noise)(bases, X, prediction)
        noise = np.c_[noise * (prediction + self.floor) ** self.power]
        middle = np.interp(0.5, self.levels, self.quantiles)
        seen = tails.clip(self.levels[0], self.levels[-1])
        sides = np.interp(tails, self.levels, self.quantiles) - middle
        sides *= np.divide(
            _TAIL.ppf(tails), _TAIL.ppf(seen), np.ones(2), where=seen != 0.5
        )
        widths = np.hypot(noise * sides, stats.norm.ppf(tails) * std[:, None])
        return prediction[:, None] + noise * middle + widths * [-1, 1]
