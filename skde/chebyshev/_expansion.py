"""A weighted sum of products of the columns' polynomials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebder
from scipy import sparse

from skde._utils import Floats, Ints, blocks
from skde._weights import VALUES_AT_ONCE, Constraint, Problem, whitener
from skde.chebyshev._features import FeatureBasis
from skde.losses import SquaredError


@dataclass(frozen=True)
class Expansion:
    """A function of the features. Its first term is the constant.

    ``terms`` holds each term's degree in each feature. ``weights`` has a row per
    term once they are known, and ``factor`` is the root of their precision.
    """

    bases: list[FeatureBasis]
    terms: sparse.csc_array
    weights: Floats
    factor: Floats | None = None

    @classmethod
    def of(cls, bases: list[FeatureBasis], degrees: Ints) -> Self:
        """Return the zero function with a constant and these terms, one per row."""
        terms, features = np.nonzero(degrees)
        entries = degrees[terms, features], (terms + 1, features)
        shape = len(degrees) + 1, len(bases)
        return cls(bases, sparse.csc_array(entries, shape), np.zeros(shape[0]))

    def _factors(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Yield each feature in use, the terms that have it, and their degrees."""
        ends = self.terms.indptr
        for feature in np.flatnonzero(np.diff(ends)).tolist():
            own = slice(ends[feature], ends[feature + 1])
            yield feature, self.terms.indices[own], self.terms.data[own]

    def design(self, X: Floats) -> Floats:
        """Return each term's value on each row: shape (n_rows, n_terms)."""
        values = np.ones((len(self.weights), len(X)))
        beyond = [basis.goes_linear(X[:, basis.feature]) for basis in self.bases]
        far = np.flatnonzero(np.any(beyond, axis=0))
        # Each feature's straight continuation is added, as in the product rule.
        added = np.zeros((len(values), len(far)))
        for feature, terms, degrees in self._factors():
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

    def __call__(self, X: Floats) -> Floats:
        parts = blocks(len(X), VALUES_AT_ONCE // max(self.terms.shape))
        return np.concatenate([self.design(X[rows]) @ self.weights for rows in parts])

    def derivatives(self, feature: int) -> Floats:
        """Differentiate each term's factor in a mapped feature: a series per column."""
        degrees = self.terms[:, [feature]].toarray().ravel()
        return chebder(np.eye(degrees.max() + 1))[:, degrees]

    def fitted(
        self, X: Floats, y: Floats, weights: Floats, penalty: Floats, limits: Constraint
    ) -> Self:
        """Return the ridge fit of these terms."""
        problem = Problem(self.design(X), y, weights, SquaredError(), limits, penalty)
        factor = problem.compressed[0]
        return replace(self, weights=problem.least_squares(), factor=factor)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of a free ridge fit's weights, per unit of noise variance."""
        if self.factor is None:
            raise ValueError("Only a ridge fit has a covariance.")
        root = whitener(self.factor)
        return root @ root.T
