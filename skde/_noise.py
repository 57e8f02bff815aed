"""A model of the size of a regressor's errors, whatever kind of regressor it is."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from skde._utils import Floats, Ints, weighted_quantile
from skde._weights import GAUSSIAN, Design, PenalizedGLM, family_of
from skde.losses._links import LOG

_MAX_FEATURES, _MAX_LEVELS = 20, 200
_DEGREE_ON_CURVES, _DEGREE_ON_TABLES = 12, 3
_N_ROUNDS = 8
#: The noise of a mean follows this power of its number of cases. That is the centre of
#: a normal prior, of this standard deviation.
_USUAL_POWER, _POWER_SPREAD = -0.5, 0.25


class Covariates(NamedTuple):
    """What is known of some rows, and may bear on their errors."""

    prediction: Floats
    #: A row for each numeric feature, mapped to [-1, 1].
    numbers: Floats
    #: A row for each categorical one: its levels counted from 0, and NaN for others.
    levels: Floats
    #: The logarithm of each row's weight over the usual one.
    log_weights: Floats


class NoiseModel(NamedTuple):
    """An additive model of the logarithm of the errors' size.

    It has a polynomial of the prediction's rank and of each number that bears on it, a
    random effect for each such level, and a power of the row's weight.
    """

    features: Ints
    #: Quantiles of the predictions, which give their rank.
    knots: Floats
    #: A row for the prediction and one per feature, with a column per degree.
    coef: Floats
    intercept: float
    #: The range seen in training, beyond which the polynomials are not believed.
    bounds: Floats
    #: A row for each level: its feature, and its number there.
    levels: Ints
    offsets: Floats
    power: float

    def ranks(self, rows: Covariates) -> Floats:
        """Return those of the predictions, from -1 to 1."""
        ranks = np.linspace(-1, 1, len(self.knots))
        return np.interp(rows.prediction, self.knots, ranks)

    def design(self, rows: Covariates) -> Floats:
        mapped = [self.ranks(rows), *rows.numbers[self.features]]
        polynomials = [chebvander(u, self.coef.shape[1])[:, 1:] for u in mapped]
        indicators = self.levels[:, 1] == rows.levels[self.levels[:, 0]].T
        return np.hstack([*polynomials, indicators])

    def __call__(self, rows: Covariates) -> Floats:
        coef = np.r_[self.coef.ravel(), self.offsets]
        logs = self.intercept + self.design(rows) @ coef
        return np.exp(logs.clip(*self.bounds) + self.power * rows.log_weights)


def fit_noise(
    rows: Covariates, errors: Floats, weights: Floats
) -> tuple[NoiseModel, Floats]:
    """Return a model of the errors' size, and each row's as the others predict it."""
    power = _weight_power(rows.log_weights, errors, weights)
    sizes = np.abs(errors) / np.exp(power * rows.log_weights)

    def working(logs: Floats) -> Floats:
        """Draw the log sizes towards a fit, so that tiny and huge ones count little."""
        with np.errstate(over="ignore"):
            return logs + np.log(0.25 + 0.75 * np.minimum(sizes / np.exp(logs), 20))

    typical = weighted_quantile(sizes, weights, 0.5) or weights @ sizes or 1e-300
    y = working(np.full(len(sizes), np.log(typical)))
    features, levels = _screen(rows, y - weights @ y, weights)
    knots = weighted_quantile(rows.prediction, weights, np.linspace(0, 1, 9))
    degree = _DEGREE_ON_CURVES if len(rows.numbers) <= 1 else _DEGREE_ON_TABLES
    shapes = np.tile(np.arange(1.0, degree + 1) ** -3, (1 + len(features), 1))
    unknown = np.empty(0)
    model = NoiseModel(features, knots, shapes, 0, unknown, levels, unknown, power)
    design = np.c_[np.ones(len(y)), model.design(rows)]

    # The polynomials share a prior variance, and so do the levels of each feature.
    blocks = np.r_[np.zeros(shapes.size, np.intp), 1 + levels[:, 0]]
    relative = np.r_[shapes.ravel(), np.ones(len(levels))]
    scales, logs = np.full(blocks[-1] + 1, 0.1), np.full(len(y), weights @ y)
    glm = PenalizedGLM(GAUSSIAN, Design.of(design), y, weights)
    for _ in range(_N_ROUNDS):
        dispersion = (weights @ weights) * (weights @ (y - logs) ** 2) + 1e-12
        glm.retarget(y).penalize(np.r_[0, dispersion / (relative * scales[blocks])])
        glm.iterate(0, 1)
        squares = np.bincount(blocks, glm.coef[0, 1:] ** 2 / relative)
        scales = squares / (np.bincount(blocks, glm.edf) + 1e-9) + 1e-9
        y = working(logs := glm.eta[0])
    (intercept,), coef, offsets = np.split(glm.coef[0], [1, 1 + shapes.size])
    bounds = np.array([logs.min(), logs.max()])
    coef = coef.reshape(shapes.shape)
    model = NoiseModel(features, knots, coef, intercept, bounds, levels, offsets, power)
    logs = (logs - glm.optimism(np.arange(len(y)))[0]).clip(*bounds)
    return model, np.exp(logs + power * rows.log_weights)


def _weight_power(log_weights: Floats, errors: Floats, weights: Floats) -> float:
    """Return the power of the weight that the errors' standard deviation follows.

    It is a gamma regression of their squares, since a rare event's typical error is
    the same at any exposure.
    """
    squares = (errors / np.exp(_USUAL_POWER * log_weights)) ** 2
    if not (np.ptp(log_weights) and (mean := weights @ squares)):
        return _USUAL_POWER
    y, design = squares / mean + 1e-6, np.c_[np.ones(len(errors)), 2 * log_weights]
    glm = PenalizedGLM(family_of(LOG, 2), Design.of(design), y, weights)
    pearson = weights**2 @ glm.fit(np.array([0, 1e-3])).score[0] ** 2
    excess = glm.fit(np.array([0, pearson / _POWER_SPREAD**2])).coef[0, 1]
    return float(np.clip(_USUAL_POWER + excess, -1, 0))


def _screen(rows: Covariates, y: Floats, weights: Floats) -> tuple[Ints, Ints]:
    """Return the numbers and levels with which a centred ``y`` clearly varies."""
    scores, unit = weights * y, (weights @ y**2) * (weights @ weights) + 1e-300
    line = rows.numbers - np.c_[rows.numbers @ weights]
    shapes = line, line**2 - np.c_[line**2 @ weights]
    statistics = sum((s @ scores) ** 2 / (s**2 @ weights + 1e-12) for s in shapes)
    statistics /= unit
    strongest = np.argsort(-statistics, kind="stable")[:_MAX_FEATURES]
    by_chance = 2 * np.log(max(len(statistics), 1))
    features = np.sort(strongest[statistics[strongest] >= by_chance])

    found = [np.empty((0, 3))]
    for j, codes in enumerate(rows.levels):
        codes = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1
        shares = np.bincount(codes, weights)[1:]
        own = np.bincount(codes, scores)[1:] ** 2 / (shares + 1e-300) / unit
        freedom = int(np.count_nonzero(shares)) - 1
        if own.sum() > freedom + np.sqrt(2 * max(freedom, 0)):
            found.append(np.c_[np.full(len(own), j), : len(own), shares][shares > 0])
    levels = np.vstack(found)
    order = np.argsort(-levels[:, 2].astype(np.float32), kind="stable")
    return features, levels[np.sort(order[:_MAX_LEVELS]), :2].astype(np.intp)
