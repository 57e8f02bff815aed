"""How far a fitted function can be trusted: standard errors and intervals."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from skde._utils import Floats, Mask, weighted_quantile
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import Bases
from skde.chebyshev._noise import NoiseModel
from skde.chebyshev.selection._ridge import Ridge
from skde.chebyshev.selection._working import WorkingData

_MAX_QUANTILES = 1000
#: Beyond the most extreme errors seen, tails are taken to fall like this.
_TAIL = stats.t(4)
#: Predictions below this share of the upper quartile are taken to be no less noisy.
_FLOOR = 0.01


class Doubt(NamedTuple):
    """What is known about the errors of one output's weights."""

    #: The weights' covariance is ``root @ root.T``.
    root: Floats
    #: For each feature, how far its effect departs from a straight line.
    bends: Floats
    #: For each row of the trial: its sum as if it were new, the share of its error's
    #: variance that is not owed to the weights, and its weight among new units.
    unseen: Floats
    noise_share: Floats
    weights: Floats

    @classmethod
    def weigh(
        cls, fit: Ridge, optimism: Floats, expansion: Expansion, weights: Floats
    ) -> Self:
        """Assess final weights by the trial's fit. ``weights`` are its rows' own."""
        data, left_out = fit.data, fit.residuals + optimism
        sums, errors = expansion(data.X), left_out * np.sqrt(fit.spare)
        if data.n_units == len(sums) and not data.is_linearised:
            sizes = NoiseModel.fit(data.bases, data.X, sums, errors, data.weights)[1]
        else:
            sizes = errors
        root = _covariance_root(fit, errors, sizes) * np.sqrt(data.share)

        # Least squares is the steadiest fit, so what sets another apart is extra noise.
        change = sums - fit.sums[0]
        change -= data.weights @ change
        variance = data.weights @ np.sum((fit.whitened @ root) ** 2, axis=1)
        inflation = np.sqrt(
            1 + data.share * data.weights @ change**2 / (variance or np.inf)
        )
        unseen = sums - data.share * min(inflation, 2) * optimism
        # An interval adds the doubt about the weights again. It cannot for a level that
        # training never saw, and the rows with a level of their own stand for those.
        doubt = (1 - fit.spare) * ~_has_own_level(data.X)
        evened = _even_out(
            data,
            left_out * np.sqrt(data.weights / weights) ** data.is_linearised,
            weights,
        )
        root = inflation * fit.whitener @ root
        return cls(root, _bends(expansion), unseen, 1 - data.share * doubt, evened)


class Uncertainty(NamedTuple):
    """What is known about the errors of one target's predictions."""

    #: As in ``Doubt``.
    root: Floats
    bends: Floats
    noise: NoiseModel
    #: Quantiles of the held-out errors, in units of the noise, and their levels.
    quantiles: Floats
    levels: Floats
    #: Under a link, the noise is also in proportion to (prediction + floor) ** power.
    floor: float = 0.0
    power: float = 0.0

    @classmethod
    def learn(
        cls,
        doubt: Doubt,
        data: WorkingData,
        predictions: Floats,
        errors: Floats,
        power: float,
    ) -> Self:
        """Learn from the trial's rows, their predictions, and their held-out errors."""
        floor = (
            _FLOOR * float(weighted_quantile(predictions, doubt.weights, 0.75))
            if power
            else 0.0
        )
        errors = errors * np.sqrt(doubt.noise_share) / (predictions + floor) ** power
        noise, sizes = NoiseModel.fit(
            data.bases, data.X, predictions, errors, doubt.weights
        )
        quantiles = _quantiles(errors / sizes, doubt.weights)
        return cls(doubt.root, doubt.bends, noise, *quantiles, floor, power)

    def stored(self) -> dict[str, Any]:
        """Return the fields as plain arrays, which any version can read."""
        return self._asdict() | {"noise": self.noise._asdict()}

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)._replace(noise=NoiseModel(**fields["noise"]))

    def interval(
        self, bases: Bases, X: Floats, prediction: Floats, std: Floats, level: float
    ) -> Floats:
        """Return bounds for a new observation: shape (n_rows, 2)."""
        tails = np.array([1 - level, 1 + level]) / 2
        noise = (
            self.noise(bases, X, prediction) * (prediction + self.floor) ** self.power
        )
        noise = noise[:, None]
        middle = np.interp(0.5, self.levels, self.quantiles)
        seen = tails.clip(self.levels[0], self.levels[-1])
        sides = np.interp(tails, self.levels, self.quantiles) - middle
        sides *= np.divide(
            _TAIL.ppf(tails), _TAIL.ppf(seen), np.ones(2), where=seen != 0.5
        )
        unknown = stats.norm.ppf(tails) * std[:, None]
        widths = np.hypot(noise * sides, unknown)
        return prediction[:, None] + noise * middle + widths * [-1, 1]


def standard_errors(
    expansion: Expansion, root: Floats, bends: Floats, X: Floats
) -> Floats:
    """Return the standard error of the function at each row.

    Beyond the domain it allows for a trend that goes on, and for one that bends.
    """
    bases = expansion.bases
    unlimited = np.full(len(bases), np.inf)
    straight = replace(
        expansion, bases=replace(bases, reach=unlimited, extrapolation="linear")
    )
    variances = np.concatenate(
        [np.sum((part @ root) ** 2, axis=1) for _, part in straight.designs(X)]
    )
    far = straight.bases.rows_to_extend(X)
    if len(far):
        variances[far] += (straight(X[far]) - expansion(X[far])) ** 2
        for j in np.flatnonzero(bends).tolist():
            on_line = np.maximum(bases[j].overshoot(X[far, j]) - bases.margin[j], 0)
            variances[far] += (bends[j] * on_line) ** 2
    return np.sqrt(variances)


def _has_own_level(X: Floats) -> Mask:
    """Mark the rows that alone keep some column from being constant."""
    # Of any three rows, two have such a column's usual value.
    is_unusual = np.median(X[:3], axis=0) != X
    return is_unusual[:, is_unusual.sum(axis=0) == 1].any(axis=1)


def _even_out(data: WorkingData, errors: Floats, weights: Floats) -> Floats:
    """Lighten the rows of large units, as far as their errors are one and the same."""
    sizes = np.bincount(data.units)[data.units]
    if not np.ptp(sizes):
        return weights
    means = np.bincount(data.units, errors)[data.units] / sizes
    within = np.sum((errors - means) ** 2) / (len(errors) - data.n_units)
    shared = 1 - within / (np.average(errors**2, weights=1 / sizes) or np.inf)
    weights = weights / (1 + (sizes - 1) * max(shared, 0))
    return weights / weights.sum()


def _covariance_root(fit: Ridge, errors: Floats, sizes: Floats) -> Floats:
    """Return a root of the covariance along the whitened axes.

    It is the sandwich estimate, which allows for uneven and shared noise, plus the
    bias that the penalty leads one to expect (Nychka, 1988). ``sizes`` gives the
    pattern of the noise, and ``errors`` its amount.
    """
    data = fit.data

    def scores(values: Floats) -> Floats:
        return data.membership @ (fit.whitened * (data.weights * values)[:, None])

    total, pattern = np.sum(scores(errors) ** 2), scores(sizes)
    pattern *= np.sqrt(total / (np.sum(pattern**2) or 1.0))
    noise = total / np.sum(1 - fit.spare)
    bias = np.sqrt(noise * fit.model.weight_penalties)[:, None] * fit.whitener
    covariance = pattern.T @ pattern + bias.T @ bias
    least = 1e-12 * covariance.diagonal().max() + 1e-300
    return np.linalg.cholesky(covariance + least * np.eye(len(covariance)))


def _quantiles(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return sample quantiles, each with the chance that a new value lies below it."""
    n_rows = float(1 / (weights @ weights))
    count = int(np.clip(round(n_rows), 2, _MAX_QUANTILES))
    shares = (np.arange(count) + 0.5) / count
    return weighted_quantile(values, weights, shares), (shares * n_rows + 0.5) / (
        n_rows + 1
    )


def _bends(expansion: Expansion) -> Floats:
    """Return each feature's largest departure from the chord over its domain."""
    bends, steps = np.zeros(len(expansion.bases)), np.linspace(0, 1, 17)
    for j, terms, degrees in expansion.factors():
        basis = expansion.bases[j]
        if basis.has_levels or (degrees.max() <= 1 and basis.is_straight):
            continue
        x = np.interp(steps, [0, 1], basis.knots[[0, -1]])
        values = basis.values(x, max(degrees.max(), 0))[degrees]
        values -= np.outer(values[:, 0], 1 - steps) + np.outer(values[:, -1], steps)
        parts = values * expansion.weights[terms, None]
        is_main = expansion.orders[terms] == 1
        squares = (
            parts[is_main].sum(axis=0) ** 2 + np.sum(parts[~is_main] ** 2, axis=0) / 2
        )
        bends[j] = 2 * np.sqrt(squares.max())
    return bends
