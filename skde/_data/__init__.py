"""From raw tables to numbers, in the same way for every estimator."""

from skde._data._columns import (
    as_numbers,
    is_frame,
    is_missing,
    is_numeric,
    read_columns,
)
from skde._data._cycles import CYCLES
from skde._data._fill_values import confirm_fill_values, find_fill_values
from skde._data._levels import expecting_new_levels
from skde._data._schema import Schema, read_new_rows
from skde._data._times import DURATIONS

__all__ = [
    "CYCLES",
    "DURATIONS",
    "Schema",
    "as_numbers",
    "confirm_fill_values",
    "expecting_new_levels",
    "find_fill_values",
    "is_frame",
    "is_missing",
    "is_numeric",
    "read_columns",
    "read_new_rows",
]
