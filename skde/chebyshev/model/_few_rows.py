"""The linear predictor of a few rows, with no loop over the features or the terms."""

import numpy as np

from skde._utils import Floats
from skde.chebyshev.model._basis import MISSING, Bases, warp
from skde.chebyshev.model._terms import Terms

#: Beyond this many factors in all the rows, their cosines cost more than the loops.
_MAX_FACTORS = 30_000


class FewRows:
    """All that does not depend on the rows. Each factor is taken for a cosine."""

    def __init__(self, bases: Bases, terms: Terms) -> None:
        factors, self.slots = terms.factors
        features, self.numbers = factors.T
        self.used, self.columns = np.unique(features, return_inverse=True)
        self.bases = own = bases.take(self.used)
        self.is_warped, self.is_periodic = own.warps[:, 1:] < np.inf, own.periods > 0
        self.knots = self._warped(own.knots)
        lengths = np.diff(self.knots)
        self.lengths = np.where(lengths, lengths, np.inf)
        self.rises = np.diff(own.mapped_knots)
        self.degrees = bases.degrees(features, self.numbers)
        self.is_level = bases.indicates(features, self.numbers)
        self.codes = np.where(self.numbers > 0, self.numbers - 1, np.nan)
        is_even = (self.numbers % 2 == 0) & (self.numbers > 0)
        self.phases = np.pi / 2 * (self.is_periodic[self.columns] & is_even)
        averages = [bases.averages[j][k] for j, k in factors[1:].tolist()]
        self.if_missing = np.where(self.numbers == MISSING, 1, [1.0, *averages])
        self.most_rows = _MAX_FACTORS // (self.slots.size + own.knots.size)

    def _warped(self, x: Floats) -> Floats:
        if not self.is_warped.any():
            return x
        centres, widths = self.bases.warps[:, :1], self.bases.warps[:, 1:]
        return np.where(self.is_warped, warp(x, centres, widths), x)

    def predict(self, X: Floats, coef: Floats) -> Floats | None:
        """Return None for many rows, or if a value is outside the domain."""
        if len(X) > self.most_rows:
            return None
        X, ends = X[:, self.used], self.bases.knots
        if ((ends[:, 0] > X) | (ends[:, -1] < X)).any():
            return None
        passed = (self._warped(X[..., None]) - self.knots[:, :-1]) / self.lengths
        mapped = self.bases.mapped_knots[:, 0] + np.vecdot(
            passed.clip(0, 1), self.rises
        )
        angles = np.arccos(mapped.clip(-1, 1))
        angles = np.where(self.is_periodic, np.pi * (mapped + 1), angles)
        values = np.cos(self.degrees * angles[:, self.columns] - self.phases)
        cells = X[:, self.columns]
        values = np.where(self.is_level, cells == self.codes, values)
        values = np.where(np.isnan(cells), self.if_missing, values)
        return coef[0] + values[:, self.slots.T].prod(axis=1) @ coef[1:]
