"""The functional ANOVA of a model, by partial dependence (Friedman and Popescu, 2008).

A main effect is its feature's centred partial dependence. An interaction is its
features' joint one, less the effects of fewer of them. The partial dependence of a
product is some of its factors times the mean of the others' product, so all are exact.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skde._utils import EPSILON, Floats, Ints
from skde.chebyshev.inference._centring import parts_of, with_parts
from skde.chebyshev.model import Effect, Expansion, Term, Terms


class Anova(NamedTuple):
    """The effects as linear maps of a model's coefficients, the largest first."""

    features: list[Effect]
    #: The model's terms and their sub-products, as the table of ``Terms``.
    terms: Ints
    #: Each entry is the weight of one of those terms in one effect.
    entry_terms: Ints
    entry_effects: Ints
    #: The entries are this sparse matrix, in compressed rows, times the weights.
    transform: tuple[Floats, Ints, Ints]
    #: On the training rows, by effect and output: the deviation, and both extremes.
    sizes: Floats
    lows: Floats
    highs: Floats
    #: The mean of each output there.
    baseline: Floats

    @classmethod
    def of(cls, model: Expansion, X: Floats, weights: Floats) -> Self:
        """Split a model, with a column of coefficients per output, on these rows."""
        own = [(), *model.terms.listed()]
        places = {part: place for place, part in enumerate(with_parts(own))}
        whole = Expansion(model.bases, Terms.of(list(places)[1:]))
        means = np.sum([weights[r] @ design for r, design in whole.designs(X)], axis=0)
        features, cells = _shares(own, places, means)
        (effects, terms, sources), shares = cells[:3].astype(np.intp), cells[3]
        # Each effect's constant gives it a mean of zero on the rows.
        keys = np.r_[effects * len(means) + terms, effects * len(means)]
        entries, rows = np.unique(keys, return_inverse=True)
        transform = sparse.csr_array(
            (np.r_[shares, -shares * means[terms]], (rows, np.tile(sources, 2))),
            (len(entries), len(own)),
        )
        stored = transform.data, transform.indices, transform.indptr
        baseline = means[[places[term] for term in own]] @ model.coef
        blank = np.zeros((len(features), len(baseline)))
        maps = whole.terms.table, entries % len(means), entries // len(means), stored
        found = cls(features, *maps, blank, blank, blank, baseline)
        return found._measured(model, X, weights)._ranked()

    def _measured(self, model: Expansion, X: Floats, weights: Floats) -> Self:
        squares, lows, highs = (self.sizes.copy() for _ in range(3))
        tables = self._tables(model)
        for rows, design in self._whole(model).designs(X):
            for k, table in enumerate(tables):
                values = design @ table
                squares[:, k] += weights[rows] @ values**2
                lows[:, k] = np.minimum(lows[:, k], values.min(axis=0))
                highs[:, k] = np.maximum(highs[:, k], values.max(axis=0))
        return self._replace(sizes=np.sqrt(squares), lows=lows, highs=highs)

    def _ranked(self) -> Self:
        order = np.argsort(-self.importances.astype(np.float32), kind="stable")
        figures: dict[str, Any] = {
            name: getattr(self, name)[order] for name in ("sizes", "lows", "highs")
        }
        features = [self.features[i] for i in order]
        owners = order.argsort()[self.entry_effects]
        return self._replace(features=features, entry_effects=owners, **figures)

    @property
    def importances(self) -> Floats:
        """Each effect's share of their summed variances, as a mean over outputs."""
        # What a constant output shows is rounding.
        sizes = self.sizes * (self.sizes > 100 * EPSILON * np.abs(self.baseline))
        shares = (sizes / (sizes.max(axis=0, initial=0) + 1e-300)) ** 2
        shares = np.mean(shares / np.maximum(shares.sum(axis=0), 1), axis=1)
        return shares / (shares.sum() or 1.0)

    def shares(self, owners: Ints) -> Floats:
        """Return each effect's equal shares by feature, given each column's owner."""
        shares = np.zeros((len(self.features), owners.max() + 1))
        for own, effect in zip(shares, self.features, strict=True):
            own[owners[list(effect)]] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def _whole(self, model: Expansion) -> Expansion:
        return Expansion(model.bases, Terms(self.terms))

    def _matrix(self, model: Expansion) -> sparse.csr_array:
        return sparse.csr_array(
            self.transform, (len(self.entry_terms), len(model.coef))
        )

    def _tables(self, model: Expansion) -> list[sparse.csr_array]:
        """Return, for each output, each term's weight in each effect."""
        shape = 1 + len(self.terms), len(self.features)
        entries = self._matrix(model) @ model.coef
        return [
            sparse.csr_array((e, (self.entry_terms, self.entry_effects)), shape)
            for e in entries.T
        ]

    def __call__(self, model: Expansion, X: Floats) -> Floats:
        """Return the effects on each row: shape (n_rows, n_effects, n_outputs)."""
        tables = self._tables(model)
        values = np.empty((len(X), len(self.features), len(tables)))
        for rows, design in self._whole(model).designs(X):
            for k, table in enumerate(tables):
                values[rows, :, k] = design @ table
        return values

    def design(self, model: Expansion, features: Effect, X: Floats) -> Floats:
        """Return the matrix that turns the coefficients into one effect on rows."""
        effect = self.features.index(features) if features in self.features else -1
        own = np.flatnonzero(self.entry_effects == effect)
        if not len(own):
            return np.zeros((len(X), len(model.coef)))
        # Its first entry is the constant's.
        part = Expansion(model.bases, Terms(self.terms[self.entry_terms[own[1:]] - 1]))
        return part.design(X) @ self._matrix(model)[own]


def _shares(
    terms: list[Term], places: dict[Term, int], means: Floats
) -> tuple[list[Effect], Floats]:
    """Return the effects, and four rows: an effect, a sub-product, a term, a share.

    That share of the term's coefficient is the sub-product's in that effect, by
    inclusion and exclusion. ``means`` are those of the sub-products, at their places.
    """
    effects: dict[Effect, int] = {}
    cells = []
    for source, term in enumerate(terms):
        parts = parts_of(term)[1:]
        rest = {p: means[places[tuple(f for f in term if f not in p)]] for p in parts}
        for part in parts:
            effect = effects.setdefault(tuple(j for j, _ in part), len(effects))
            cells += [
                (
                    effect,
                    places[kept],
                    source,
                    (-1) ** (len(part) - len(kept)) * rest[kept],
                )
                for kept in parts_of(part)[1:]
            ]
    return list(effects), np.reshape(cells, (-1, 4)).T
