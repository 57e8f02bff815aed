"""Pick terms one at a time, for a target that a few of them fit without noise.

A learnt prior spreads its belief over many terms, and so stops some digits short there.
"""

import numpy as np

from skde._utils import Floats, Ints
from skde._weights import triangle
from skde.chebyshev.selection._candidates import neighbours, within_reach
from skde.chebyshev.selection._factors import Factors
from skde.chebyshev.selection._ridge import rounding
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._working import WorkingData

_MAX_PASSES = 12
#: Terms may use up this share of the rows, and a degree of its feature's values.
_MOST_USED = 0.6
_CANDIDATES_PER_ROW, _LEAST_CANDIDATES, _MAX_CANDIDATES = 4, 800, 3000
#: Main effects up to this degree are always candidates.
_FIRST_DEGREE = 8
#: A pass ends after so many terms without a gain. A good one leaves this share or less.
_PATIENCE, _PROGRESS = 15, 0.5
#: What is left of a candidate, or of a row's say, below which only rounding is.
_SPENT = 1e-9


def pursue(
    data: WorkingData, rules: TermRules, seeds: Ints, rival: float
) -> tuple[Selection, float]:
    """Return a model, and the factor by which choosing it flatters its squared error.

    ``data`` has no repeated rows, and ``seeds`` are terms to look around first. Passes
    count as progress only once their error is below a ``rival``'s root mean square.
    """
    caps = rules.degree_caps
    checked = np.minimum(caps, np.maximum(_MOST_USED * (caps + 1), 2).astype(np.intp))
    factors = Factors(data, rules, None)
    is_allowed = factors.is_mark | (factors.degree <= checked[factors.feature])
    n_rows, root = round(data.n_effective), np.sqrt(data.weights)
    room = np.clip(_CANDIDATES_PER_ROW * n_rows, _LEAST_CANDIDATES, _MAX_CANDIDATES)
    most = min(int(_MOST_USED * n_rows), rules.max_terms)
    y, floor = root * (data.y - data.weights @ data.y), rounding(data.y)

    lines = factors.singles(factors.degree == 1)
    terms, lowest, n_stalls = factors.find(seeds)[0], np.inf, 0
    for _ in range(_MAX_PASSES):
        found = _around(factors, terms, lines)
        found = found[is_allowed[found].all(axis=1)][:room]
        columns = np.hstack([block for _, block in factors.columns(found)[0]]) * root
        # Of terms that the rows cannot tell apart, the simplest is taken.
        merits = 1 / (1 + 0.01 * np.r_[0, factors.sizes(found)])
        picked, error = _forward(columns, y, merits, most, floor, n_rows)
        kept, w, noise = _backward(columns[picked], y, len(found), floor)
        strongest = np.argsort(
            -np.abs(w / data.spread).astype(np.float32), kind="stable"
        )
        terms = found[picked[kept][strongest] - 1]
        error *= (flattery := _flattery(len(terms), len(found), n_rows))
        n_stalls = 0 if error < _PROGRESS * min(lowest, rival**2) else n_stalls + 1
        if error < lowest:
            # Each weight is expected to be of the size that was found.
            penalties = noise / n_rows / w[strongest] ** 2
            alpha = float(penalties.min(initial=1))
            model = Selection(factors.spelt_out(terms), penalties / alpha, alpha)
            best, lowest = (model, flattery), error
        if noise <= 2 * floor or n_stalls > 1:
            break
    return best


def _around(factors: Factors, terms: Ints, lines: Ints) -> Ints:
    """Return the terms, then main effects, then the neighbours of the strongest."""
    mains = factors.singles(within_reach(factors, terms, _FIRST_DEGREE))
    mains = mains[np.argsort(factors.sizes(mains), kind="stable")]
    stems = np.vstack([terms, lines])
    near = [neighbours(factors, stems[: len(stems) // share], 2) for share in (8, 3, 1)]
    found = np.vstack([terms, mains, *near])
    return found[np.sort(np.unique(factors.keys(found), return_index=True)[1])]


def _flattery(n_terms: int, n_candidates: int, n_rows: int) -> float:
    """Each pick among many lowers the error by chance, more so as rows run out."""
    luck = 2 * n_terms / n_rows * np.log(np.e * n_candidates / max(n_terms, 1))
    return float(np.exp(luck) * n_rows / (n_rows - n_terms))


def _forward(
    columns: Floats, y: Floats, merits: Floats, most: int, floor: float, n_rows: int
) -> tuple[Ints, float]:
    """Return the columns of orthogonal least squares, and their leave-one-out error.

    The first is the constant. The path ends where the unflattered error is least.
    """
    axes, picked = np.empty((most + 1, len(y))), [0]
    sizes = np.vecdot(columns, columns)
    left, pulls, spare = sizes.copy(), columns @ y, np.ones(len(y))
    residuals, lowest, best = y.copy(), np.inf, (0, np.inf)
    for k in range(most + 1):
        axis = columns[picked[k]].copy()
        for _ in range(2):
            axis -= axes[:k] @ axis @ axes[:k]
        axes[k] = axis = axis / np.linalg.norm(axis)
        step, overlaps = axis @ residuals, columns @ axis
        residuals -= step * axis
        pulls -= step * overlaps
        left -= overlaps**2
        spare -= axis**2
        # A row that is met whatever its y could vouch for anything.
        if spare.min() < _SPENT:
            break
        error = float(np.sum((residuals / spare) ** 2)) + floor
        if (rated := error * _flattery(k, len(columns), n_rows)) < lowest:
            lowest, best = rated, (k, error)
        gains = merits * pulls**2 / np.where(left > _SPENT * sizes, left, np.inf)
        if gains.max() <= floor / len(y) or k > best[0] + _PATIENCE + best[0] // 2:
            break
        picked.append(int(gains.argmax()))
    return np.array(picked[: best[0] + 1]), best[1]


def _backward(
    columns: Floats, y: Floats, n_candidates: int, floor: float
) -> tuple[Ints, Floats, float]:
    """Drop the columns that later ones have made needless.

    Return the places and weights of the rest, without the constant's, and the noise.
    """
    factor = triangle(np.c_[columns.T, y])
    inverse = np.linalg.inv(factor[:-1, :-1])
    w, covariance = inverse @ factor[:-1, -1], inverse @ inverse.T
    noise = factor[-1, -1] ** 2 * len(y) / (len(y) - len(w)) + floor
    by_chance, kept = 2 * np.log(n_candidates) * noise / len(y), np.arange(1, len(w))
    while len(kept):
        costs = w[kept] ** 2 / np.abs(covariance[kept, kept])
        if costs.min() > by_chance:
            break
        least, kept = kept[costs.argmin()], np.delete(kept, costs.argmin())
        shift = covariance[least] / covariance[least, least]
        w -= shift * w[least]
        covariance -= np.outer(shift, covariance[least])
    return kept, w[kept], float(noise)
