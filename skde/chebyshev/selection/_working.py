"""The weighted least-squares data on which terms are chosen.

Held-out errors and the marginal likelihood are exact only for squared error. So under
another loss, the targets and weights are changed to matter as they do there.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from skde._utils import Floats, Ints, Mask, robust_scale
from skde._weights import Method
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import Bases
from skde.chebyshev.selection._units import draw_rows, number_repeats

_OUTLYING_SCALES = 3.0
_N_RESCALINGS = 2


@dataclass(frozen=True)
class WorkingData:
    """Rows with weights that sum to one, and the units in which they are left out."""

    X: Floats
    y: Floats
    weights: Floats
    bases: Bases
    units: Ints
    #: Whether the units are the user's groups, and not rows that share an ``X``.
    is_grouped: bool = False
    #: These rows' share of the evidence in the whole table.
    share: float = 1.0
    #: The robust scale of the residuals by which ``y`` was tempered.
    noise: float = 0.0
    #: How many rows the loss needs to learn what least squares does from one.
    inefficiency: float = 1.0
    #: Whether a smooth curve is known to pass through every row.
    is_noiseless: bool = False

    @classmethod
    def draw(
        cls, X: Floats, Y: Floats, weights: Floats, groups: Ints | None, bases: Bases
    ) -> list[Self]:
        """Return the data of each column of ``Y``, on the same rows."""
        labels = [] if groups is None else [groups.astype(float)]
        copies = number_repeats([*X.T, *Y.T, *labels])
        rows = np.unique(copies, return_index=True)[1]
        weights = np.bincount(copies, weights).astype(float)
        units = number_repeats([*X.T])[rows] if groups is None else groups[rows]
        clusters = np.unique(units if groups is None else rows, return_inverse=True)[1]
        drawn, kept = draw_rows(X[rows], weights, clusters)
        rows, units = rows[drawn], np.unique(units[drawn], return_inverse=True)[1]
        kept = kept / kept.sum()
        # More rows of the same groups say little more about new groups.
        share = min(weights @ weights / (kept @ kept), 1) if groups is None else 1
        X = X[rows]
        return [cls(X, y, kept, bases, units, bool(labels), share) for y in Y[rows].T]

    @cached_property
    def membership(self) -> sparse.csr_array:
        """A matrix that sums rows by unit."""
        n_rows = len(self.units)
        return sparse.csr_array((np.ones(n_rows), (self.units, np.arange(n_rows))))

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def n_effective(self) -> float:
        """How many units of equal weight would say as much (Kish, 1965)."""
        return float(1 / np.sum((self.membership @ self.weights) ** 2))

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.weights @ (self.y - self.weights @ self.y) ** 2))

    def design(self, terms: Ints) -> Floats:
        return Expansion.of(self.bases, terms).design(self.X)

    def narrow(self, features: Ints) -> Self:
        return replace(self, X=self.X[:, features], bases=self.bases.take(features))

    def take(self, rows: Mask) -> Self:
        if rows.all():
            return self
        weights = self.weights[rows] / self.weights[rows].sum()
        units = np.unique(self.units[rows], return_inverse=True)[1]
        X, y = self.X[rows], self.y[rows]
        return replace(self, X=X, y=y, weights=weights, units=units)

    def counted(self) -> Self:
        """Return the rows that have weight."""
        return self.take(self.weights > 0)

    def pooled(self) -> Self:
        """Put their mean in place of the rows that share an ``X``."""
        if self.is_grouped or self.n_units == len(self.y):
            return self
        rows, totals = (
            np.unique(self.units, return_index=True)[1],
            self.membership @ self.weights,
        )
        y = self.membership @ (self.weights * self.y) / totals
        units = np.arange(len(y))
        return replace(self, X=self.X[rows], y=y, weights=totals, units=units)

    def tempered(self, method: Method, prediction: Floats, n_weights: int) -> Self:
        """Limit the residuals from a fit that has so many weights."""
        y, weights = self.y, self.weights
        emphasis = method.emphasis(y, weights)
        residuals = (y - prediction) * emphasis
        sizes = np.abs(residuals)
        # Rows that the fit passes through say nothing about the noise.
        exact = np.flatnonzero(sizes < 1e-6 * robust_scale(y - np.median(y), weights))
        telling = np.ones(len(y), dtype=bool)
        telling[exact[: min(n_weights, len(y) - 1)]] = False
        noise = robust_scale(sizes[telling], weights[telling])
        signs = method.ignored_signs if self.X.shape[1] == 1 else ()
        is_ignorable = method.ignores_outliers | np.isin(np.sign(residuals), signs)
        for _ in range(_N_RESCALINGS):
            telling &= ~(is_ignorable & (sizes > _OUTLYING_SCALES * noise))
            noise = robust_scale(sizes[telling], weights[telling])

        limit = _OUTLYING_SCALES * noise
        pulled_in = prediction + np.sign(residuals) * limit / emphasis
        y = np.where(sizes > limit, pulled_in, y)
        weights = weights * emphasis**2 * ~(is_ignorable & (sizes > limit))
        weights /= weights.sum()
        return replace(
            self, y=y, weights=weights, noise=noise, inefficiency=method.inefficiency
        )

    def resembles(self, earlier: Self) -> bool:
        """Tell whether tempering anew has changed too little to choose again."""
        kept, was_kept = self.weights > 0, earlier.weights > 0
        change = (self.weights * was_kept) @ (self.y - earlier.y) ** 2
        is_close = change <= (0.1 * earlier.noise) ** 2
        return bool(is_close and np.mean(kept != was_kept) < 0.005)
