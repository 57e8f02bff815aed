"""Which rows are left out together, and which stand in for a large table."""

import numpy as np

from skde._utils import Floats, Ints

MAX_ROWS = 10_000
#: Repeats are by design when they are this many times as common as by chance.
_BEYOND_CHANCE = 4
_MANY_REPEATS = 10


def _codes(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _matching_pairs(codes: Ints) -> float:
    """Return the chance that two rows have the same code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / max(len(codes) * (len(codes) - 1), 1))


def _is_like_a_category(column: Floats) -> bool:
    """Tell whether new rows will have the same levels, as with weekdays or hours."""
    levels = np.unique(column)
    n_repeats, steps = len(column) / len(levels), np.diff(levels)
    is_even = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    return n_repeats >= min(len(levels), _MANY_REPEATS if is_even else np.inf)


def number_repeats(columns: list[Floats]) -> Ints:
    """Number the rows in sorted order, with one number for rows that repeat by design.

    Rows that agree only because each column has few levels keep numbers of their
    own: new rows will have those levels too.
    """
    n_rows = len(columns[0])
    coded = []
    for column in columns:
        coded.append(_codes(column))
        if coded[-1].max() == n_rows - 1:
            return coded[-1]
    coded.sort(key=np.max)
    numbers, chance = np.zeros(n_rows, dtype=np.intp), 1.0
    for codes in coded:
        finer = _codes(numbers * n_rows + codes)
        # A column that follows from the others, like a second dummy, is no coincidence.
        if finer.max() > numbers.max():
            numbers, chance = finer, chance * _matching_pairs(codes)
    if sum(codes.any() for codes in coded) == 1:
        is_designed = not _is_like_a_category(max(columns, key=np.ptp))
        return numbers if is_designed else numbers.argsort(kind="stable").argsort()
    names_units = coded[-1].max() == numbers.max()
    if names_units or _matching_pairs(numbers) > _BEYOND_CHANCE * chance:
        return numbers
    return numbers.argsort(kind="stable").argsort()


def draw_rows(X: Floats, weights: Floats, clusters: Ints) -> tuple[Ints, Floats]:
    """Return about ``MAX_ROWS`` rows, drawn by weight, and their new weights.

    Rows of one cluster are drawn together.
    """
    if len(X) <= MAX_ROWS:
        return np.arange(len(X)), weights
    sizes, totals = np.bincount(clusters), np.bincount(clusters, weights)
    if len(sizes) < MAX_ROWS // 10:
        # So few that every one should be seen.
        return draw_rows(X, weights, np.arange(len(X)))
    # Priority sampling (Duffield, Lund and Thorup, 2007): totals stay unbiased.
    priorities = totals / (1 - np.random.default_rng(0).random(len(totals)))
    ranked = np.argsort(-priorities)
    threshold = priorities[ranked[np.argmax(sizes[ranked].cumsum() > MAX_ROWS)]]
    is_drawn = (priorities > threshold)[clusters]
    factors = np.where(is_drawn, np.maximum(threshold / totals, 1)[clusters], 0)
    # The extremes too, or the choice could not see what happens out there.
    extremes = np.r_[X.argmin(axis=0), X.argmax(axis=0)][: MAX_ROWS // 10]
    factors[extremes[~is_drawn[extremes]]] = np.median(factors[is_drawn])
    rows = np.flatnonzero(factors)
    return rows, weights[rows] * factors[rows]
