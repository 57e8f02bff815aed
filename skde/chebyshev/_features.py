"""The basis of one column: a map onto [-1, 1], and Chebyshev polynomials of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from skde._utils import Floats, Ints

EXTRAPOLATIONS = ("constant", "linear", "continue", "error")


def warp(x: Floats, centre: Floats | float, width: Floats | float) -> Floats:
    """Stay linear within a width of the centre, and turn logarithmic beyond."""
    return np.arcsinh((x - centre) / width)


def polynomials(mapped: Floats, degree: int) -> Floats:
    return chebvander(mapped, degree).T


@dataclass(frozen=True)
class FeatureBasis:
    """A warp, then a map that is linear between knots, and a rule beyond its ends."""

    knots: Floats
    images: Floats
    #: Those of the warp. A width of infinity means none.
    centre: float
    width: float
    #: For how many half ranges beyond the domain the polynomials are followed before
    #: the line starts, and how many further on a value is still believed.
    margin: float
    reach: float
    is_monotone: bool
    extrapolation: str

    def map(self, x: Floats) -> Floats:
        """Return the values, clipped to the domain and mapped."""
        if self.width == np.inf:
            return np.interp(x, self.knots, self.images)
        x = x.clip(self.knots[0], self.knots[-1])
        x, knots = (warp(a, self.centre, self.width) for a in (x, self.knots))
        return np.interp(x, knots, self.images)

    @property
    def is_straight(self) -> bool:
        return self.width == np.inf and len(self.knots) == 2

    def overshoot(self, x: Floats) -> Floats:
        """Return how many half ranges each value lies beyond the domain."""
        low, high = self.knots[0], self.knots[-1]
        return np.abs(x - x.clip(low, high)) / ((high - low) / 2 or np.inf)

    @property
    def _middle(self) -> Floats:
        return self.map(self.knots[:1] + (self.knots[-1] - self.knots[0]) / 2)

    def values(self, x: Floats, degree: int) -> Floats:
        """Return the polynomials up to this degree: shape (degree + 1, n_rows)."""
        mapped = self.map(x)
        followed = {"continue": np.inf, "linear": self.margin}.get(self.extrapolation)
        if followed:
            mapped += self.overshoot(x).clip(0, followed) * (mapped - self._middle)
        return polynomials(mapped, degree)

    def rises(self, x: Floats, degree: int) -> Floats:
        """Return what they gain beyond the domain, on a line from its middle."""
        overshoot = np.maximum(self.overshoot(x) - self.margin, 0)
        # Past its reach a value is taken for an error, and its say fades. A monotone
        # effect may not turn back, so it levels off.
        fading = 1 if self.is_monotone else 3
        believed = overshoot / np.maximum(overshoot / self.reach, 1) ** fading
        rise = self.values(x, degree) - polynomials(self._middle, degree)
        return believed / (1 + self.margin) * rise


@dataclass(frozen=True)
class Bases:
    """The bases of all columns under one scaling. Each array has a row per column."""

    scaling: str
    knots: Floats
    images: Floats
    warps: Floats
    margin: Floats
    reach: Floats
    directions: Ints
    extrapolation: str

    @classmethod
    def linear(cls, domain: Floats, directions: Ints, extrapolation: str) -> Self:
        images, warps = (
            np.tile(row, (len(directions), 1)) for row in ([-1.0, 1.0], [0, np.inf])
        )
        beyond = np.zeros(len(directions)), np.full(len(directions), np.inf)
        return cls(
            "minmax", domain.T, images, warps, *beyond, directions, extrapolation
        )

    def __len__(self) -> int:
        return len(self.knots)

    def __getitem__(self, j: int) -> FeatureBasis:
        centre, width = self.warps[j]
        rule = (
            self.margin[j],
            self.reach[j],
            bool(self.directions[j]),
            self.extrapolation,
        )
        return FeatureBasis(self.knots[j], self.images[j], centre, width, *rule)

    def take(self, features: Ints) -> Self:
        names = ("knots", "images", "warps", "margin", "reach", "directions")
        return replace(self, **{name: getattr(self, name)[features] for name in names})

    def map(self, X: Floats) -> Floats:
        """Return the mapped columns: shape (n_features, n_rows)."""
        return np.array([self[j].map(x) for j, x in enumerate(X.T)]).reshape(X.T.shape)

    def rows_to_extend(self, X: Floats) -> Ints:
        """Return the rows that need :meth:`FeatureBasis.rises`; refuse barred ones."""
        lows, highs = self.knots[:, 0], self.knots[:, -1]
        outside = np.less(X, lows) | np.greater(X, highs)
        if self.extrapolation == "error" and outside.any():
            row, j = np.argwhere(outside)[0]
            raise ValueError(
                f"Feature {j} has the value {X[row, j]:g}, outside its domain "
                f"[{lows[j]:g}, {highs[j]:g}], and extrapolation='error'."
            )
        return np.flatnonzero(outside.any(axis=1) & (self.extrapolation == "linear"))
