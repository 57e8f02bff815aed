"""Read one column of a raw table, as levels or as numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skde._frames import is_missing
from skde._times import count_times
from skde._utils import Floats, Ints

#: The word of a missing value. No other is empty.
MISSING = ""
_TRUTHS = {"false": 0, "true": 1}


def is_category(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum"))


def is_text(column: Any) -> bool:
    cells = np.asarray(column)
    return cells.dtype.kind in "OUST" and any(isinstance(c, str | bytes) for c in cells)


def words(cells: Iterable[Any]) -> list[str]:
    """Spell levels so that they compare equal whatever type they came in."""

    def word(cell: Any) -> str:
        if is_missing(cell):
            return MISSING
        if isinstance(cell, str):
            return f":{_TRUTHS.get(cell.lower(), cell)}"
        # One missing value turns whole numbers into floats.
        is_number = isinstance(cell, float | bool | np.floating | np.bool_)
        return f":{int(cell) if is_number and float(cell).is_integer() else cell}"

    return list(map(word, cells))


def distinct_cells(column: Any) -> tuple[list[Any], Ints]:
    """Return the different values, with None for missing, and each row's place."""
    places: Ints | slice = slice(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        column, places = np.unique(column, return_inverse=True)
    cells = column.tolist() if isinstance(column, np.ndarray) else column.to_list()
    numbers: dict[Any, int] = {}
    own = [
        numbers.setdefault(None if is_missing(c) else c, len(numbers)) for c in cells
    ]
    return list(numbers), np.array(own, dtype=np.intp)[places]


def as_floats(column: Any, unit: str | None = "s") -> tuple[Floats, str | None]:
    """Return numbers, with NaN for missing, and the kind of any times they count."""
    counted, kinds = count_times(column, unit)
    values: NDArray[Any] = np.asarray(counted)
    if values.dtype == object:
        values = np.where(list(map(is_missing, values)), np.nan, values)
    return values.astype(np.float64), kinds.get(0)
