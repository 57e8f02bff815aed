"""Dates and durations as numbers, the same whatever type and unit they came in."""

from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skde._frames import frame_columns, is_frame, is_missing
from skde._utils import Floats

_KINDS = {"M": "date", "m": "duration"}
_OTHER = "other value"
_TIMES = (date, timedelta, np.datetime64, np.timedelta64)
# The types of pandas go by name, since it may not be installed.
_UNCOUNTABLE = {"Period", "BaseOffset", "relativedelta"}


def count_times(values: Any, unit: str | None = "s") -> tuple[Any, dict[int, str]]:
    """Count dates from 1970-01-01 UTC, and durations from zero, in ``unit``.

    Return the values, with NaN for a missing time, and "date" or "duration" by column
    number. Without any times, or without a unit, the values are the object given.

    A scalar or a flat sequence is one column, and keeps its shape. But a flat list
    that mixes kinds can only be a row, and comes back with shape (1, n).
    """
    if unit is None or _is_numeric(values):
        return values, {}
    if is_frame(values):
        shape, columns = values.shape, list(map(as_array, frame_columns(values)))
    else:
        array = as_array(values)
        if not _holds_times(array):
            return values, {}
        is_flat_list = isinstance(values, list | tuple) and array.ndim == 1
        if is_flat_list and len({_kind(cell) for cell in array} - {None}) > 1:
            array = array[None]
        shape = array.shape
        columns = list(np.moveaxis(array, 1, 0)) if array.ndim > 1 else [array]

    # A list, so that every column is checked for what cannot be counted.
    if True not in [_holds_times(column) for column in columns]:
        return values, {}
    kinds = {}
    for number, column in enumerate(columns):
        columns[number], kind = _count_column(column.ravel(), number, unit)
        if kind:
            kinds[number] = kind
    return np.column_stack(columns).reshape(shape), kinds


def _is_numeric(values: Any) -> bool:
    """Tell, from the types of the columns alone, that none can hold a time."""
    if isinstance(values, list | tuple):
        values = np.asarray(values)
    dtypes = values.dtypes if is_frame(values) else [getattr(values, "dtype", object)]
    return all(
        dtype.is_numeric()
        if hasattr(dtype, "is_numeric")
        else getattr(dtype, "kind", "O") in "biufc"
        for dtype in set(dtypes)
    )


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, list | tuple):
        # NumPy would take a whole number beside a duration for one, and would turn a
        # row of nanoseconds into whole numbers.
        return np.array(_cells(values), dtype=object)
    if getattr(getattr(values, "dtype", None), "tz", None):
        # In UTC, without making an object of each cell.
        return np.asarray(values, dtype=f"M8[{values.dtype.unit}]")
    return np.asarray(values)


def _cells(values: Any) -> Any:
    """Return nested lists of scalars."""
    if isinstance(values, list | tuple) or len(getattr(values, "shape", ())):
        return [_cells(part) for part in values]
    return values[()] if isinstance(values, np.ndarray) else values


def _holds_times(array: NDArray[Any]) -> bool:
    if array.dtype != object:
        return array.dtype.kind in _KINDS
    types = set(map(type, array.flat))
    for found in types:
        if found is time or _UNCOUNTABLE & {base.__name__ for base in found.__mro__}:
            raise ValueError(
                f"A {found.__name__} is neither an instant nor a fixed length of time. "
                "Convert it to a date, a duration or a number."
            )
    return any(issubclass(found, _TIMES) for found in types)


def _kind(cell: Any) -> str | None:
    """Return what a cell holds, or None if it is missing."""
    if is_missing(cell):
        return None
    if isinstance(cell, date | np.datetime64):
        return "date"
    return "duration" if isinstance(cell, _TIMES) else _OTHER


def _count_column(column: NDArray[Any], number: int, unit: str) -> tuple[Any, str]:
    if column.dtype.kind in _KINDS:
        return _count(column, unit), _KINDS[column.dtype.kind]
    if column.dtype != object:
        return column, ""
    kinds = [_kind(cell) for cell in column]
    found = sorted({kind for kind in kinds if kind})
    if len(found) > 1:
        raise ValueError(f"Column {number} mixes {'s and '.join(found)}s.")
    cells = np.where([kind is None for kind in kinds], np.nan, column)
    if found == [_OTHER]:
        return cells, ""
    for row, kind in enumerate(kinds):
        if kind:
            cells[row] = _count(_to_numpy(cells[row]), unit)
    return cells.astype(np.float64), "".join(found)


def _to_numpy(cell: Any) -> Any:
    if hasattr(cell, "to_numpy"):
        # pandas keeps nanoseconds, which the standard library's types lack.
        return cell.to_numpy()
    if isinstance(cell, datetime) and cell.tzinfo:
        offset = np.timedelta64(cell.utcoffset() or timedelta())
        return np.datetime64(cell.replace(tzinfo=None)) - offset
    return np.datetime64(cell) if _kind(cell) == "date" else np.timedelta64(cell)


def _count(times: Any, unit: str) -> Floats:
    kind, own_unit = times.dtype.kind, np.datetime_data(times.dtype)[0]
    if kind == "m" and own_unit in ("Y", "M", "generic"):
        raise ValueError(
            "Durations in months, years or no unit have no fixed length, got "
            f"{times.dtype}. Give them in days, or as numbers."
        )
    if own_unit == "as":
        # NumPy overflows on the factor from these to seconds.
        return _count(times.astype(f"{kind}8[as]").view("m8[ps]"), unit) / 1e6
    # Whole units and the rest go apart, so that rounding is the same from any unit.
    whole = times.astype(f"{kind}8[{unit}]")
    return whole.astype(np.int64) + (times - whole) / np.array(1, f"m8[{unit}]")
