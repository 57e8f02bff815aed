"""A weighted sum of products of the columns' polynomials."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebder
from scipy import sparse

from skde._utils import Floats, Ints, blocks
from skde._weights import VALUES_AT_ONCE
from skde.chebyshev._features import Bases


@dataclass(frozen=True)
class Expansion:
    """A function of the features. Its first term is the constant.

    ``terms`` holds each term's degree in each feature, and ``weights`` has a row per
    term once they are known.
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

    def design(self, X: Floats) -> Floats:
        """Return each term's value on each row: shape (n_rows, n_terms)."""
        values = np.ones((len(self.weights), len(X)))
        far = self.bases.rows_to_extend(X)
        # Each feature's straight continuation is added, as in the product rule.
        added = np.zeros((len(values), len(far)))
        for feature, terms, degrees in self.factors():
            basis, x = self.bases[feature], X[:, feature]
            factors = basis.values(x, degrees.max())
            if len(far):
                rises = basis.rises(x[far], degrees.max())[degrees]
                added[terms] *= factors[np.ix_(degrees, far)]
                added[terms] += values[np.ix_(terms, far)] * rises
            # Row by row in place, which is faster than gathering and scattering.
            for term, degree in zip(terms.tolist(), degrees.tolist(), strict=True):
                values[term] *= factors[degree]
        values[:, far] += added
        return values.T

    def designs(self, X: Floats) -> Iterator[Floats]:
        """Yield the design in blocks of rows."""
        for rows in blocks(len(X), VALUES_AT_ONCE // self.terms.shape[0]):
            yield self.design(X[rows])

    def mean_designs(self, X: Floats, size: int) -> Floats:
        """Return each term's mean over each run of so many rows."""
        per_block = max(VALUES_AT_ONCE // self.terms.shape[0] // size, 1) * size
        parts = (self.design(X[rows]) for rows in blocks(len(X), per_block))
        return np.vstack([p.reshape(-1, size, p.shape[1]).mean(axis=1) for p in parts])

    def __call__(self, X: Floats) -> Floats:
        return np.concatenate([design @ self.weights for design in self.designs(X)])

    def derivatives(self, feature: int) -> Floats:
        """Differentiate each term's factor in a mapped feature: a series per column."""
        degrees = self.terms[:, [feature]].toarray().ravel()
        return chebder(np.eye(degrees.max() + 1))[:, degrees]


def merge_terms(expansions: list[Expansion]) -> tuple[Ints, list[Ints]]:
    """Return the factors of the terms that any uses, the simplest term first.

    Also return where each expansion's weights go among them, after the constant.
    """

    def keys(expansion: Expansion) -> list[tuple[tuple[int, int], ...]]:
        factors: list[list[tuple[int, int]]] = [[] for _ in expansion.weights]
        for feature, terms, degrees in expansion.factors():
            for term, degree in zip(terms.tolist(), degrees.tolist(), strict=True):
                factors[term].append((feature, -degree))
        return list(map(tuple, factors))

    each = list(map(keys, expansions))
    ordered = sorted(
        set().union(*each), key=lambda key: (len(key), -sum(d for _, d in key), key)
    )
    places = {key: place for place, key in enumerate(ordered)}
    factors = [(places[key] - 1, j, -degree) for key in ordered for j, degree in key]
    return (
        np.array(factors, dtype=np.intp).reshape(-1, 3),
        [np.array([places[key] for key in own]) for own in each],
    )
