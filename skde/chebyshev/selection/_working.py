"""The weighted least-squares data on which terms are chosen.

Leave-one-out and the marginal likelihood are exact only for squared error. So under
another loss, the targets and weights are changed to matter as they do there.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skde._utils import Floats, Ints, robust_scale
from skde._weights import Method
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import FeatureBasis

MAX_ROWS = 10_000
_OUTLYING_SCALES = 3.0


@dataclass(frozen=True)
class WorkingData:
    """A row per held-out unit, with weights that sum to one.

    ``noise`` is the robust scale of the residuals by which ``y`` was tempered.
    """

    X: Floats
    y: Floats
    weights: Floats
    bases: list[FeatureBasis]
    noise: float = 0.0

    @classmethod
    def draw(
        cls, X: Floats, Y: Floats, weights: Floats, bases: list[FeatureBasis]
    ) -> list[Self]:
        """Return the data of each column of ``Y``, on the same units."""
        if len(X) > MAX_ROWS:
            drawn = np.random.default_rng(0).choice(len(X), MAX_ROWS, replace=False)
            # The extremes too, or the choice could not see what happens out there.
            rows = np.unique(np.r_[drawn, X.argmin(axis=0), X.argmax(axis=0)])
            X, Y, weights = X[rows], Y[rows], weights[rows]
        _, rows, units = np.unique(_units(X, Y), return_index=True, return_inverse=True)
        X, totals = X[rows], np.bincount(units, weights)
        return [cls(X, y, totals / totals.sum(), bases) for y in Y[rows].T]

    def design(self, terms: Ints) -> Floats:
        return Expansion.of(self.bases, terms).design(self.X)

    def counted(self) -> Self:
        """Return the units that have weight."""
        kept = self.weights > 0
        return replace(self, X=self.X[kept], y=self.y[kept], weights=self.weights[kept])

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

        limit = _OUTLYING_SCALES * noise
        pulled_in = prediction + np.sign(residuals) * limit / emphasis
        y = np.where(sizes > limit, pulled_in, y)
        weights = weights * emphasis**2 * method.kept_rows(sizes > limit)
        return replace(self, y=y, weights=weights / weights.sum(), noise=noise)

    def resembles(self, earlier: Self) -> bool:
        """Tell whether tempering anew has changed too little to choose again."""
        kept, was_kept = self.weights > 0, earlier.weights > 0
        change = (self.weights * was_kept) @ (self.y - earlier.y) ** 2
        is_close = change <= (0.1 * earlier.noise) ** 2
        return bool(is_close and np.mean(kept != was_kept) < 0.005)


def _units(X: Floats, Y: Floats) -> Ints:
    """Number the rows so that those to be left out together share a number."""
    # Where every column has few values, equal rows are separate observations.
    if all(len(np.unique(column)) <= max(len(X) // 5, 5) for column in X.T):
        return np.arange(len(X))
    # Elsewhere they are copies, and one would give the other's target away.
    return np.unique(np.hstack([X, Y]), axis=0, return_inverse=True)[1].ravel()
