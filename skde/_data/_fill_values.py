"""Find the values, such as -999 or 9999-12-31, that stand in for a missing one."""

import numpy as np

from skde._utils import Floats

#: A column has at most so many at each end, and each is in at least so many rows.
_MOST_CODES, _FEWEST_ROWS = 3, 3
#: Pairs of how many other values a column has, and by how many times their range a fill
#: value lies beyond them. Among few values, a far one may be a step of a design.
_GAPS = ((20, 3), (3, 15))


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
