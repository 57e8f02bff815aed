"""Piecewise linear maps from each feature onto [-1, 1]."""

from typing import Any

import numpy as np

from skde._utils import Floats, weighted_quantile

_KNOT_LEVELS = np.array([0.02, 0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9, 0.98])
_SLIGHT_WARP = 0.05


def check_domain(domain: Any, X: Floats) -> Floats:
    """Return the lower and upper ends for each feature: shape (2, n_features)."""
    if domain is None:
        return np.array([X.min(axis=0), X.max(axis=0)])
    try:
        low, high = (np.broadcast_to(end, X.shape[1]) for end in domain)
        ends = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "domain must be (low, high), each a number or an array with one value "
            f"for each of the {X.shape[1]} features, got {domain!r}."
        ) from error
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    return ends


def minmax_knots(domain: Floats) -> tuple[Floats, Floats]:
    """Return the knots and their images, each of shape (n_features, 2)."""
    return domain.T.copy(), np.tile([-1.0, 1.0], (domain.shape[1], 1))


def quantile_knots(X: Floats, weights: Floats, domain: Floats) -> tuple[Floats, Floats]:
    """Return knots at quantiles, mapped halfway between their rank and their value.

    Ranks spread out a skewed column. Values keep its tail from being squashed.
    """
    inner = weighted_quantile(X, weights, _KNOT_LEVELS).clip(*domain)
    knots = np.vstack([domain[0], inner, domain[1]])
    ranks = np.array([weights @ np.sign(knot - X) for knot in knots])
    # Far outliers would otherwise take up the whole half that goes by value.
    span = inner[-1] - inner[0]
    values = knots.clip(inner[0] - span, inner[-1] + span)
    # The last part keeps the map strictly increasing over gaps in the data.
    mixed = _unit(ranks) + _unit(values) + 0.02 * _unit(knots)
    # A slight warp gains nothing, and its kinks would limit a fit's accuracy.
    is_even = np.abs(_unit(mixed) - _unit(knots)).max(axis=0) < _SLIGHT_WARP
    mapped = 2 * _unit(np.where(is_even, knots, mixed)) - 1
    return knots.T.copy(), mapped.T.copy()


def _unit(increasing: Floats) -> Floats:
    span = increasing[-1] - increasing[0]
    return (increasing - increasing[0]) / np.where(span > 0, span, 1)
