"""A weighted sum of products of the columns' polynomials."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.polynomial.chebyshev import chebder
from scipy import sparse

from skde._utils import Floats, Ints, blocks
from skde._weights import VALUES_AT_ONCE
from skde.chebyshev._features import Bases

#: Each factor's feature and number, in the order of the features.
Term: TypeAlias = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Expansion:
    """A function of the features. Its first term is the constant.

    ``terms`` holds the number of each term's factor in each feature, and ``weights``
    has a row per term once they are known.
    """

    bases: Bases
    terms: sparse.csc_array
    weights: Floats

    @classmethod
    def of(cls, bases: Bases, degrees: Ints, features: Ints | None = None) -> Self:
        """Return the zero function with a constant and these terms, one per row.

        ``degrees`` has a column for each of ``features``, or else for every one.
        """
        terms, columns = np.nonzero(degrees)
        used = columns if features is None else features[columns]
        factors = np.c_[terms, used, degrees[terms, columns]]
        return cls.from_factors(bases, factors, np.zeros(len(degrees) + 1))

    @classmethod
    def from_factors(cls, bases: Bases, factors: Ints, weights: Floats) -> Self:
        """Build it from rows that each give a term, a feature and its degree there."""
        terms, features, degrees = factors.T
        entries, shape = (degrees, (terms + 1, features)), (len(weights), len(bases))
        return cls(bases, sparse.csc_array(entries, shape), weights)

    @classmethod
    def from_terms(cls, bases: Bases, terms: list[Term]) -> Self:
        """Return the zero function with these terms, of which the first is empty."""
        factors = [(t - 1, *factor) for t, term in enumerate(terms) for factor in term]
        table = np.array(factors, dtype=np.intp).reshape(-1, 3)
        return cls.from_factors(bases, table, np.zeros(len(terms)))

    def listed(self) -> list[Term]:
        terms: list[Term] = [()] * len(self.weights)
        for feature, places, degrees in self.factors():
            for place, degree in zip(places.tolist(), degrees.tolist(), strict=True):
                terms[place] += ((feature, degree),)
        return terms

    def factor_rows(self) -> Ints:
        """Return what :meth:`from_factors` takes."""
        entries = self.terms.tocsr().tocoo()
        return np.c_[entries.row - 1, entries.col, entries.data].astype(np.intp)

    @property
    def sizes(self) -> Floats:
        """Each term's total degree. The mark of a level or of NaN counts as one."""
        entries = self.terms.tocoo()
        degrees = np.where(self.bases.has_levels[entries.col], 1, np.abs(entries.data))
        return np.bincount(entries.row, degrees, len(self.weights)).astype(float)

    @cached_property
    def orders(self) -> Ints:
        """How many features each term has."""
        return np.bincount(self.terms.indices, minlength=len(self.weights))

    def factors(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Yield each feature in use, the terms that have it, and their degrees."""
        ends = self.terms.indptr
        for feature in np.flatnonzero(np.diff(ends)).tolist():
            own = slice(ends[feature], ends[feature + 1])
            yield feature, self.terms.indices[own], self.terms.data[own]

    def highest(self) -> dict[int, int]:
        """Return the number of the highest factor of each feature in use."""
        return {j: max(int(degrees.max()), 1) for j, _, degrees in self.factors()}

    def design(self, X: Floats, with_rises: bool = True) -> Floats:
        """Return each term's value on each row: shape (n_rows, n_terms)."""
        # A few terms can need many factors, if their degrees or levels are high.
        size = 4 * VALUES_AT_ONCE // (int(self.terms.data.max(initial=0)) + 2)
        if len(X) > size:
            return np.hstack(
                [self.design(X[rows], with_rises).T for rows in blocks(len(X), size)]
            ).T
        values = np.ones((len(self.weights), len(X)))
        far = self.bases.rows_to_extend(X)[: None if with_rises else 0]
        # Each feature's straight continuation is added, as in the product rule.
        added = np.zeros((len(values), len(far)))
        for feature, terms, degrees in self.factors():
            basis, x = self.bases[feature], X[:, feature]
            factors = basis.values(x, top := max(degrees.max(), 0))
            if len(far):
                rises = basis.rises(x[far], top)[degrees]
                added[terms] *= factors[np.ix_(degrees, far)]
                added[terms] += values[np.ix_(terms, far)] * rises
            # Row by row in place, which is faster than gathering and scattering.
            for term, degree in zip(terms.tolist(), degrees.tolist(), strict=True):
                values[term] *= factors[degree]
        values[:, far] += added
        return values.T

    def designs(self, X: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield blocks of rows, each with its design."""
        for rows in blocks(len(X), VALUES_AT_ONCE // self.terms.shape[0]):
            yield rows, self.design(X[rows])

    def __call__(self, X: Floats) -> Floats:
        return np.concatenate([design @ self.weights for _, design in self.designs(X)])

    def gradient(self, X: Floats) -> Floats:
        """Return shape (n_rows, n_outputs, n_features), with zeros for levels."""
        gradient = np.zeros((len(X), self.weights.shape[1], X.shape[1]))
        for feature, terms, degrees in self.factors():
            if self.bases.has_levels[feature]:
                continue
            others = self.terms[terms]
            others.data[slice(*others.indptr[feature : feature + 2])] = 0
            others.eliminate_zeros()
            rest = Expansion(self.bases, others, self.weights[terms])
            for rows, design in rest.designs(X):
                basis, x = self.bases[feature], X[rows, feature]
                slopes, rises = basis.slopes(x, max(degrees.max(), 0))
                parts = design * slopes[degrees].T
                if rises.any():
                    parts += rest.design(X[rows], with_rises=False) * rises[degrees].T
                gradient[rows, :, feature] = parts @ rest.weights
        return gradient

    def derivatives(self, feature: int) -> Floats:
        """Differentiate each term's factor in a mapped feature: a series per column."""
        degrees = self.terms[:, [feature]].toarray().ravel().clip(0)
        return chebder(np.eye(degrees.max() + 1))[:, degrees]


def merge_terms(expansions: list[Expansion]) -> tuple[Expansion, list[Ints]]:
    """Return the terms that any uses, the simplest first, and each one's places."""
    each = [expansion.listed() for expansion in expansions]
    sizes = {
        term: size
        for expansion, terms in zip(expansions, each, strict=True)
        for term, size in zip(terms, expansion.sizes.tolist(), strict=True)
    }
    has_levels = expansions[0].bases.has_levels

    def rank(term: Term) -> tuple[int, float, list[tuple[int, int]]]:
        return (
            len(term),
            sizes[term],
            [(j, k if has_levels[j] else -k) for j, k in term],
        )

    ordered = sorted(sizes, key=rank)
    places = {term: place for place, term in enumerate(ordered)}
    merged = Expansion.from_terms(expansions[0].bases, ordered)
    return merged, [np.array([places[term] for term in terms]) for terms in each]
