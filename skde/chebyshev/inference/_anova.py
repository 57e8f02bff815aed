"""The functional ANOVA of a model, by partial dependence (Friedman and Popescu, 2008).

A main effect is its feature's centred partial dependence. An interaction is its
features' joint one, less the effects of fewer of them. The partial dependence of a
product is some of its factors times the mean of the others' product, so all are exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skde._utils import EPSILON, Floats, Ints
from skde.chebyshev.inference._subproducts import Subproducts
from skde.chebyshev.model import Effect, Expansion, FactoredDesign, Terms


class _Entries(NamedTuple):
    """An entry is the weight of one subproduct of the terms in one effect."""

    subproducts: Terms
    #: Each entry's subproduct and effect. An effect's first entry is the constant's.
    terms: Ints
    effects: Ints
    #: The entries are this matrix times the model's coefficients.
    transform: sparse.csr_array


@dataclass(frozen=True)
class Anova:
    """The effects of a model, the largest first."""

    model: Expansion
    features: list[Effect]
    #: The training mean of each of the terms' ``Subproducts``.
    means: Floats
    #: On the training rows, by effect and output: the deviation, and both extremes.
    sizes: Floats
    lows: Floats
    highs: Floats
    #: The mean of each output there.
    baseline: Floats
    #: The arrays of ``_Entries``, if skde 0.2.0 stored them in place of the means.
    entries: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, model: Expansion, X: Floats, weights: Floats) -> Self:
        """Split a model on these rows."""
        parts = Subproducts.of(model.terms)
        designs = Expansion(model.bases, parts.terms).factored_designs(X)
        means = np.sum([each.totals(weights[rows]) for rows, each in designs], axis=0)
        baseline = sum(means[p[:, -1]] @ model.coef[own] for own, p in parts.by_order)
        features = parts.effects()[0][1:]
        squares, lows, highs = np.zeros((3, len(features), model.coef.shape[1]))
        found = cls(model, features, means, squares, lows, highs, np.asarray(baseline))
        for rows, k, values in found._blocks(X):
            squares[:, k] += weights[rows] @ values**2
            lows[:, k] = np.minimum(lows[:, k], values.min(axis=0))
            highs[:, k] = np.maximum(highs[:, k], values.max(axis=0))
        found = replace(found, sizes=np.sqrt(squares))
        order = np.argsort(-found.importances.astype(np.float32), kind="stable")
        figures = found.sizes[order], lows[order], highs[order], found.baseline
        return cls(model, [features[i] for i in order], means, *figures)

    def stored(self) -> dict[str, Any]:
        """Return the fields other than the model."""
        names = "features", "means", "sizes", "lows", "highs", "baseline"
        return {name: getattr(self, name) for name in names}

    @cached_property
    def ranks(self) -> dict[Effect, int]:
        return {effect: rank for rank, effect in enumerate(self.features)}

    @cached_property
    def _entries(self) -> _Entries:
        if self.entries:
            table, terms, effects, arrays = self.entries
            transform = sparse.csr_array(arrays, (len(terms), len(self.model.coef)))
            return _Entries(Terms(table), terms, effects, transform)
        parts, means = Subproducts.of(self.model.terms), self.means
        features, owners = parts.effects()
        owners = np.array([self.ranks.get(effect, -1) for effect in features])[owners]
        cells = []
        for own, indices in parts.by_order:
            # By inclusion and exclusion, a subproduct is in the effect of any larger.
            whole, kept, signs = _nested_subsets(indices.shape[1])
            shares = signs * means[indices[:, ::-1][:, kept]]
            found = owners[indices[:, whole]], indices[:, kept], own[:, None], shares
            cells.append([each.ravel() for each in np.broadcast_arrays(*found)])
        effects, terms, sources, shares = map(np.concatenate, zip(*cells, strict=True))
        # Each effect's constant gives it a mean of zero on the rows.
        keys = np.r_[effects * len(means) + terms, effects * len(means)]
        keys, rows = np.unique(keys, return_inverse=True)
        transform = sparse.csr_array(
            (np.r_[shares, -shares * means[terms]], (rows, np.tile(sources, 2))),
            (len(keys), len(self.model.coef)),
        )
        return _Entries(parts.terms, keys % len(means), keys // len(means), transform)

    @property
    def importances(self) -> Floats:
        """Each effect's share of their summed variances, as a mean over outputs."""
        # What a constant output shows is rounding.
        sizes = self.sizes * (self.sizes > 100 * EPSILON * np.abs(self.baseline))
        shares = (sizes / (sizes.max(axis=0, initial=0) + 1e-300)) ** 2
        shares = np.mean(shares / np.maximum(shares.sum(axis=0), 1), axis=1)
        return shares / (shares.sum() or 1.0)

    def shares(self, owners: Ints) -> sparse.csr_array:
        """Return each feature's share of each effect, given each column's feature."""
        members = [set(owners[list(effect)].tolist()) for effect in self.features]
        counts = np.array(list(map(len, members)), np.intp)
        columns = np.repeat(np.arange(len(members)), counts)
        rows = np.array([j for own in members for j in own], np.intp)
        shape = owners.max() + 1, len(members)
        return sparse.csr_array((1 / counts[columns], (rows, columns)), shape)

    def _blocks(self, X: Floats) -> Iterator[tuple[slice, int, Floats]]:
        """Yield some rows, an output, and its effects on those rows."""
        subproducts, terms, effects, transform = self._entries
        shape = 1 + len(subproducts), len(self.features)
        tables = [
            sparse.csr_array((entries, (terms, effects)), shape)
            for entries in (transform @ self.model.coef).T
        ]
        expansion = Expansion(self.model.bases, subproducts)
        for rows, design in expansion.factored_designs(X):
            for k, table in enumerate(tables):
                yield rows, k, design @ table

    def __call__(self, X: Floats) -> Floats:
        """Return the effects on each row: shape (n_rows, n_effects, n_outputs)."""
        found = np.empty((len(X), *self.sizes.shape))
        for rows, k, values in self._blocks(X):
            found[rows, :, k] = values
        return found

    def design(
        self, features: Effect, X: Floats
    ) -> tuple[FactoredDesign, sparse.csr_array]:
        """Return two matrices whose product turns the coefficients into one effect."""
        subproducts, terms, effects, transform = self._entries
        own = np.flatnonzero(effects == self.ranks.get(features, -1))
        part = Expansion(self.model.bases, subproducts[terms[own[1:]] - 1])
        _, design = next(part.factored_designs(X, len(X)))
        return design.take(slice(len(own))), transform[own]


def _nested_subsets(count: int) -> tuple[Ints, Ints, Ints]:
    """Pair each of so many sets with its non-empty subsets, as bits, with a sign."""
    whole, kept, signs = np.zeros(1, np.intp), np.zeros(1, np.intp), np.ones(1, np.intp)
    for bit in 2 ** np.arange(count.bit_length() - 1):
        whole = np.r_[whole, whole + bit, whole + bit]
        kept, signs = np.r_[kept, kept, kept + bit], np.r_[signs, -signs, signs]
    return whole[kept > 0], kept[kept > 0], signs[kept > 0]
