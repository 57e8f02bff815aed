"""Turn a raw table, with text, dates and missing values, into numbers."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skde._cells import as_floats, distinct_cells, is_category, is_text, words
from skde._frames import frame_columns, is_frame
from skde._utils import Floats

_MAX_LEVELS = 50


def has_only_numbers(X: Any) -> bool:
    return not is_frame(X) or all(
        np.asarray(s).dtype.kind in "biuf" for s in frame_columns(X)
    )


def _words(series: Any) -> NDArray[Any]:
    cells, places = distinct_cells(series)
    return np.array(words(cells))[places]


class Encoding(NamedTuple):
    """Text becomes a column for each of its commonest levels, and times seconds.

    A missing number becomes the median, and is marked if training had any there.
    """

    #: The levels of each text column, by its number.
    levels: dict[int, NDArray[Any]]
    medians: Floats
    marked: NDArray[np.bool_]

    @classmethod
    def learn(cls, X: Any, weights: Floats) -> Self:
        levels = {}
        for j, series in enumerate(frame_columns(X) if is_frame(X) else ()):
            if is_category(series) or is_text(series):
                found, index = np.unique(_words(series), return_inverse=True)
                totals = np.bincount(index, weights)
                common = np.argsort(-totals, kind="stable")[:_MAX_LEVELS]
                levels[j] = found[np.sort(common[totals[common] > 0])]
        numbers = _numbers(X, levels)
        if sparse.issparse(numbers):
            return cls(levels, np.zeros(X.shape[1]), np.zeros(X.shape[1], dtype=bool))
        is_nan = np.isnan(numbers := numbers[weights > 0])
        medians = np.nanmedian(np.where(is_nan.all(axis=0), 0, numbers), axis=0)
        return cls(levels, medians, is_nan.any(axis=0))

    def __call__(self, X: Any) -> Any:
        numbers = _numbers(X, self.levels)
        if sparse.issparse(numbers):
            if not self.marked.any():
                return check_array(numbers, accept_sparse="csr", input_name="X")
            numbers = numbers.toarray()
        is_nan = np.isnan(numbers)
        filled = np.where(is_nan, self.medians, numbers)
        return np.hstack([filled, is_nan[:, self.marked]])


def _numbers(X: Any, levels: dict[int, NDArray[Any]]) -> Any:
    if levels and not is_frame(X):
        raise ValueError(
            "X must be a data frame, as in fit, since it has text columns."
        )
    if is_frame(X) and X.shape[1]:
        X = np.column_stack(
            [
                _words(series)[:, None] == levels[j]
                if j in levels
                else as_floats(series)[0]
                for j, series in enumerate(frame_columns(X))
            ]
        )
    return check_array(
        X,
        accept_sparse="csr",
        dtype=np.float64,
        ensure_all_finite="allow-nan",
        input_name="X",
    )
