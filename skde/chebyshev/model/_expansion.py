"""The linear predictor: an intercept, and a weighted sum of terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from skde._utils import Floats, Ints, Mask, blocks
from skde._weights import VALUES_AT_ONCE
from skde.chebyshev.model._basis import Bases
from skde.chebyshev.model._factored import FactoredDesign
from skde.chebyshev.model._terms import Terms

_FEW_LEVELS = 50


@dataclass(frozen=True)
class Expansion:
    """``coef`` has a row for the intercept and for each term, once it is known."""

    bases: Bases
    terms: Terms
    coef: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def block_size(self) -> int:
        """How many rows to take at once. A high degree needs all those below it."""
        widest = max(len(self.terms), self.terms.numbers.max(initial=0) // 4)
        # Each block also costs a call per feature, which enough rows must repay.
        least = min(4 * len(self.bases), 8 * VALUES_AT_ONCE // (widest + 1))
        return max(VALUES_AT_ONCE // (widest + 1), least)

    def design(
        self,
        X: Floats,
        known: dict[tuple[int, int], Floats] | None = None,
        extends: bool = True,
    ) -> Floats:
        """Return a column of ones, and each term's value: shape (n_rows, 1 + n_terms).

        ``known`` keeps the factors' values for further calls on the same rows.
        """
        if known is None and len(X) > 10 * self.block_size > 0:
            parts = blocks(len(X), self.block_size)
            return np.hstack([self.design(X[p], None, extends).T for p in parts]).T
        known, tops = {} if known is None else known, self.terms.highest()
        listed, slots = self.terms.factors
        pairs = list(map(tuple, listed[1:].tolist()))
        for j, own in groupby((p for p in pairs if p not in known), lambda p: p[0]):
            numbers = [k for _, k in own]
            found = self.bases[j].factors(X[:, j], numbers)
            known.update(zip([(j, k) for k in numbers], found, strict=True))
        factors = [np.ones(len(X)), *map(known.__getitem__, pairs)]
        values = np.empty((1 + len(slots), len(X)))
        values[0] = 1
        # Row by row in place, which is faster than gathering and scattering.
        for row, own in zip(values[1:], slots.tolist(), strict=True):
            first, *others = [factors[slot] for slot in own if slot] or factors[:1]
            if not others:
                row[:] = first
            for other in others:
                first = np.multiply(first, other, out=row)
        if extends and len(far := self.bases.rows_to_extend(X)):
            ended = filter(self.bases.is_polynomial.__getitem__, tops)
            lines = {j: self.bases[j].extensions(X[far, j], tops[j]) for j in ended}
            inside = np.array([factor[far] for factor in factors])
            beyond = np.zeros_like(inside)
            for row, (j, k) in zip(beyond[1:], pairs, strict=True):
                row[:] = lines[j][k] if j in lines else 0
            values[1:, far] = multiply_out(
                slots, inside.__getitem__, beyond.__getitem__
            )
        return values.T

    def narrow(self) -> tuple["Expansion", Ints]:
        """Return it on the columns that its terms need, and those columns."""
        columns = np.unique(self.terms.features)
        terms = self.terms.renumbered(columns.searchsorted(np.arange(len(self.bases))))
        return Expansion(self.bases.take(columns), terms, self.coef), columns

    def designs(self, X: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield blocks of rows, each with its design."""
        return (
            (rows, self.design(X[rows])) for rows in blocks(len(X), self.block_size)
        )

    def looked_up(self) -> Mask:
        """Mark the main effects of levels, if they are too many to evaluate."""
        features, numbers = self.terms.table[:, 0].T
        is_level = self.bases.indicates(features, numbers) & (numbers > 0)
        is_level &= self.terms.orders == 1
        return is_level & (is_level.sum() > _FEW_LEVELS)

    def factored_designs(
        self, X: Floats, size: int | None = None
    ) -> Iterator[tuple[slice, FactoredDesign]]:
        """Yield blocks of rows, each with its design in factored form."""
        is_level, width = self.looked_up(), 1 + len(self.terms)
        rest = Expansion(self.bases, self.terms[~is_level])
        features, numbers = self.terms.table[:, 0].T
        places = sparse.eye_array(width, format="csr")
        tables, used = [places[np.r_[True, ~is_level]]], np.unique(features[is_level])
        for j in used.tolist():
            own = np.flatnonzero(is_level & (features == j))
            # The first row is that of a missing or unseen level.
            is_known = not np.isnan(X[:, j]).any()
            unknown = 0 * own if is_known else self.bases.averages[j][numbers[own]]
            cells = np.r_[0 * own, numbers[own]], np.tile(own + 1, 2)
            values, height = np.r_[unknown, np.ones(len(own))], self.bases.n_levels[j]
            tables.append(sparse.csr_array((values, cells), (1 + height, width)))
        starts = np.cumsum([0, *(each.shape[0] for each in tables[1:])])[:-1]
        table = sparse.vstack(tables, format="csr")
        for rows in blocks(len(X), size or rest.block_size):
            dense = rest.design(X[rows])
            levels = np.nan_to_num(X[rows, used] + 1).astype(np.intp) + starts
            seen, columns = np.unique(levels.ravel(), return_inverse=True)
            cells = np.arange(len(dense)).repeat(len(used)), columns
            codes = sparse.csr_array(
                (np.ones(levels.size), cells), (len(dense), len(seen))
            )
            needed = np.r_[: dense.shape[1], dense.shape[1] + seen]
            yield rows, FactoredDesign(dense, codes, table[needed])

    def __call__(self, X: Floats) -> Floats:
        designs = self.factored_designs if self.looked_up().any() else self.designs
        return np.concatenate([design @ self.coef for _, design in designs(X)])

    def gradient(self, X: Floats) -> Floats:
        """Return shape (n_rows, n_outputs, n_features), with zeros for levels."""
        gradient = np.zeros((len(X), self.coef.shape[1], X.shape[1]))
        for j, own, numbers in self.terms.by_feature():
            if self.bases.has_levels[j]:
                continue
            table = self.terms.table[own]
            rest, columns = Expansion(
                self.bases, Terms(table * (table[..., :1] != j))
            ).narrow()
            for rows, design in rest.designs(X[:, columns]):
                slopes, lines = self.bases[j].slopes(X[rows, j], max(numbers.max(), 0))
                parts = design[:, 1:] * slopes[numbers].T
                if lines.any():
                    inside = rest.design(X[rows, columns], extends=False)
                    parts += inside[:, 1:] * lines[numbers].T
                gradient[rows, :, j] = parts @ self.coef[1 + own]
        return gradient


def multiply_out(
    slots: Ints, values: Callable[[Ints], Any], extensions: Callable[[Ints], Any]
) -> Any:
    """Return the terms beyond the domain, for arrays or for the nodes of a graph.

    As in the product rule, each factor's linear extension is added in turn, so that no
    term grows faster than a straight line.
    """
    product, added = values(slots[:, 0]), extensions(slots[:, 0])
    for slot in slots.T[1:]:
        factor = values(slot)
        added = added * factor + product * extensions(slot)
        product = product * factor
    return product + added
