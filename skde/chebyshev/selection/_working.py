"""The weighted least-squares data on which terms are chosen.

Held-out errors and the marginal likelihood are exact only for squared error. So under
another loss, the targets and weights are changed to matter as they do there.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skde._utils import EPSILON, Floats, Ints, Mask
from skde._weights import GAUSSIAN, Family
from skde.chebyshev.model import Bases, Expansion, Terms

#: Only a target of so many times its prediction is capped.
_LARGE_CLAIM = 5


@dataclass(frozen=True)
class WorkingData:
    """Rows with weights that sum to one, and the units in which they are left out."""

    X: Floats
    y: Floats
    weights: Floats
    bases: Bases
    units: Ints
    #: Each row's place among the training rows.
    rows: Ints
    #: It has a column for each linear predictor.
    offset: Floats
    #: Whether the units are the user's groups, and not rows that share an ``X``.
    is_grouped: bool = False
    #: These rows' share of the evidence in the whole table.
    share: float = 1.0
    #: The robust scale of the residuals by which ``y`` was winsorised.
    noise: float = 0.0
    #: How many rows the loss needs to learn what least squares does from one.
    inefficiency: float = 1.0
    #: How many rows are worth an independent one, if errors are autocorrelated.
    inflation: float = 1.0
    #: Whether a smooth curve is known to pass through every row.
    is_noiseless: bool = False
    #: If ``y`` was raised to a quantile, the residuals of its mean.
    residuals: Floats | None = None
    #: Under it, ``y`` holds its targets. ``judge`` rates held-out rows, if not it.
    family: Family = GAUSSIAN
    judge: Family | None = None
    #: The ``RandomIntercepts`` whose held-out values the offset includes, if any.
    levels: Any = None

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
    def n_effective_rows(self) -> float:
        """The same for rows, whatever their units."""
        return float(1 / (self.weights @ self.weights))

    @property
    def spread(self) -> float:
        return float(
            np.sqrt(np.sum(self.weights @ (self.y - self.weights @ self.y) ** 2))
        )

    @property
    def rounding(self) -> float:
        """The squared error that rounding alone may cause."""
        return float(4 * EPSILON * np.abs(self.y).max()) ** 2 + 1e-300

    @property
    def subtracted(self) -> Floats | float:
        """Least squares takes the offset off ``y``."""
        return self.offset[:, 0] if self.family.is_quadratic else 0.0

    @property
    def added(self) -> Floats | float:
        """Other families add it to the linear predictors."""
        return 0.0 if self.family.is_quadratic else self.offset.T

    @cached_property
    def information(self) -> float:
        """A row's Fisher information at the best constant, which scales penalties."""
        eta = self.family.intercepts(self.y, self.weights, self.added)
        if not np.any(self.added):
            return float(self.family.information(eta).mean())
        return float(np.mean(self.family.information(eta + self.added) @ self.weights))

    def under(self, family: Family, judge: Family | None = None) -> Self:
        """Give it a family. Only data without an offset can change theirs again."""
        y = (
            self.y - self.offset[:, 0]
            if family.is_quadratic
            else family.targets(self.y)
        )
        return replace(self, y=y, family=family, judge=judge)

    def held_out_losses(self, eta: Floats, optimism: Floats) -> Floats:
        """Return each row's loss, without what its own unit added to ``eta``."""
        link, offset = self.family.link, self.added
        held_out = link.bounded(eta - optimism, link.ceiling(eta, offset), offset)
        return (self.judge or self.family).losses(self.y, held_out)

    def capped_targets(self, eta: Floats) -> Floats:
        """Return ``y`` with a deviance's largest scores winsorised, like large claims.

        Their number goes with the root of that of the claims, so its share vanishes.
        """
        if not self.family.power or self.judge:
            return self.y
        means = self.family.predictions(eta)
        scores = self.weights * self.family.derivatives(self.y, eta)[0][0]
        count = int(np.sqrt(np.count_nonzero(self.y)) / 2)
        limit = max(np.partition(scores, -1 - count)[-1 - count], 0)
        is_large = (scores > limit) & (self.y > _LARGE_CLAIM * means)
        shares = limit / np.where(is_large, scores, np.inf)
        return np.where(is_large, means + shares * (self.y - means), self.y)

    def design(self, terms: Terms) -> Floats:
        return Expansion(self.bases, terms).design(self.X)

    def narrow(self, features: Ints) -> Self:
        return replace(self, X=self.X[:, features], bases=self.bases.take(features))

    def take(self, rows: Mask) -> Self:
        if rows.all():
            return self
        weights = self.weights[rows] / self.weights[rows].sum()
        units = np.unique(self.units[rows], return_inverse=True)[1]
        return self._at(rows, weights=weights, units=units)

    def counted(self) -> Self:
        """Return the rows that have weight."""
        return self.take(self.weights > 0)

    def pooled(self) -> Self:
        """Put their mean in place of the rows that share an ``X``."""
        if self.is_grouped or self.n_units == len(self.y):
            return self
        rows = np.unique(self.units, return_index=True)[1]
        totals = self.membership @ self.weights
        y = (self.membership.multiply(self.weights / totals[self.units])) @ self.y
        return self._at(rows, y=y, weights=totals, units=np.arange(len(y)))

    def by_unit(self) -> Self:
        """Sort the rows so that each unit's lie together."""
        if (np.diff(self.units) >= 0).all():
            return self
        return self._at(self.units.argsort(kind="stable"))

    def _at(self, rows: Ints | Mask, **changes: Any) -> Self:
        names = ("X", "y", "weights", "units", "rows", "offset")
        return replace(self, **{n: getattr(self, n)[rows] for n in names} | changes)

    def filled(self) -> Floats:
        """Return ``X`` with NaN filled in so that columns keep their distributions."""
        X = self.X.copy()
        for x in (X[:, j] for j in np.flatnonzero(np.isnan(X).any(axis=0))):
            is_missing = np.isnan(x)
            known = np.zeros(1) if is_missing.all() else np.sort(x[~is_missing])
            # Steps of the golden ratio cover the ranks evenly, in no order.
            shares = np.arange(1, is_missing.sum() + 1) * 0.6180339887 % 1
            x[is_missing] = known[(shares * len(known)).astype(np.intp)]
        return X
