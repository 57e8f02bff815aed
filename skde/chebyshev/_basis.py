"""From rows of features to products of Chebyshev polynomials."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from skde._utils import Floats, Ints, Mask

EXTRAPOLATIONS = ("constant", "linear", "continue", "error")


@dataclass(frozen=True)
class Basis:
    """A map of each feature onto [-1, 1], and a rule for values beyond its ends."""

    knots: Floats
    mapped_knots: Floats
    extrapolation: str

    def map(self, X: Floats) -> Floats:
        """Return the features, clipped and mapped: shape (n_features, n_rows)."""
        maps = zip(X.T, self.knots, self.mapped_knots, strict=True)
        return np.array([np.interp(*arguments) for arguments in maps])

    def columns(self, X: Floats, terms: Ints) -> Floats:
        """Return each term's value on each row: shape (n_rows, n_terms)."""
        mapped = self.map(X)
        low, high = self.knots[:, 0], self.knots[:, -1]
        outside = (low > X) | (high < X)
        if self.extrapolation == "constant" or not outside.any():
            return _products(mapped, terms).T
        if self.extrapolation == "error":
            row, feature = np.argwhere(outside)[0]
            raise ValueError(
                f"Feature {feature} has the value {X[row, feature]:g}, outside its "
                f"domain [{low[feature]:g}, {high[feature]:g}], and "
                "extrapolation='error'."
            )

        # Overshoots count in half ranges, so slopes are taken from the middle.
        half = np.where(high > low, (high - low) / 2, np.inf)
        overshoot = (np.abs(X - X.clip(low, high)) / half).T
        middle = self.map((low + (high - low) / 2)[None])
        if self.extrapolation == "continue":
            return _products(mapped + overshoot * (mapped - middle), terms).T
        values = _products(mapped, terms)
        for feature in np.flatnonzero(outside.any(axis=0)):
            rows = np.flatnonzero(outside[:, feature])
            used = np.flatnonzero(terms[:, feature])
            points = mapped[:, rows]
            rise = _products(points, terms[used])
            points[feature] = middle[feature]
            rise -= _products(points, terms[used])
            values[np.ix_(used, rows)] += overshoot[feature, rows] * rise
        return values.T


def _products(mapped: Floats, terms: Ints) -> Floats:
    """Multiply out the terms' factors: shape (n_terms, n_rows)."""
    values = np.ones((len(terms), mapped.shape[1]))
    for feature in np.flatnonzero(terms.any(axis=0)):
        degrees = terms[:, feature]
        factors = chebvander(mapped[feature], degrees.max()).T
        # Row by row in place, which is faster than gathering and scattering.
        for term in np.flatnonzero(degrees):
            values[term] *= factors[degrees[term]]
    return values


@dataclass(frozen=True)
class LazyDesign:
    """The columns of a constant and some terms, built only for the rows asked for."""

    X: Floats
    basis: Basis
    terms: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), len(self.terms) + 1

    def __getitem__(self, rows: slice | Ints | Mask) -> Floats:
        return self.basis.columns(self.X[rows], np.insert(self.terms, 0, 0, axis=0))
