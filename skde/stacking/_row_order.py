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
_SIGNIFICANCE = 1e-4


def warn_if_sorted(
    X: Any, y: NDArray[Any], members: list[FittedMember], tests: list[Ints]
) -> None:
    """Warn if a column goes with the fold of its row, and so do a member's errors."""
    order = np.concatenate(tests)
    if len(order) < _FEWEST_ROWS or len(members) < 2:
        return
    some = slice(None, None, len(order) // _MAX_ROWS + 1)
    rows = order[some]
    folds = np.repeat(np.arange(len(tests)), list(map(len, tests)))[some]
    if not any(_errors_drift(member, y, rows, folds) for member in members):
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


def _errors_drift(
    member: FittedMember, y: NDArray[Any], rows: Ints, folds: Ints
) -> bool:
    """Test the errors' mean and size, by a one-way ANOVA over the folds."""
    if member.method == "decision_function":
        return False
    errors = member.columns[rows] - exact_columns(member, y[rows])
    errors = np.hstack([errors, np.abs(errors)])
    sizes = np.bincount(folds)
    errors -= errors.mean(axis=0)
    between = (1 / sizes.clip(1)) @ (np.eye(len(sizes))[folds].T @ errors) ** 2
    limit = chi2.isf(_SIGNIFICANCE, len(sizes) - 1)
    return bool((between > limit * errors.var(axis=0)).any())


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
