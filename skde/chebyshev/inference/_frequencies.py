"""How the training rows were spread over each effect's values, as histograms."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skde._utils import Floats, Ints, narrow
from skde.chebyshev.inference._subproducts import distinct_rows
from skde.chebyshev.model import ChebyshevModel, Effect

#: The most bins of a number: alone, in a pair, and in a larger interaction.
_MAX_BINS = (200, 12, 3)
_EVEN_BINS = 40


class Frequencies(NamedTuple):
    """A column has fine bins, the last for missing values. Interactions merge them."""

    #: By column: a training value from each bin, and each bin's share of the rows.
    values: dict[int, Floats]
    shares: dict[int, Any]
    #: By interaction: the merged bins of the cells that have rows, and their shares.
    cells: dict[Effect, tuple[Any, Any]]

    @classmethod
    def of(
        cls, model: ChebyshevModel, effects: list[Effect], X: Floats, weights: Floats
    ) -> Self:
        found, codes, levels = cls({}, {}, {}), {}, model.schema.levels
        for j in model.terms.highest():
            x = X[:, j] % period if (period := model.bases.periods[j]) else X[:, j]
            values = np.arange(len(levels[j])) * 1.0 if j in levels else _quantiles(x)
            nearest = (
                x if j in levels else ((values[1:] + values[:-1]) / 2).searchsorted(x)
            )
            codes[j] = np.where(np.isnan(x), len(values), nearest).astype(np.uint16)
            found.values[j] = values
            found.shares[j] = np.bincount(codes[j], weights, len(values) + 1)
        for effect in (effect for effect in effects if len(effect) > 1):
            own = [found._merged(j, effect, j in levels)[codes[j]] for j in effect]
            some, cells = distinct_rows(own)
            bins = narrow(np.array([each[some] for each in own]))
            found.cells[effect] = bins, np.bincount(cells, weights).astype(np.float32)
        return found

    def _merged(self, j: int, effect: Effect, is_level: bool) -> Ints:
        """Return the bin in an effect of each fine one."""
        count, most = len(self.values[j]), _MAX_BINS[min(len(effect), 3) - 1]
        if is_level or len(effect) == 1 or count <= most:
            return np.arange(count + 1)
        return np.r_[np.arange(count) * most // count, most]

    def on_grid(
        self, model: ChebyshevModel, effect: Effect, grids: list[Floats]
    ) -> tuple[Ints, Floats]:
        """Return the points of a grid that have rows, as places, and their shares.

        A number counts for the nearest point. Within a merged bin, the columns are
        taken to be independent.
        """
        alone, levels = self.shares[effect[0]], model.schema.levels
        bins, shares = self.cells.get(effect, (np.arange(len(alone))[None], alone))
        bins, shares = bins.astype(np.intp), shares / shares.sum(dtype=float)
        for axis, (j, grid) in enumerate(zip(effect, grids, strict=True)):
            fine, merged = self.shares[j], self._merged(j, effect, j in levels)
            points = _assign(self.values[j], grid, j in levels, model.bases.periods[j])
            parts = fine / (np.bincount(merged, fine)[merged] + 1e-300)
            split = sparse.csr_array((parts, (merged, points)))[bins[axis]].tocoo()
            bins, shares = bins[:, split.row], shares[split.row] * split.data
            bins[axis] = split.col
        is_listed = (list(map(len, grids)) > bins.T).all(axis=1) & (shares > 0)
        found, rows = np.unique(bins.T[is_listed], axis=0, return_inverse=True)
        return found, np.bincount(rows.ravel(), shares[is_listed]).astype(float)


def _quantiles(x: Floats) -> Floats:
    """Return a column's values or, of too many, its quantiles and some in its tails."""
    x = np.sort(x[~np.isnan(x)])
    if len(values := x[np.diff(x, prepend=-np.inf) > 0]) <= _MAX_BINS[0]:
        return values
    ranks = np.linspace(0, len(x) - 1, _MAX_BINS[0] - _EVEN_BINS).round().astype(int)
    return np.unique(
        x[np.r_[ranks, x.searchsorted(np.linspace(x[0], x[-1], _EVEN_BINS))]]
    )


def _assign(values: Floats, grid: Floats, is_level: bool, period: float) -> Ints:
    """Return the point of a grid for each value and for NaN, or one past the last."""
    if is_level:
        index = {code: i for i, code in enumerate(np.nan_to_num(grid, nan=-1).tolist())}
        return np.array([index.get(code, len(grid)) for code in [*values.tolist(), -1]])
    gaps = np.abs(values[:, None] - grid)
    gaps = np.minimum(gaps % period, -gaps % period) if period else gaps
    gaps = np.r_[np.nan_to_num(gaps, nan=np.inf), [np.where(np.isnan(grid), 0, np.inf)]]
    return np.c_[gaps, np.full(len(gaps), 1e300)].argmin(axis=1)
