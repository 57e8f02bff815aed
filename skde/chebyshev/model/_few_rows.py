"""The linear predictor of a few rows, with no loop over the features or the terms."""

import numpy as np

from skde._utils import Floats
from skde.chebyshev.model._basis import MISSING, warp
from skde.chebyshev.model._expansion import Expansion

#: Beyond this many factors in all the rows, their cosines cost more than the loops.
_MAX_FACTORS = 30_000


def predict_few(expansion: Expansion, X: Floats) -> Floats | None:
    """Return None for many rows, or if any value is outside the domain."""
    bases, (factors, slots) = expansion.bases, expansion.terms.factors
    knots, images = bases.knots, bases.mapped_knots
    is_few = len(X) * (slots.size + knots.size) <= _MAX_FACTORS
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
    mapped = images[:, 0] + np.vecdot(passed, np.diff(images))

    features, numbers = factors.T
    degrees, angles = bases.degrees(features, numbers), np.arccos(mapped.clip(-1, 1))
    is_periodic = bases.periods > 0
    angles[:, is_periodic] = np.pi * (mapped[:, is_periodic] + 1)
    is_sine = is_periodic[features] & (numbers % 2 == 0) & (numbers > 0)
    values = np.cos(degrees * angles[:, features] - np.pi / 2 * is_sine)
    is_level = bases.indicates(features, numbers)
    values = np.where(is_level, X[:, features] == numbers - 1, values)
    values[:, numbers == MISSING] = 0
    return expansion.coef[0] + values[:, slots.T].prod(axis=1) @ expansion.coef[1:]
