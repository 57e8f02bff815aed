"""The basis of one column: a map onto [-1, 1], and Chebyshev polynomials of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from skde._utils import Floats, Mask, weighted_quantile

EXTRAPOLATIONS = ("constant", "linear", "continue", "error")
_KNOT_LEVELS = np.array([0.02, 0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9, 0.98])
_SLIGHT_WARP = 0.05


@dataclass(frozen=True)
class FeatureBasis:
    """A map that is linear between knots, and a rule for values beyond its ends."""

    feature: int
    knots: Floats
    images: Floats
    extrapolation: str

    def map(self, x: Floats) -> Floats:
        """Return the values, clipped to the domain and mapped."""
        return np.interp(x, self.knots, self.images)

    def goes_linear(self, x: Floats) -> Mask:
        """Mark the values that need :meth:`rises`, and refuse any that are barred."""
        low, high = self.knots[0], self.knots[-1]
        outside = (x < low) | (x > high)
        if self.extrapolation == "error" and outside.any():
            raise ValueError(
                f"Feature {self.feature} has the value {x[outside][0]:g}, outside its "
                f"domain [{low:g}, {high:g}], and extrapolation='error'."
            )
        return outside & (self.extrapolation == "linear")

    def _overshoot(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the half ranges beyond the domain, and the image of its middle."""
        low, high = self.knots[:1], self.knots[-1:]
        half = (high - low) / 2
        overshoot = np.abs(x - x.clip(low, high)) / (half[0] or np.inf)
        return overshoot, self.map(low + half)

    def values(self, x: Floats, degree: int) -> Floats:
        """Return the polynomials up to this degree: shape (degree + 1, n_rows)."""
        mapped = self.map(x)
        if self.extrapolation == "continue":
            overshoot, middle = self._overshoot(x)
            mapped += overshoot * (mapped - middle)
        return polynomials(mapped, degree)

    def rises(self, x: Floats, degree: int) -> Floats:
        """Return what they gain beyond the domain, on a line from its middle."""
        overshoot, middle = self._overshoot(x)
        return overshoot * (self.values(x, degree) - polynomials(middle, degree))


def polynomials(mapped: Floats, degree: int) -> Floats:
    return chebvander(mapped, degree).T


def make_bases(knots: Floats, images: Floats, extrapolation: str) -> list[FeatureBasis]:
    """Return a basis per row of ``knots``."""
    pairs = enumerate(zip(knots, images, strict=True))
    return [FeatureBasis(feature, *pair, extrapolation) for feature, pair in pairs]


def check_domain(domain: Any, X: Floats) -> Floats:
    """Return the lower and upper ends for each feature: shape (2, n_features)."""
    if domain is None:
        return np.array([X.min(axis=0), X.max(axis=0)])
    try:
        low, high = (np.broadcast_to(end, X.shape[1]) for end in domain)
        ends = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "domain must be (low, high), each a number or an array with one value "
            f"for each of the {X.shape[1]} features, got {domain!r}."
        ) from error
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    return ends


def quantile_bases(
    X: Floats, weights: Floats, plain: list[FeatureBasis]
) -> list[FeatureBasis]:
    """Put knots at quantiles, mapped halfway between their rank and their value.

    Ranks spread out a skewed column. Values keep its tail from being squashed.
    """
    domain = np.transpose([basis.knots for basis in plain])
    inner = weighted_quantile(X, weights, _KNOT_LEVELS).clip(*domain)
    knots = np.vstack([domain[0], inner, domain[1]])
    ranks = np.array([weights @ np.sign(knot - X) for knot in knots])
    # Far outliers would otherwise take up the whole half that goes by value.
    span = inner[-1] - inner[0]
    values = knots.clip(inner[0] - span, inner[-1] + span)
    # The last part keeps the map strictly increasing over gaps in the data.
    mixed = _unit(ranks) + _unit(values) + 0.02 * _unit(knots)
    # A slight warp gains nothing, and its kinks would limit a fit's accuracy.
    is_even = np.abs(_unit(mixed) - _unit(knots)).max(axis=0) < _SLIGHT_WARP
    mapped = 2 * _unit(np.where(is_even, knots, mixed)) - 1
    return make_bases(knots.T, mapped.T, plain[0].extrapolation)


def _unit(increasing: Floats) -> Floats:
    span = increasing[-1] - increasing[0]
    return (increasing - increasing[0]) / np.where(span > 0, span, 1)
