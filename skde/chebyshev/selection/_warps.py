"""Maps that spread out skewed columns, made from the columns alone.

``is_bent`` marks the columns whose map may be other than linear.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skde._utils import Floats, Mask, blocks, weighted_quantile
from skde.chebyshev.model import Bases, warp

_LEVELS = np.array([0.02, 0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9, 0.98])
#: A map that moves no knot by this share of the range is not worth its bend.
_SLIGHT_WARP = 0.05
#: A warp this much narrower than its distance from the data is a logarithm.
_SHARPNESS = 1e-8


def _knots(X: Floats, weights: Floats, plain: Bases) -> Floats:
    """Return the domain's ends and the quantiles between: a column per feature."""
    low, high = plain.knots.T
    return np.vstack(
        [low, weighted_quantile(X, weights, _LEVELS).clip(low, high), high]
    )


def quantile_bases(X: Floats, weights: Floats, plain: Bases, is_bent: Mask) -> Bases:
    """Put knots at quantiles, mapped halfway between their rank and their value.

    Ranks spread out a skewed column. Values keep its tail from being squashed.
    """
    knots = _knots(X, weights, plain)
    ranks = np.array([weights @ np.sign(knot - X) for knot in knots])
    # Far outliers would otherwise take up the whole half that goes by value.
    span = knots[-2] - knots[1]
    values = knots.clip(knots[1] - span, knots[-2] + span)
    # The last part keeps the map strictly increasing over gaps in the data.
    mixed = _unit(ranks) + _unit(values) + 0.02 * _unit(knots)
    is_even = np.abs(_unit(mixed) - _unit(knots)).max(axis=0) < _SLIGHT_WARP
    is_even |= ~is_bent
    mapped = 2 * _unit(np.where(is_even, knots, mixed)) - 1
    return replace(plain, scaling="quantile", knots=knots.T, mapped_knots=mapped.T)


def logarithm(plain: Bases, end: int, distance: Floats) -> Floats:
    """Return warps that are logarithms from a point so far beyond an end, 0 or 1."""
    centres = plain.knots[:, end] + (2 * end - 1) * distance
    return np.stack([centres, _SHARPNESS * distance], axis=-1)


def smooth_bases(X: Floats, weights: Floats, plain: Bases, is_bent: Mask) -> Bases:
    """Give each column the warp that makes its quantiles most nearly normal."""
    knots, warps = _knots(X, weights, plain), plain.warps.copy()
    # Columns of few values have no shape to mend.
    n_steps = np.count_nonzero(np.diff(knots, axis=0), axis=0)
    shaped = np.flatnonzero((n_steps > 2) & is_bent)
    edge = min(weights @ weights / 2, _LEVELS[0] / 2)
    scores = ndtri(np.r_[edge, _LEVELS, 1 - edge])
    for part in blocks(len(shaped), 500):
        columns = shaped[part]
        warps[columns] = _most_even(knots[:, columns], plain.take(columns), scores)
    return replace(plain, scaling="smooth", warps=warps)


def _most_even(knots: Floats, plain: Bases, scores: Floats) -> Floats:
    steps, span = np.diff(knots, axis=0), knots[-1] - knots[0]
    finest = np.where(steps > 0, steps, np.inf).min(axis=0)
    distances = np.geomspace(finest / 10, span, 40)
    medians = np.broadcast_to(knots[len(knots) // 2], distances.shape)
    candidates = np.concatenate(
        [
            logarithm(plain, 0, distances),
            logarithm(plain, 1, distances),
            np.stack([medians, distances], axis=-1),
        ]
    )

    def misfit(images: Floats) -> Floats:
        centred = images - images.mean(axis=0)
        return 1 - np.tensordot(scores, centred, 1) ** 2 / (
            scores @ scores * (centred**2).sum(axis=0)
        )

    misfits = misfit(warp(knots[:, None], candidates[..., 0], candidates[..., 1]))
    best = candidates[misfits.argmin(axis=0), np.arange(len(span))]
    gains = misfit(knots) - misfits.min(axis=0)
    return np.where(np.c_[gains > _SLIGHT_WARP], best, plain.warps)


def _unit(increasing: Floats) -> Floats:
    span = increasing[-1] - increasing[0]
    return (increasing - increasing[0]) / np.where(span > 0, span, 1)
