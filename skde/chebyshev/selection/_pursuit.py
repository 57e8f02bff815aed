"""Pick terms by orthogonal least squares (Chen, Billings and Luo, 1989).

It suits a target that a few terms fit without noise. ARD's prior spreads its belief
over many terms, and so stops some digits short there.
"""

import numpy as np

from skde._utils import Floats, Ints
from skde._weights import triangle
from skde.chebyshev.model import Terms
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._factors import Factors
from skde.chebyshev.selection._proposals import neighbours, within_reach
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._working import WorkingData

_FIRST_ROWS, _MORE_ROWS = 400, 2000
_MAX_FEATURES = 100
#: As shares of the target's spread: errors that ARD cannot improve on, those that call
#: for more rows, and those that rule a sparse model out.
_EXACT, _PROMISING, _NOISY = 1e-6, 1e-3, 1e-2
#: Terms may use up this share of the rows, and a degree of its feature's values.
_MOST_USED = 0.6
_CANDIDATES_PER_ROW, _LEAST_CANDIDATES, _MAX_CANDIDATES = 4, 800, 3000
#: Main effects up to this degree are always candidates.
_FIRST_DEGREE = 8
#: A pass ends after so many terms without a gain. A good one leaves this share or less.
_PATIENCE, _PROGRESS = 15, 0.5
#: What is left of a candidate, or of a row's say, below which only rounding is.
_SPENT = 1e-9


def try_pursuit(
    data: WorkingData,
    rules: TermRules,
    size: int = _FIRST_ROWS,
    seeds: Terms | None = None,
    rival: float = np.inf,
) -> Candidate | None:
    """Return a sparse model that was selected on so many rows, if it fits well."""
    features, counted = rules.varying, data.counted().pooled()
    is_table = not rules.is_curve and 0 < len(features) <= _MAX_FEATURES
    is_free = rules.is_open and not rules.directions.any()
    # Polynomials in a group's own columns could pass for a fit to its shared error.
    if not (is_table and is_free and data.family.is_quadratic) or data.is_grouped:
        return None
    ranks = np.random.default_rng(0).permutation(len(counted.y))
    sample = counted.take(ranks < size).narrow(features).by_unit()
    if sample.n_effective < 15 or sample.spread**2 <= sample.rounding:
        return None
    seeds = (seeds or Terms.of([])).renumbered(
        features.searchsorted(range(data.X.shape[1]))
    )
    model, bias = _pursue(sample, rules.narrow(features), seeds, rival)
    model = model.on(data, features)
    # Only the rows that had a say in the selection have its bias.
    factor = np.sqrt(bias) ** (len(sample.y) / len(counted.y)) ** 2
    optimism = factor * model.optimism + (factor - 1) * model.residuals
    model = model.knowing(optimism=optimism)
    return model if _error(model) < _NOISY else None


def is_exact(model: Candidate) -> bool:
    return _error(model) <= _EXACT


def pursue_further(
    models: list[Candidate], data: WorkingData, rules: TermRules
) -> list[Candidate]:
    """Add a sparse model of more rows, if the best of these is precise but inexact."""
    best = min(map(_error, models))
    is_rounding = best * data.spread <= 10 * np.sqrt(data.rounding)
    if data.n_units <= _FIRST_ROWS or is_rounding or not best < _PROMISING:
        return models
    ranked = (m.terms[np.argsort(m.penalty, kind="stable")] for m in models)
    seeds = Terms.of([term for terms in ranked for term in terms.listed()])
    more = try_pursuit(data, rules, _MORE_ROWS, seeds, best * data.spread)
    return [*models, more] if more else models


def _error(model: Candidate) -> float:
    return float(np.sqrt(abs(model.loss))) / (model.data.spread or 1)


def _pursue(
    data: WorkingData, rules: TermRules, seeds: Terms, rival: float
) -> tuple[Candidate, float]:
    """Return a model, and the factor by which selection biases its squared error.

    ``data`` has no repeated rows, and ``seeds`` are terms to look around first. Passes
    count as progress only once their error is below a ``rival``'s root mean square.
    """
    caps = rules.degree_caps
    checked = np.minimum(caps, np.maximum(_MOST_USED * (caps + 1), 2).astype(np.intp))
    factors = Factors(data, rules, None)
    is_allowed = factors.is_indicator | (factors.degree <= checked[factors.feature])
    n_rows, root = round(data.n_effective), np.sqrt(data.weights)
    room = np.clip(_CANDIDATES_PER_ROW * n_rows, _LEAST_CANDIDATES, _MAX_CANDIDATES)
    most = min(int(_MOST_USED * n_rows), rules.max_terms)
    y, floor = root * (data.y - data.weights @ data.y), data.rounding

    lines = factors.singles(factors.degree == 1)
    terms, lowest, n_stalls, noise = factors.find(seeds)[0], np.inf, 0, np.inf
    while noise > 2 * floor and n_stalls < 2:
        found = _around(factors, terms, lines)
        found = found[is_allowed[found].all(axis=1)][:room]
        columns = np.hstack([block for _, block in factors.design(found)[0]]) * root
        # Of terms that the rows cannot tell apart, the simplest is taken.
        merits = 1 / (1 + 0.01 * np.r_[0, factors.degrees(found)])
        picked, error = _forward(columns, y, merits, most, floor, n_rows)
        kept, w, noise = _backward(columns[picked], y, len(found), floor)
        sizes = np.abs(w / data.spread).astype(np.float32)
        strongest = np.argsort(-sizes, kind="stable")
        terms = found[picked[kept][strongest] - 1]
        error *= (bias := _selection_bias(len(terms), len(found), n_rows))
        n_stalls = 0 if error < _PROGRESS * min(lowest, rival**2) else n_stalls + 1
        if error < lowest:
            # Each weight is expected to be of the size that was found.
            penalties = noise / n_rows / w[strongest] ** 2
            alpha = float(penalties.min(initial=1))
            model = Candidate(
                "pursuit", data, factors.terms(terms), penalties / alpha, alpha
            )
            best, lowest = (model, bias), error
    return best


def _around(factors: Factors, terms: Ints, lines: Ints) -> Ints:
    """Return the terms, then main effects, then the neighbours of the strongest."""
    mains = factors.singles(within_reach(factors, terms, _FIRST_DEGREE))
    mains = mains[np.argsort(factors.degrees(mains), kind="stable")]
    stems = np.vstack([terms, lines])
    near = [neighbours(factors, stems[: len(stems) // share], 2) for share in (8, 3, 1)]
    found = np.vstack([terms, mains, *near])
    return found[np.sort(np.unique(factors.keys(found), return_index=True)[1])]


def _selection_bias(n_terms: int, n_candidates: int, n_rows: int) -> float:
    """Each pick among many lowers the error by chance, more so as rows run out."""
    luck = 2 * n_terms / n_rows * (1 + np.log(n_candidates / max(n_terms, 1)))
    return float(np.exp(luck) * n_rows / (n_rows - n_terms))


def _forward(
    columns: Floats, y: Floats, merits: Floats, most: int, floor: float, n_rows: int
) -> tuple[Ints, float]:
    """Return the columns of orthogonal least squares, and their leave-one-out error.

    The first is the constant. The path ends where the corrected error is least.
    """
    axes, picked = np.empty((most + 1, len(y))), [0]
    sizes = np.vecdot(columns, columns)
    left, scores, complements = sizes.copy(), columns @ y, np.ones(len(y))
    residuals, lowest, best = y.copy(), np.inf, (0, np.inf)
    for k in range(most + 1):
        axis = columns[picked[k]].copy()
        for _ in range(2):
            axis -= axes[:k] @ axis @ axes[:k]
        axes[k] = axis = axis / np.linalg.norm(axis)
        step, overlaps = axis @ residuals, columns @ axis
        residuals -= step * axis
        scores -= step * overlaps
        left -= overlaps**2
        complements -= axis**2
        # A row that is met whatever its y could vouch for anything.
        if complements.min() < _SPENT:
            break
        error = float(np.sum((residuals / complements) ** 2)) + floor
        if (rated := error * _selection_bias(k, len(columns), n_rows)) < lowest:
            lowest, best = rated, (k, error)
        gains = merits * scores**2 / np.where(left > _SPENT * sizes, left, np.inf)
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
