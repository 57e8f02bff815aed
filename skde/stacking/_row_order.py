"""Notice rows that are sorted, which makes unshuffled folds test extrapolation."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, rankdata

from skde._data import is_frame, read_columns
from skde._utils import Floats, Ints
from skde.stacking._fitted_member import FittedMember, exact_columns
from skde.stacking._outputs import take

_FEWEST_ROWS, _MAX_ROWS = 50, 1000
#: Sorted rows give five folds a rank correlation of 0.98, or 0.85 with an indicator.
_LEAST_CORRELATION = 0.8
_SIGNIFICANCE, _LEAST_EFFECT = 1e-4, 0.01


def warn_if_sorted(
    X: Any, y: NDArray[Any], members: list[FittedMember], tests: list[Ints]
) -> None:
    """Warn if both a column and the members' standings change with the fold."""
    order = np.concatenate(tests)
    if len(order) < _FEWEST_ROWS or len(members) < 2:
        return
    some = slice(None, None, len(order) // _MAX_ROWS + 1)
    rows = order[some]
    folds = np.repeat(np.arange(len(tests)), list(map(len, tests)))[some]
    scored = [m for m in members if m.method != "decision_function"] or members
    exact = exact_columns(scored[0], y[rows])
    errors = np.stack([member.columns[rows] - exact for member in scored], axis=-1)
    if errors.std() < 1e-3 * exact.std() or not _standings_vary(errors, folds):
        return
    columns = _numeric_columns(take(X, rows)) if is_frame(X) or _is_matrix(X) else {}
    if y.ndim == 1 and not members[0].n_classes:
        columns = {"y": y[rows].astype(np.float64)} | columns
    if not columns:
        return
    # Missing values are ranked last, as sorting puts them.
    values = np.nan_to_num(list(columns.values()), nan=np.inf)
    ranks, folds = rankdata(values, axis=1) - (len(folds) + 1) / 2, folds - folds.mean()
    sizes = np.linalg.norm(ranks, axis=1) * np.linalg.norm(folds) + 1e-300
    correlations = np.abs(ranks @ folds) / sizes
    if correlations.max() > _LEAST_CORRELATION:
        warnings.warn(
            f"The rows are sorted by {list(columns)[correlations.argmax()]}, and the "
            "folds are not shuffled, so members are judged on how they extrapolate. If "
            "the order means nothing, shuffle with cv=KFold(shuffle=True), or "
            "StratifiedKFold for classes. If it means time, use cv=TimeSeriesSplit().",
            stacklevel=5,
        )


def _standings_vary(errors: Floats, folds: Ints) -> bool:
    """Tell whether some member's errors, less the others', differ from fold to fold.

    It is a one-way ANOVA of the errors and of their sizes, with a least effect.
    """
    gaps = np.stack([errors, np.abs(errors)], axis=1)
    gaps = (gaps - gaps.mean(axis=-1, keepdims=True)).reshape(len(folds), -1)
    gaps -= gaps.mean(axis=0)
    sizes = np.bincount(folds)
    between = (1 / sizes.clip(1)) @ (np.eye(len(sizes))[folds].T @ gaps) ** 2
    by_chance = chi2.isf(_SIGNIFICANCE, len(sizes) - 1) * gaps.var(axis=0)
    least = _LEAST_EFFECT * np.sum(errors**2, axis=0).min()
    return bool((between > np.maximum(by_chance, least)).any())


def _is_matrix(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiub"


def _numeric_columns(X: Any) -> dict[str, Floats]:
    if not is_frame(X):
        return {f"column {j}": x for j, x in enumerate(X.T.astype(np.float64))}
    found = {}
    for column in read_columns(X):
        name = f"column {column.name!r}"
        if column.kind in ("number", "boolean", "date", "duration"):
            found[name] = column.numbers()
        elif column.kind == "text":
            values, rows = column.distinct()
            found[name] = rankdata(np.array(list(map(str, values))))[rows]
    return found
