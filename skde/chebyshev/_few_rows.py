"""The sums of a few rows in a few array operations, with no loop over the terms."""

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev._features import MISSING, Bases, warp

#: Beyond this many factors in all the rows, their cosines cost more than the loops.
_MAX_FACTORS = 30_000


def sums_of_few(
    bases: Bases, factors: Ints, weights: Floats, X: Floats
) -> Floats | None:
    """Return the sums, or None for many rows, or for any value outside the domain.

    ``factors`` is as ``Expansion.from_factors`` takes it, sorted by term.
    """
    knots = bases.knots
    is_few = len(factors) and len(X) * (len(factors) + knots.size) <= _MAX_FACTORS
    if not (is_few and ((knots[:, 0] <= X) & (knots[:, -1] >= X)).all()):
        return None
    x, is_warped = X[..., None], bases.warps[:, 1:] < np.inf
    if is_warped.any():
        centres, widths = bases.warps[:, :1], bases.warps[:, 1:]
        x, knots = (
            np.where(is_warped, warp(a, centres, widths), a) for a in (x, knots)
        )
    lengths = np.diff(knots)
    passed = ((x - knots[:, :-1]) / np.where(lengths, lengths, np.inf)).clip(0, 1)
    mapped = bases.images[:, 0] + np.vecdot(passed, np.diff(bases.images))

    terms, features, numbers = factors.T
    values = np.cos(numbers * np.arccos(mapped.clip(-1, 1))[:, features])
    values = np.where(bases.has_levels[features], X[:, features] == numbers - 1, values)
    values[:, numbers == MISSING] = 0
    starts = terms.searchsorted(np.arange(len(weights) - 1))
    return weights[0] + np.multiply.reduceat(values, starts, axis=1) @ weights[1:]
