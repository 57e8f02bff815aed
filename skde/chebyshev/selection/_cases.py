"""How many cases a classifier's rows stand for, if weights are summed by cell."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import select_ridge, select_terms
from skde.chebyshev.selection._working import WorkingData

#: Such a table has fewer different X than this share of its rows.
_MOST_CELLS = 0.9
_MAX_CASES = 250_000


def summed_cells(X: Floats, y: Ints, weights: Floats) -> Ints | None:
    """Number the rows by their X, if each X has one weighted row for each label."""
    if not np.ptp(weights) or len(np.unique(X[:, 0])) > _MOST_CELLS * len(y):
        return None
    cells = np.unique(np.nan_to_num(X, nan=np.inf), axis=0, return_inverse=True)[
        1
    ].ravel()
    is_listed_once = len(np.unique(cells * (y.max() + 1) + y)) == len(y)
    return cells if is_listed_once and cells.max() + 1 < _MOST_CELLS * len(y) else None


def count_cases(
    sample: WorkingData, rules: TermRules, cells: Ints, weights: Floats
) -> Ints:
    """Return each row's, from how far the cells' shares scatter about a model.

    That is the dispersion of a quasi-binomial fit, whatever the weights' scale. About
    an additive model it is too large if features interact, and about ARD's too small if
    ARD has fitted the scatter. Cells of one class tell which, as they have few cases.
    """
    units = np.unique(cells[sample.rows], return_inverse=True)[1]
    data = replace(sample, units=units, is_grouped=False).pooled()
    rules = replace(rules, degree=None, alpha=None)
    additive, flexible = select_ridge(data, rules), select_terms(data, rules)
    family, eta = data.family, additive.glm.eta - additive.optimism
    squares = family.derivatives(data.y, eta)[0] ** 2 @ data.weights
    expected = family.squared_scores(family.predictions(eta), eta)
    assert expected is not None
    most = squares.sum() / (expected.sum() + 1e-300)
    least = 2 * flexible.state.dispersion / data.n_effective if flexible.state else most

    is_pure = np.isin(data.y.reshape(len(data.y), -1), [0, 1]).all(axis=1)
    # With lighter cases than this, one of them would be pure against odds of e ** -2.
    implied = np.max(data.weights * additive.losses * is_pure) / 2
    lightest = np.full(cells.max() + 1, np.inf)
    np.minimum.at(lightest, cells, weights)
    case = min(sample.share * min(most, max(least, implied)), np.median(lightest))
    counts = np.float32(weights / max(case, 1 / _MAX_CASES))
    return np.maximum(np.round(counts), 1).astype(np.intp)
