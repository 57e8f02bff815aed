"""The basis of one column: Chebyshev polynomials, harmonics, or indicators of levels.

A factor is one function of a basis. The indicators of any levels are numbered from one.
After them come the polynomials by degree, which for levels are those of the rank; or
for a periodic column, each harmonic's cosine and sine. ``MISSING`` is the number of
the indicator of a missing value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebder

from skde._utils import Floats, Ints, Mask, blocks
from skde._weights import VALUES_AT_ONCE

EXTRAPOLATIONS = ("constant", "linear", "continue", "error")
MISSING = -1


def warp(x: Floats, centre: Floats | float, width: Floats | float) -> Floats:
    """Stay linear within a width of the centre, and turn logarithmic beyond."""
    return np.arcsinh((x - centre) / width)


def polynomials(mapped: Floats, degree: int) -> Floats:
    values, twice = np.empty((degree + 1, len(mapped))), 2 * mapped
    values[0], values[1:2] = 1, mapped
    for before, last, row in zip(values, values[1:], values[2:], strict=False):
        np.multiply(twice, last, out=row)
        row -= before
    return values


def harmonics(turns: Floats, count: int) -> Floats:
    """Return a row of ones, and so many of cosines and sines in turn."""
    first = np.exp(2j * np.pi * turns)
    powers = np.cumprod(np.broadcast_to(first, (-(-count // 2), len(turns))), axis=0)
    values = np.ones((1 + 2 * len(powers), len(turns)))
    values[1::2], values[2::2] = powers.real, powers.imag
    return values[: 1 + count]


@dataclass(frozen=True)
class FeatureBasis:
    """A warp, then a map that is linear between knots, and a rule beyond its ends."""

    knots: Floats
    mapped_knots: Floats
    #: Those of the warp. A width of infinity means none.
    centre: float
    width: float
    #: For how many half ranges beyond the domain the polynomials are followed before
    #: the line starts, and how many further on a value is still believed.
    margin: float
    reach: float
    #: The share of the chord's slope that the line has.
    damping: float
    is_monotone: bool
    extrapolation: str
    #: Zero unless there are three levels or more. Two are like any two numbers.
    n_levels: int
    #: Zero unless the column is periodic.
    period: float
    #: Each factor's mean in training, which stands in where a value is missing.
    averages: Floats | None

    @property
    def has_levels(self) -> bool:
        return self.n_levels > 0

    @property
    def is_polynomial(self) -> bool:
        """Whether it is neither periodic nor of levels, and so has ends to pass."""
        return not (self.n_levels or self.period)

    def map(self, x: Floats) -> Floats:
        """Return the values, wrapped or clipped to the domain, and mapped."""
        if self.period:
            return 2 * (x % self.period / self.period) - 1
        if self.width == np.inf:
            return np.interp(x, self.knots, self.mapped_knots)
        x = x.clip(self.knots[0], self.knots[-1])
        x, knots = (warp(a, self.centre, self.width) for a in (x, self.knots))
        return np.interp(x, knots, self.mapped_knots)

    @property
    def is_straight(self) -> bool:
        return self.is_polynomial and self.width == np.inf and len(self.knots) == 2

    def overshoot(self, x: Floats) -> Floats:
        """Return how many half ranges each value lies beyond the domain."""
        low, high = self.knots[0], self.knots[-1]
        beyond = np.fmax(np.abs(x - x.clip(low, high)), 0)
        return beyond / ((high - low) / 2 * (not self.period) or np.inf)

    @property
    def middle(self) -> Floats:
        return self.map(self.knots[:1] + (self.knots[-1] - self.knots[0]) / 2)

    @property
    def followed(self) -> float:
        """For how many half ranges beyond the domain the polynomials are followed."""
        return {"continue": np.inf, "linear": self.margin}.get(self.extrapolation, 0)

    def _argument(self, x: Floats) -> Floats:
        mapped = self.map(x)
        if self.followed:
            mapped += self.overshoot(x).clip(0, self.followed) * (mapped - self.middle)
        return mapped

    def values(self, x: Floats, degree: int) -> Floats:
        """Return a row for each factor up to this number, and one for ``MISSING``."""
        if self.has_levels:
            values = 1.0 * (x == np.c_[-1 : degree + 1])
            values[0] = 1
            if (top := degree - self.n_levels) > 0:
                values[1 + self.n_levels : -1] = polynomials(self.map(x), top)[1:]
        elif self.period:
            values = harmonics(x % self.period / self.period, degree + 1)
        else:
            values = polynomials(self._argument(x), degree + 1)
        values[MISSING] = is_missing = np.isnan(x)
        if is_missing.any():
            assert self.averages is not None
            values[:MISSING, is_missing] = self.averages[: degree + 1, None]
        return values

    def factors(self, x: Floats, numbers: list[int]) -> list[Floats]:
        """Return these rows of :meth:`values`. Other levels cost nothing."""
        if numbers == [1] and self.is_polynomial and not np.isnan(x).any():
            return [self._argument(x)]
        if not 0 < min(numbers) <= max(numbers) <= self.n_levels:
            values = self.values(x, max(1, *numbers))
            return [values[k] for k in numbers]
        values = (x == np.array(numbers)[:, None] - 1).astype(float)
        if (is_missing := np.isnan(x)).any():
            assert self.averages is not None
            values[:, is_missing] = self.averages[numbers, None]
        return list(values)

    def measure_averages(self, x: Floats, weights: Floats, degree: int) -> Floats:
        """Return the mean of each row of :meth:`values`, where there is a value."""
        is_known, totals = ~np.isnan(x), np.zeros(degree + 2)
        x, own = x[is_known], weights[is_known]
        if self.has_levels and degree <= self.n_levels:
            shares = np.bincount(x.astype(np.intp), own, degree)[:degree]
            return np.r_[1, shares / (own.sum() or 1), weights @ ~is_known]
        for rows in blocks(len(x), VALUES_AT_ONCE // len(totals)):
            totals += self.values(x[rows], degree) @ own[rows]
        return np.r_[1, totals[1:MISSING] / (totals[0] or 1), weights @ ~is_known]

    @property
    def fading(self) -> int:
        """Past its reach a value is taken for an error, and fades by this power.

        A monotone effect may not turn back, so it levels off.
        """
        return 1 if self.is_monotone else 3

    def _chord(self, x: Floats, degree: int) -> Floats:
        chord = self.values(x, degree) - polynomials(self.middle, degree + 1)
        chord[MISSING] = 0
        return chord * (self.damping / (1 + self.margin))

    def extensions(self, x: Floats, degree: int) -> Floats:
        """Return what the factors gain beyond the domain, on a line from its middle."""
        overshoot = np.maximum(self.overshoot(x) - self.margin, 0)
        believed = overshoot / np.maximum(overshoot / self.reach, 1) ** self.fading
        return believed * self._chord(x, degree)

    def slopes(self, x: Floats, degree: int) -> tuple[Floats, Floats]:
        """Return a number's derivatives of :meth:`values` and :meth:`extensions`."""
        (low, high), is_known = self.knots[[0, -1]], ~np.isnan(x)
        x = np.where(is_known, x, low)
        if self.period:
            waves, slopes = self.values(x, degree + 1), np.zeros((degree + 2, len(x)))
            k = np.arange(1, degree + 1)
            rates = 2 * np.pi / self.period * ((k + 1) // 2) * (-1) ** k
            slopes[k] = rates[:, None] * waves[k - (-1) ** k] * is_known
            return slopes, 0 * slopes
        inside, knots, pace = x.clip(low, high), self.knots, np.ones(len(x))
        if self.width < np.inf:
            pace /= np.hypot(inside - self.centre, self.width)
            inside, knots = (warp(a, self.centre, self.width) for a in (inside, knots))
        knots, first = np.unique(knots, return_index=True)
        pieces = np.diff(self.mapped_knots[first]) / np.diff(knots)
        pace *= np.r_[pieces, 0][knots[1:-1].searchsorted(inside)]

        overshoot = self.overshoot(x)
        outwards = np.sign(x - low) / ((high - low) / 2 or np.inf)
        onwards = outwards * (self.map(x) - self.middle) * (overshoot < self.followed)
        pace = np.where(overshoot > 0, onwards, pace) * is_known
        series = chebder(np.eye(degree + 2))
        series[:, MISSING] = 0
        values = series.T @ polynomials(self._argument(x), degree) * pace

        reached = np.maximum((overshoot - self.margin) / self.reach, 1)
        belief = np.where(reached > 1, 1 - self.fading, 1) / reached**self.fading
        is_extended = (overshoot > self.margin) & (self.extrapolation == "linear")
        return values, is_extended * belief * outwards * self._chord(x, degree)


@dataclass(frozen=True)
class Bases:
    """The bases of all columns under one scaling. Each array has a row per column."""

    scaling: str
    knots: Floats
    mapped_knots: Floats
    warps: Floats
    margin: Floats
    reach: Floats
    damping: Floats
    directions: Ints
    extrapolation: str
    n_levels: Ints
    periods: Floats
    #: By column, for those in which a value may be missing.
    averages: dict[int, Floats]

    @classmethod
    def linear(
        cls,
        domain: Floats,
        directions: Ints,
        extrapolation: str,
        n_levels: Ints,
        periods: Floats,
    ) -> Self:
        n_features = len(directions)
        return cls(
            scaling="minmax",
            knots=domain.T,
            mapped_knots=np.tile([-1.0, 1], (n_features, 1)),
            warps=np.tile([0, np.inf], (n_features, 1)),
            margin=np.zeros(n_features),
            reach=np.full(n_features, np.inf),
            damping=np.ones(n_features),
            directions=directions,
            extrapolation=extrapolation,
            n_levels=n_levels,
            periods=periods,
            averages={},
        )

    def __len__(self) -> int:
        return len(self.knots)

    def __getitem__(self, j: int) -> FeatureBasis:
        centre, width = self.warps[j]
        rule = (
            self.margin[j],
            self.reach[j],
            self.damping[j],
            bool(self.directions[j]),
            self.extrapolation,
            int(self.n_levels[j]),
            float(self.periods[j]),
            self.averages.get(j),
        )
        return FeatureBasis(self.knots[j], self.mapped_knots[j], centre, width, *rule)

    @property
    def has_levels(self) -> Mask:
        return self.n_levels > 0

    @property
    def is_polynomial(self) -> Mask:
        return (self.n_levels == 0) & (self.periods == 0)

    @property
    def factors_per_degree(self) -> Ints:
        return 1 + (self.periods > 0)

    def indicates(self, features: Ints, numbers: Ints) -> Mask:
        """Tell which of these factors are indicators."""
        return (numbers != 0) & (numbers <= self.n_levels[features])

    def degrees(self, features: Ints, numbers: Ints) -> Ints:
        """Return these factors' degrees or harmonics. An indicator counts as one."""
        own = -(
            (self.n_levels[features] - numbers) // self.factors_per_degree[features]
        )
        return np.maximum(own, numbers != 0)

    def take(self, features: Ints) -> Self:
        arrays = {k: v[features] for k, v in vars(self).items() if np.ndim(v)}
        kept = enumerate(features.tolist() if self.averages else ())
        averages = {i: self.averages[j] for i, j in kept if j in self.averages}
        return replace(self, averages=averages, **arrays)

    def averaged(self, X: Floats, weights: Floats, degrees: Mapping[int, int]) -> Self:
        """Measure the averages of some columns, each up to the number given."""
        found = {
            j: self[j].measure_averages(X[:, j], weights, k) for j, k in degrees.items()
        }
        return replace(self, averages=self.averages | found)

    def map(self, X: Floats) -> Floats:
        """Return a row for each column, with zero for missing values and for levels."""
        mapped = np.array([self[j].map(x) for j, x in enumerate(X.T)]).reshape(
            X.T.shape
        )
        mapped[self.has_levels] = 0
        return np.nan_to_num(mapped, copy=False)

    def rows_to_extend(self, X: Floats) -> Ints:
        """Return the rows beyond the domain, or refuse them if they are barred."""
        lows, highs = self.knots[:, 0], self.knots[:, -1]
        outside = (np.less(X, lows) | np.greater(X, highs)) & (self.periods == 0)
        if self.extrapolation == "error" and outside.any():
            row, j = np.argwhere(outside)[0]
            raise ValueError(
                f"Feature {j} has the value {X[row, j]:g}, outside its domain "
                f"[{lows[j]:g}, {highs[j]:g}], and extrapolation='error'."
            )
        return np.flatnonzero(outside.any(axis=1) & (self.extrapolation == "linear"))
