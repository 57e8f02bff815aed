"""Turn the columns of a raw table into numbers, one for each cell.

A level becomes its place in ``categories``. NaN stands for a missing number, and for a
level that has no place.
"""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skde._cells import MISSING, as_floats, distinct_cells, is_category, is_text, words
from skde._frames import frame_columns, is_frame
from skde._times import as_array, count_times
from skde._utils import Floats, Mask

TIME_UNIT = "s"
MAX_LEVELS = 4000
#: Of more values than this, a column shows whether they are names or measurements.
_MANY = 20
#: How often a level that was seen once must be expected again, on as many new rows.
_LEAST_RECURRENCE = 0.2
_MAX_MARKERS = 3


class Reader(NamedTuple):
    """How each column is read. The dicts are keyed by its number."""

    categories: dict[int, NDArray[np.object_]]
    #: The text that stands for a missing value, in numbers that came as text.
    markers: dict[int, list[str]]
    #: "date" or "duration", for a column that held one, and the unit that it counts in.
    times: dict[int, str]
    time_unit: str | None

    @classmethod
    def learn(cls, X: Any, kept: Mask, asked: Any) -> tuple[Self, Floats]:
        """Return how to read ``X``, judged by the kept rows, and its numbers.

        ``asked`` is the ``categorical_features`` setting.
        """
        reader = cls({}, {}, {}, TIME_UNIT)
        by_type = isinstance(asked, str) and asked == "from_dtype"
        is_plain = (by_type or asked is None) and _has_only_numbers(X)
        columns = [] if is_plain else _split(X)
        listed = set() if by_type or asked is None else _listed(asked, X, len(columns))
        for j, column in enumerate(columns):
            is_typed = by_type and (is_category(column) or _is_boolean(column))
            if not (is_typed or j in listed or (asked is not None and is_text(column))):
                continue
            cells, places = distinct_cells(column)
            is_open = not (is_typed or j in listed) and len(cells) > _MANY
            markers = _markers(cells) if is_open else None
            if is_open and _are_dates(cells):
                reader.times[j] = "date"
            elif markers is None:
                counts = np.bincount(places[kept], minlength=len(cells))
                reader.categories[j] = _levels(cells, counts, _is_boolean(column))
            else:
                reader.markers[j] = markers
        values, times = reader._numbers(X)
        return reader._replace(times=times), values

    def has_levels(self, n_features: int) -> Mask:
        many = [j for j, levels in self.categories.items() if len(levels) > 2]
        return np.bincount(np.array(many, np.intp), minlength=n_features) > 0

    def read(self, X: Any) -> Floats:
        values, found = self._numbers(X)
        for j in sorted({j for j, _ in found.items() ^ self.times.items()}):
            if j < values.shape[1] and not np.isnan(values[:, j]).all():
                raise ValueError(
                    f"Feature {_name(X, j)} holds {found.get(j, 'number')}s, but the "
                    f"model was fitted on {self.times.get(j, 'number')}s there."
                )
        return values

    def _numbers(self, X: Any) -> tuple[Floats, dict[int, str]]:
        columns = [] if not self.categories and _has_only_numbers(X) else _split(X)
        if not columns:
            values, times = count_times(X, self.time_unit)
        else:
            values, times = np.empty((len(columns[0]), len(columns)), order="F"), {}
        for j, column in enumerate(columns):
            try:
                values[:, j], kind = self._column(column, j)
            except (TypeError, ValueError) as error:
                error.args = (f"Feature {_name(X, j)} cannot be read: {error}",)
                raise
            times |= {j: kind} if kind else {}
        options = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        return check_array(values, input_name="X", **options), times

    def _column(self, column: Any, j: int) -> tuple[Floats, str | None]:
        if self.times.get(j) == "date" and is_text(column):
            cells, places = distinct_cells(column)
            seconds, kind = as_floats(_parse_dates(cells), self.time_unit)
            return seconds[places], kind
        if j not in self.categories and j not in self.markers:
            return as_floats(column, self.time_unit)
        cells, places = distinct_cells(column)
        if j in self.markers:
            blank = {None, *self.markers[j]}
            numbers = [np.nan if cell in blank else float(cell) for cell in cells]
        else:
            known = {word: i for i, word in enumerate(words(self.categories[j]))}
            numbers = [known.get(word, np.nan) for word in words(cells)]
        return np.array(numbers, dtype=np.float64)[places], None


def _name(X: Any, j: int) -> str:
    return repr(X.columns[j]) if is_frame(X) else str(j)


def _has_only_numbers(X: Any) -> bool:
    """Tell, from the types alone, that every column is a plain number."""
    if not is_frame(X):
        return sparse.issparse(X) or np.asarray(X).dtype.kind in "iufc"
    return all(
        dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "iufc"
        for dtype in set(X.dtypes)
    )


def _split(X: Any) -> list[Any]:
    """Return the columns, or none if ``X`` is no table, which validation explains."""
    if is_frame(X):
        return frame_columns(X)
    table = as_array(X)
    return list(table.T) if table.ndim == 2 else []


def _is_boolean(column: Any) -> bool:
    if str(column.dtype) != "object":
        return str(column.dtype).lower().startswith("bool")
    types = {type(cell).__name__ for cell in column if words([cell]) != [MISSING]}
    return types == {"bool"}


def _listed(asked: Any, X: Any, n_features: int) -> set[int]:
    """Return the numbers of the columns that a list or a mask picks."""
    places: dict[Any, int] = {j: j for j in range(n_features)}
    if is_frame(X):
        places |= {name: j for j, name in enumerate(X.columns) if isinstance(name, str)}
    keys = np.asarray(asked)
    if keys.dtype == bool and keys.shape == (n_features,):
        return set(np.flatnonzero(keys).tolist())
    if keys.ndim != 1 or keys.dtype == bool or any(key not in places for key in asked):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or the names, numbers or "
            f"mask of some of the {n_features} columns, got {asked!r}."
        )
    return {places[key] for key in asked}


def _parse_dates(cells: list[Any]) -> NDArray[np.object_]:
    dates = (datetime.fromisoformat(cell) if cell else None for cell in cells)
    return np.fromiter(dates, object, len(cells))


def _are_dates(cells: list[Any]) -> bool:
    try:
        _parse_dates(cells)
    except (TypeError, ValueError):
        return False
    # Without dashes they may be codes.
    return all("-" in cell for cell in cells if cell)


def _markers(cells: list[Any]) -> list[str] | None:
    """Return the few cells that are no number, if the rest are plainly measurements.

    Whole numbers in text may be codes, such as postcodes, and stay levels.
    """
    markers, n_measured = [], 0
    for cell in set(cells) - {None}:
        try:
            float(cell)
            n_measured += "." in str(cell) or not isinstance(cell, str)
        except (TypeError, ValueError):
            markers.append(cell)
            if len(markers) > _MAX_MARKERS:
                return None
    return markers if n_measured > _MANY else None


def _levels(cells: list[Any], counts: Any, is_boolean: bool) -> NDArray[np.object_]:
    """Return two levels in their order, or more from the commonest down."""
    totals: Counter[str] = Counter()
    spelt = dict(zip(words(cells), cells, strict=True))
    for word, count in zip(words(cells), counts.tolist(), strict=True):
        totals[word] += count
    if is_boolean:
        del totals[MISSING]
    # Good and Turing's estimate tells a column of names from one of rare levels.
    times_seen = Counter(totals.values())
    is_naming = times_seen[1] > max(_MANY, 2 * times_seen[2] / _LEAST_RECURRENCE)
    kept = sorted(word for word, total in totals.items() if total > is_naming)
    if len(kept) > 2:
        kept = sorted(kept, key=lambda word: -totals[word])[:MAX_LEVELS]
    elif all(isinstance(spelt[word], int | float) for word in kept):
        kept.sort(key=spelt.__getitem__)
    return np.fromiter(map(spelt.get, kept), object, len(kept))
