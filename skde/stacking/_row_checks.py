"""Notice rows that make the folds mislead: sorted ones, and copies."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, rankdata

from skde._data import is_frame, read_columns
from skde._utils import Floats, Ints
from skde.stacking._fitted_member import FittedMember, exact_columns
from skde.stacking._outputs import take

_FEWEST_ROWS, _MAX_ROWS, _MAX_COMPARED_ROWS = 50, 1000, 20_000
#: Sorted rows give five folds a rank correlation of 0.98, or 0.85 with an indicator.
_LEAST_CORRELATION = 0.8
_SIGNIFICANCE, _LEAST_EFFECT = 1e-4, 0.01


def warn_of_rows(
    X: Any,
    y: NDArray[Any],
    members: list[FittedMember],
    tests: list[Ints],
    is_default: bool,
) -> None:
    """Warn of copies, and of sorted rows unless the user chose the splitter."""
    scored = [m for m in members if m.method != "decision_function"]
    if len(y) < _FEWEST_ROWS or len(scored) < 2:
        return
    folds = np.empty(len(y), np.intp)
    for fold, test in enumerate(tests):
        folds[test] = fold
    rows = np.arange(0, len(y), len(y) // _MAX_ROWS + 1)
    exact = exact_columns(scored[0], y[rows])
    errors = np.stack([member.columns[rows] - exact for member in scored], axis=-1)
    losses, is_numeric = np.mean(errors**2, axis=(0, 1)), not scored[0].n_classes
    if losses.max() < 1e-6 * exact.var():
        return
    if is_default and _errors_vary_by_fold(errors, folds[rows]):
        columns = _numeric_columns(X, rows)
        if y.ndim == 1 and is_numeric:
            columns = {"y": y[rows].astype(np.float64)} | columns
        if name := _sorted_by(columns, folds[rows]):
            warnings.warn(
                f"The rows are sorted by {name}, and the folds are not shuffled, so "
                "members are judged on how they extrapolate. If the order means "
                "nothing, shuffle with cv=KFold(shuffle=True), or StratifiedKFold for "
                "classes. If it means time, use cv=TimeSeriesSplit().",
                stacklevel=5,
            )
    losses_differ = losses.min() < 0.8 * losses.max()
    if losses_differ and (share := _share_copied(X, y, folds)) > 0.3:
        warnings.warn(
            f"{share:.0%} of the rows have an exact copy in another fold. That "
            "favours members that memorise, and makes losses and intervals too "
            "small. Unless new rows will repeat these too, drop the copies, or pass "
            "them as groups with cv=GroupKFold().",
            stacklevel=5,
        )


def _sorted_by(columns: dict[str, Floats], folds: Ints) -> str | None:
    values = np.reshape(list(columns.values()), (-1, len(folds)))
    ranks = rankdata(values, axis=1) - (len(folds) + 1) / 2
    centred = folds - folds.mean()
    sizes = np.linalg.norm(ranks, axis=1) * np.linalg.norm(centred) + 1e-300
    correlations = np.abs(ranks @ centred) / sizes
    is_sorted = correlations.max(initial=0) > _LEAST_CORRELATION
    return list(columns)[correlations.argmax()] if is_sorted else None


def _share_copied(X: Any, y: NDArray[Any], folds: Ints) -> float:
    """Return the share of rows with a copy in another fold, if not by chance."""
    rows = np.arange(min(len(y), _MAX_COMPARED_ROWS))
    columns = list(_numeric_columns(X, rows).values())
    if not columns:
        return 0.0
    table, rng = np.c_[np.transpose(columns), y[rows]], np.random.default_rng(0)
    shares = []
    # Shuffling each column on its own leaves only the copies that few levels force.
    for each in (table, rng.permuted(table, axis=0)):
        cells = np.ascontiguousarray(each + 0.0).view(f"V{8 * each.shape[1]}")[:, 0]
        first, copies = np.unique(cells, return_index=True, return_inverse=True)[1:]
        is_spread = np.bincount(copies, folds[rows] != folds[first][copies]) > 0
        shares.append(is_spread[copies].mean())
    return float(shares[0]) if shares[1] < shares[0] / 10 else 0.0


def _errors_vary_by_fold(errors: Floats, folds: Ints) -> bool:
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


def _numeric_columns(X: Any, rows: Ints) -> dict[str, Floats]:
    """Return a table's columns in some rows. Missing values come last, as if sorted."""
    found: dict[Any, Floats] = {}
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiub":
        found = dict(enumerate(X[rows].T.astype(np.float64)))
    # Members may take columns that skde cannot read, such as lists.
    with suppress(TypeError, ValueError):
        for column in read_columns(take(X, rows)) if is_frame(X) else ():
            if column.kind == "text" or column.holds_objects:
                values, places = column.distinct()
                found[column.name] = rankdata(np.array(list(map(str, values))))[places]
            else:
                found[column.name] = column.numbers()
    return {f"column {k!r}": np.nan_to_num(v, nan=np.inf) for k, v in found.items()}
