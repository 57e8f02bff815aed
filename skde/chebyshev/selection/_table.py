"""All the training rows, from which working data of any size are drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev.model import Bases
from skde.chebyshev.selection._units import MAX_ROWS, draw_rows, number_repeats
from skde.chebyshev.selection._working import WorkingData


@dataclass(frozen=True)
class Table:
    """``rows`` lists one of each set of copies. The arrays after it go by that list."""

    X: Floats
    Y: Floats
    offset: Floats
    rows: Ints
    weights: Floats
    units: Ints
    #: A row's information per unit of weight, which is higher in a rare class.
    importance: Floats
    is_grouped: bool
    #: The column of dates in whose order rows are drawn, if there is one.
    time: int | None = None

    @classmethod
    def of(
        cls,
        X: Floats,
        Y: Floats,
        offset: Floats,
        weights: Floats,
        groups: Ints | None,
        importance: Floats,
        categorical: list[int],
        counts: Ints | None,
    ) -> Self:
        """``counts`` says how many independent cases each row stands for, if known."""
        if counts is not None:
            rows = np.arange(len(X)).repeat(counts)
            units = np.arange(len(rows)) if groups is None else groups[rows]
            own = (weights / counts)[rows], units, importance[rows]
            return cls(X, Y, offset, rows, *own, groups is not None)
        labels = [] if groups is None else [groups.astype(float)]
        columns = [*X.T, *(offset.T if offset.any() else ())]
        copies = number_repeats([*columns, *Y.T, *labels], categorical)
        rows = np.unique(copies, return_index=True)[1]
        weights = np.bincount(copies, weights).astype(float)
        units = number_repeats(columns, categorical) if groups is None else groups
        if groups is None and units.max() < 2:
            # A line through two values leaves only their repeats to show the noise.
            units = copies
        return cls(
            X, Y, offset, rows, weights, units[rows], importance[rows], bool(labels)
        )

    def draw(self, bases: Bases, size: int = MAX_ROWS) -> list[WorkingData]:
        """Return the data of each column of ``Y``, on the same rows."""
        labels = np.arange(len(self.rows)) if self.is_grouped else self.units
        clusters = np.unique(labels, return_inverse=True)[1]
        worth = self.weights * self.importance
        drawn, kept = draw_rows(self.X[self.rows], worth, clusters, size)
        if self.time is not None:
            order = self.X[self.rows[drawn], self.time].argsort(kind="stable")
            drawn, kept = drawn[order], kept[order]
        # More rows of the same groups say little more about new groups.
        share = 1 if self.is_grouped else min(float(worth @ worth / (kept @ kept)), 1)
        rows, weights = self.rows[drawn], kept / self.importance[drawn]
        units = np.unique(self.units[drawn], return_inverse=True)[1]
        X, shared = self.X[rows], (weights / weights.sum(), bases, units, rows)
        offsets = np.hsplit(self.offset[rows], self.Y.shape[1])
        return [
            WorkingData(X, y, *shared, offset, self.is_grouped, share)
            for y, offset in zip(self.Y[rows].T, offsets, strict=True)
        ]
