"""Find the values, such as -999 or 9999-12-31, that stand in for a missing one."""

import numpy as np
from scipy.special import fdtrc

from skde._utils import EPSILON, Floats, Mask

#: A column has at most so many at each end, and each is in at least so many rows.
_MOST_CODES, _FEWEST_ROWS = 3, 3
#: Pairs of how many other values a column has, and by how many times their range a fill
#: value lies beyond them. Among few values, a far one may be a step of a design.
_GAPS = ((20, 3), (3, 15))
_SIGNIFICANCE, _MOST_COVARIATES = 1e-3, 50


def find_fill_values(x: Floats) -> Floats:
    """Return the repeated extremes that lie far beyond a column's other values."""
    extremes = np.fmin.reduce(x), np.fmax.reduce(x)
    if all(np.count_nonzero(x == end) < _FEWEST_ROWS for end in extremes):
        return x[:0]
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    is_repeated = counts >= _FEWEST_ROWS
    ends = (np.cumprod(is_repeated[::step][:_MOST_CODES]).sum() for step in (1, -1))
    options = np.ndindex(*(1 + int(end) for end in ends))
    for n_low, n_high in sorted(options, key=sum, reverse=True):
        stop = len(values) - n_high
        if stop - n_low < 2:
            continue
        low, high = values[n_low], values[stop - 1]
        gaps = np.r_[low - values[:n_low], values[stop:] - high] / (high - low)
        if any(stop - n_low >= n and (gaps > least).all() for n, least in _GAPS):
            return np.r_[values[:n_low], values[stop:]]
    return values[:0]


def confirm_fill_values(
    found: dict[int, Floats], X: Floats, Y: Floats
) -> dict[int, Floats]:
    """Drop the columns whose far values the targets show to be measurements."""
    Z, Y = _standardized(X), _standardized(Y)
    # The tests gain power once the strongest other columns are regressed out.
    ranked = np.argsort(-np.abs(Y.T @ Z).max(axis=0))
    others = [j for j in ranked if j not in found][
        : min(len(X) // 10, _MOST_COVARIATES)
    ]
    coef = np.linalg.lstsq(Z[:, [*others, *found]], Y)[0]
    Y = Y - Z[:, others] @ coef[: len(others)]
    return {j: far for j, far in found.items() if not _is_measured(X[:, j], far, Y)}


def _is_measured(x: Floats, far: Floats, Y: Floats) -> bool:
    """Tell whether a target contradicts reading the ``far`` values as missing.

    It does if its mean differs among them and NaN, or if at least half of its slope on
    the other values continues out to them.
    """
    is_known = ~np.isnan(x)
    is_near = is_known & ~np.isin(x, far)
    codes = np.unique(x[~is_near], return_inverse=True)[1]
    differs = _regress(np.eye(codes.max() + 1)[codes, 1:], Y[~is_near])[1]
    near, has_slope = _regress(x[is_near, None], Y[is_near])
    size = np.abs(x[is_known]).max()  # The sum of a few fill values may overflow.
    whole = _regress(x[is_known, None] / size, Y[is_known])[0] / size
    return bool(np.any(differs | (has_slope & (whole * np.sign(near) > abs(near) / 2))))


def _regress(A: Floats, Y: Floats) -> tuple[Floats, Mask]:
    """Return the slopes of each target on ``A``, and whether an F test finds any."""
    A, Y = A - A.mean(axis=0), Y - Y.mean(axis=0)
    slopes, k = np.linalg.lstsq(A, Y)[0], A.shape[1]
    fitted, dof = A @ slopes, len(A) - k - 1
    noise = np.sum((Y - fitted) ** 2, axis=0) / dof + EPSILON
    ratios = np.sum(fitted**2, axis=0) / max(k, 1) / noise
    return slopes, fdtrc(max(k, 1), dof, ratios) < _SIGNIFICANCE / Y.shape[1]


def _standardized(X: Floats) -> Floats:
    """Centre and scale the columns, with the mean in place of NaN."""
    X, is_known = np.nan_to_num(X), ~np.isnan(X)
    X /= np.abs(X).max(axis=0) + 1e-300
    X -= is_known * X.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    return np.asarray(X / (X.std(axis=0) + EPSILON))
