"""Which rows are left out together, and which stand in for a large table."""

import numpy as np

from skde._utils import Floats, Ints

MAX_ROWS = 10_000
#: Repeats are by design when they are this many times as common as by chance.
_BEYOND_CHANCE = 4
_MANY_REPEATS = 10
#: Clusters number less than this share of the rows.
_MOST_CLUSTERS = 0.6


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
    if not len(steps):
        return False
    is_even = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    return n_repeats >= min(len(levels), _MANY_REPEATS if is_even else np.inf)


def number_repeats(columns: list[Floats], categorical: list[int]) -> Ints:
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
    order = sorted(range(len(coded)), key=lambda j: coded[j].max())
    numbers, chance = np.zeros(n_rows, dtype=np.intp), 1.0
    for codes in map(coded.__getitem__, order):
        finer = _codes(numbers * n_rows + codes)
        # A column that follows from the others, like a second dummy, is no coincidence.
        if finer.max() > numbers.max():
            numbers, chance = finer, chance * _matching_pairs(codes)
    if coded[finest := order[-1]].max() == numbers.max():
        # One column names the units, and the others follow from it.
        is_designed = not (
            finest in categorical or _is_like_a_category(columns[finest])
        )
    else:
        is_designed = _matching_pairs(numbers) > _BEYOND_CHANCE * chance
    return numbers if is_designed else _codes(numbers * n_rows + np.arange(n_rows))


def number_clusters(X: Floats) -> tuple[Ints, list[int]]:
    """Number the rows by the columns that repeat together beyond chance; list those.

    There are none unless rows come in clusters, as a person's years do.
    """
    most = _MOST_CLUSTERS * len(X)
    coded = {j: c for j, c in enumerate(map(_codes, X.T)) if c.max() < most}
    features: list[int] = []
    numbers, chance = np.zeros(len(X), np.intp), 1.0
    for j in sorted(coded, key=lambda j: -coded[j].max()):
        finer, own = _codes(numbers * len(X) + coded[j]), _matching_pairs(coded[j])
        kept = _matching_pairs(finer) / _matching_pairs(numbers)
        if finer.max() < most and (not features or kept > 1.5 * own):
            numbers, features, chance = finer, [*features, j], chance * own
    is_clustered = _matching_pairs(numbers) > _BEYOND_CHANCE * chance
    return numbers, sorted(features) * is_clustered


def draw_rows(
    X: Floats, weights: Floats, clusters: Ints, size: int
) -> tuple[Ints, Floats]:
    """Return about ``size`` rows, drawn by weight, and their new weights.

    Rows of one cluster are drawn together.
    """
    if len(X) <= size:
        return np.arange(len(X)), weights
    sizes, totals = np.bincount(clusters), np.bincount(clusters, weights)
    if len(sizes) < size // 10:
        # So few that every one should be seen.
        return draw_rows(X, weights, np.arange(len(X)), size)
    # Priority sampling (Duffield, Lund and Thorup, 2007): totals stay unbiased.
    priorities = totals / (1 - np.random.default_rng(0).random(len(totals)))
    ranked = np.argsort(-priorities)
    threshold = priorities[ranked[np.argmax(sizes[ranked].cumsum() > size)]]
    is_drawn = (priorities > threshold)[clusters]
    factors = np.where(is_drawn, np.maximum(threshold / totals, 1)[clusters], 0)
    # The extremes too, or the choice could not see what happens out there.
    ends = np.fmin.reduce(X), np.fmax.reduce(X)
    extremes = np.concatenate([np.equal(X, end).argmax(axis=0) for end in ends])[
        : size // 10
    ]
    factors[extremes[~is_drawn[extremes]]] = np.median(factors[is_drawn])
    rows = np.flatnonzero(factors)
    return rows, weights[rows] * factors[rows]
