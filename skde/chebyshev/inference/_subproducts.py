"""The products of some of each term's factors, into which an ANOVA splits it."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from skde._utils import Ints
from skde.chebyshev.model import Effect, Terms


class Subproducts(NamedTuple):
    """Index 0 is the constant, here as in a model's coefficients."""

    terms: Terms
    #: For each order: the model's terms of that order, and their subproducts' indices.
    #: Bit ``i`` of a column's number is set if the ``i``-th factor is kept.
    by_order: list[tuple[Ints, Ints]]

    @classmethod
    def of(cls, terms: Terms) -> Self:
        factors, slots = terms.factors
        width = slots.shape[1]
        slots = np.sort(np.vstack([np.zeros(width, np.intp), slots]))[:, ::-1]
        orders = np.count_nonzero(slots, axis=1)
        groups = {k: np.flatnonzero(orders == k) for k in np.unique(orders).tolist()}
        parts = [
            slots[own, None] * (np.c_[: 2**k] >> np.arange(width) & 1)
            for k, own in groups.items()
        ]
        listed = np.sort(np.vstack([part.reshape(-1, width) for part in parts]))
        some, indices = distinct_rows(listed.T)
        edges = np.cumsum([part[..., 0].size for part in parts])
        by_order = [
            (own, found.reshape(len(own), -1))
            for own, found in zip(
                groups.values(), np.split(indices, edges[:-1]), strict=True
            )
        ]
        # A design is built fastest if the empty slots come last.
        return cls(Terms(factors[listed[some[1:], ::-1]]), by_order)

    def effects(self) -> tuple[list[Effect], Ints]:
        """Return the distinct sets of features, the empty one first, and each one's."""
        features = (self.terms.features + 1) * (self.terms.numbers != 0)
        features = np.pad(features[:, ::-1], [(1, 0), (0, 0)])
        some, indices = distinct_rows(features.T)
        rows = features[some].tolist()
        return [tuple(j - 1 for j in row if j) for row in rows], indices


def distinct_rows(columns: Iterable[Ints]) -> tuple[Ints, Ints]:
    """Number the distinct rows of some columns of counts, in sorted order.

    Return a row that has each number, and each row's number. It is many times faster
    than ``np.unique`` along an axis.
    """
    keys = np.zeros(1, np.intp)
    for column in columns:
        keys = keys * (int(column.max()) + 1) + column
        if keys.max() > 4 * len(keys):
            keys = np.unique(keys, return_inverse=True)[1]
    rows = np.full(keys.max() + 1, -1)
    rows[keys] = np.arange(len(keys))
    return rows[rows >= 0], (np.cumsum(rows >= 0) - 1)[keys]
