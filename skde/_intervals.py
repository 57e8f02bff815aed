"""Prediction intervals from any regressor's held-out errors."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from skde._noise import Covariates, NoiseModel, fit_noise
from skde._utils import Floats, weighted_quantile
from skde._weights import Design, PenalizedGLM, family_of_classes

_MAX_QUANTILES = 1000
#: Beyond the most extreme errors seen, tails fall as Student's of these degrees do.
_TAIL_FREEDOM = 4
#: An extreme that so many rows, and such a share of them, attain is a hard limit.
_FEWEST_AT_LIMIT, _LEAST_SHARE_AT_LIMIT = 5, 0.01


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
    #: The ends of the target's natural range, which may be infinite.
    limits: Floats
    #: For each end that is attained, a logistic model of the chance to lie on it.
    atoms: list[Floats | None]

    @classmethod
    def learn(
        cls, rows: Covariates, y: Floats, errors: Floats, weights: Floats, power: float
    ) -> Self:
        """Learn from a sample's targets, and the noise in its held-out errors."""
        floor = 0.01 * float(weighted_quantile(rows.prediction, weights, 0.75))
        errors = errors / (rows.prediction + floor * bool(power)) ** power
        noise, sizes = fit_noise(rows, errors, weights)
        n_rows = float(1 / (weights @ weights))
        count = int(np.clip(round(n_rows), 2, _MAX_QUANTILES))
        shares = (np.arange(count) + 0.5) / count
        quantiles = weighted_quantile(errors / sizes, weights, shares)
        # Of n values, the k-th smallest has a chance of k / (n + 1) to exceed the next.
        levels = (shares * n_rows + 0.5) / (n_rows + 1)

        limits, atoms = _natural_range(y), []
        # 1 or 100 is a limit only if a row was expected beyond it, and none is.
        scales = sizes * (rows.prediction + floor * bool(power)) ** power
        room = (limits[1] - rows.prediction) / scales
        chances = 1 - np.searchsorted(quantiles, room) / count
        if limits[1] > 0 and chances.sum() < 1:
            limits[1] = np.inf
        for side, end in enumerate((y.min(), y.max())):
            is_on, atom = y == end, None
            is_common = weights @ is_on >= _LEAST_SHARE_AT_LIMIT
            # Without noise, they are only the rows that share the extreme inputs.
            is_noisy = np.abs(y - rows.prediction)[is_on].max() > 1e-3 * np.ptp(y) > 0
            if is_common and is_noisy and is_on.sum() >= _FEWEST_AT_LIMIT:
                design = Design.of(_atom_design(noise, rows))
                glm = PenalizedGLM(family_of_classes(2), design, 1.0 * is_on, weights)
                atom = glm.fit(np.r_[0, np.full(3, 0.05 / n_rows)]).coef[0]
                limits[side] = end
            atoms.append(atom)
        found = quantiles, levels, floor * bool(power), power, limits, atoms
        return cls(noise._asdict(), *found)

    def __call__(
        self, rows: Covariates, std: Floats, level: float, growth: Floats | float = 1
    ) -> Floats:
        """Return bounds for a new observation: shape (n_rows, 2).

        ``std`` is the standard error of each prediction, and ``growth`` a factor on
        its noise.
        """
        tails, model = np.array([1 - level, 1 + level]) / 2, NoiseModel(**self.noise)
        scale = growth * (rows.prediction + self.floor) ** self.power
        noise = np.c_[scale * model(rows)]
        middle = np.interp(0.5, self.levels, self.quantiles)
        seen = tails.clip(self.levels[0], self.levels[-1])
        sides = np.interp(tails, self.levels, self.quantiles) - middle
        wanted, reached = stdtrit(_TAIL_FREEDOM, [tails, seen])
        sides *= np.divide(wanted, reached, np.ones(2), where=seen != 0.5)
        widths = np.hypot(noise * sides, ndtri(tails) * std[:, None])
        bounds = rows.prediction[:, None] + noise * middle + widths * [-1, 1]
        for side, (limit, atom) in enumerate(zip(self.limits, self.atoms, strict=True)):
            is_past = (bounds - limit) * (2 * side - 1) > 0
            # A trend that has left the range altogether shows that it was none.
            holds = ~is_past.all(axis=1) | (atom is not None and limit == 0)
            if atom is None and limit != 0:
                holds &= (rows.prediction - limit) * (2 * side - 1) <= 0
            if atom is not None:
                is_past[:, side] |= expit(_atom_design(model, rows) @ atom) > tails[0]
            bounds[is_past & holds[:, None]] = limit
        return bounds


def _natural_range(y: Floats) -> Floats:
    """A target is taken to keep its sign, and to stay a share or a percentage."""
    low, high = y.min(), y.max()
    if low >= 0:
        return np.array([0.0, 1 if high <= 1 else 100 if high <= 100 else np.inf])
    return np.array([-np.inf, 0 if high <= 0 else np.inf])


def _atom_design(noise: NoiseModel, rows: Covariates) -> Floats:
    return np.c_[np.vander(noise.ranks(rows), 3, increasing=True), rows.log_weights]
