"""A Bayesian ridge regression under any family, which measures its own noise."""

import numpy as np

from skde._utils import Floats
from skde._weights import Columns, Descent
from skde.chebyshev.selection._ridge import optimism, simplest_adequate
from skde.chebyshev.selection._working import WorkingData

#: The share of the objective below which a Newton step ends a rough fit.
_ROUGH = 1e-3
#: Rare events suggest a vast variance of the logarithms, which is held to this.
_WIDEST = 4.0
_WIDENING, _MAX_WIDENINGS = 3, 5
#: Standard errors by which each widening must gain.
_MARGIN = 1.5


class Posterior:
    """The weights, given each term's variance. The data are pooled, and sorted by unit.

    ``noise`` is the variance of the objective's slope per unit of its curvature, so
    that a term's penalty is the noise over its variance. That is right both for weights
    that follow precision and for any others.
    """

    def __init__(self, data: WorkingData, n_rows: int) -> None:
        self._data, self._n_rows, self._family = data, n_rows, data.family
        constant = self._family.constant(data.y, data.weights)[:, None]
        pulls, bends = self._family.slopes(data.y, constant.repeat(len(data.y), 1))
        #: About the variance that the sums have to explain.
        self.total = float(
            np.mean(pulls**2 @ data.weights / (bends @ data.weights) ** 2)
        )
        self._has_set_noise = self._family.scatter(data.y, constant) is not None
        if self._has_set_noise or not self._family.link.exponent:
            self.total = min(self.total, _WIDEST)
        self.total = self.total or 1.0
        self.noise = 0.3 * self.total * data.unit * float(data.weights @ data.weights)
        #: The covariance of the errors of two rows in one group, on the sums' scale.
        self._shared = 0.3 * self.total * (data.n_units < len(data.y))
        self._least = 1e-28 * self.noise
        self.w = constant

    def place(self, columns: Columns, w: Floats) -> None:
        """Start from these weights on new columns."""
        data = self._data
        self.descent = Descent(self._family, columns, data.y, data.weights, w)
        self.w = w
        self.clustering = self._measure_clustering()

    def _measure_clustering(self) -> Floats:
        """Return how much of a group's shared noise adds up in each term's fit."""
        data, descent = self._data, self.descent
        excess = np.zeros(descent.w.shape[1])
        bends = descent.bends.mean(axis=0)
        for rows, block in descent.columns if data.is_grouped else ():
            pulls, units = block * bends[rows], data.units[rows]
            starts = np.flatnonzero(np.diff(units, prepend=-1))
            totals = np.add.reduceat(pulls, starts, axis=1)
            excess += np.vecdot(totals, totals) - np.vecdot(pulls, pulls)
        return (np.maximum(excess, 0) / (self._sizes + 1e-300))[1:]

    @property
    def _sizes(self) -> Floats:
        return np.einsum("kii->i", self.descent.grams) / len(self.descent.grams)

    @property
    def inflation(self) -> float:
        """How many rows are worth one independent row, for a usual term."""
        return float(1 + self._shared * np.median(self.clustering) / self.noise)

    @property
    def precision(self) -> float:
        """What the rows tell of the coefficient of a term of unit variance."""
        return float(self._sizes[0] / self.noise)

    def fit(self, variances: Floats) -> None:
        # A least noise keeps the Gram matrix positive definite. A least penalty
        # would too, but would flatten the prior when there are more terms than rows.
        least = 1e-13 * float(np.max(self._sizes[1:] * variances))
        noise = max(self.noise, least) + self._shared * self.clustering
        self.penalties, descent = noise / variances, self.descent
        descent.penalise(np.r_[0, self.penalties])
        descent.settle(_ROUGH, 8)
        self.w = descent.w
        unknown = self.penalties * np.vecdot(descent.roots, descent.roots)[:, 1:]
        #: How many of each term's coefficients the data fix.
        self.determined = self._family.freedom * np.maximum(1 - unknown, 1e-12).sum(
            axis=0
        )

    @property
    def squares(self) -> Floats:
        return np.sum(self.w[:, 1:] ** 2, axis=0)

    @property
    def risk(self) -> float:
        """The loss to expect on new rows, by Akaike's rule."""
        return float(self.descent.loss + 2 * self.noise * self.determined.sum())

    def measure_noise(self) -> None:
        data, descent = self._data, self.descent
        weights, n_units = data.weights * len(data.y), len(data.y)
        used = 1 + self.determined.sum() / (len(self.w) * self._family.freedom)
        if used > n_units - 1e-3:
            # The fit meets every row already. Less noise would only blur its leverages.
            self.noise *= 1e-3 / max(n_units - used, 1e-6)
            return
        # A row's leverage has odds in proportion to its weight.
        odds = used / (n_units - used)
        for _ in range(20 if np.ptp(weights) else 0):
            odds = used / np.sum(weights / (1 + odds * weights))
        squares = np.sum(descent.pulls**2 @ (data.weights**2 * (1 + odds * weights)))
        scatter = self._family.scatter(data.y, descent.sums)
        if scatter is None:
            scale = np.sum(descent.curvatures @ data.weights)
        else:
            # Classes scatter as their chances say. Only weights and repeats add to it.
            scale = 2 * np.sum(scatter @ data.weights) / (1 - used / self._n_rows)
        self.noise = float(squares / (scale + 1e-300)) + self._least

    def measure_shared_noise(self) -> None:
        data, descent = self._data, self.descent
        if not data.is_grouped:
            return

        def over_pairs(a: Floats, b: Floats) -> float:
            totals = [data.membership @ each.T for each in (a, b)]
            return float(np.vdot(*totals) - np.vdot(a, b))

        seen = data.weights * descent.pulls
        unseen = seen + descent.bends * self.optimism()
        n_pairs = over_pairs(descent.bends, descent.bends)
        self._shared = max(over_pairs(seen, unseen), 0) / (n_pairs or np.inf)

    def try_out(self, variances: Floats) -> Floats:
        """Fit, and return each row's loss under the fit without its unit."""
        self.fit(variances)
        if not self._family.is_quadratic:
            # A stale curvature is good enough for steps, but would flatter leverages.
            self.descent.renew()
            self.descent.penalise(self.descent.penalties)
        return self._data.unseen_losses(self.descent.sums, self.optimism())

    def widening(self, variances: Floats) -> float:
        """Return the factor on a classifier's prior that held-out units clearly favour.

        Where classes hardly overlap, Laplace's approximation keeps it far too narrow.
        """
        if not self._has_set_noise:
            return 1.0
        factor, losses = 1.0, self.try_out(variances)
        for _ in range(_MAX_WIDENINGS):
            wider = self.try_out(_WIDENING * factor * variances)
            # No rows can vouch for a smaller risk than one in their number.
            floored = [np.maximum(each, 1 / self._n_rows) for each in (losses, wider)]
            if not simplest_adequate(self._data, floored, _MARGIN):
                break
            factor, losses = _WIDENING * factor, wider
        return factor

    def optimism(self) -> Floats:
        return optimism(self.descent, self._data.units)
