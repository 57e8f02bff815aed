"""Read pandas and polars frames, neither of which need be installed."""

from typing import Any

_MISSING = {"NoneType", "NAType", "NaTType"}


def is_frame(values: Any) -> bool:
    return hasattr(type(values), "columns") and hasattr(values, "dtypes")


def frame_columns(frame: Any) -> list[Any]:
    is_polars = hasattr(frame, "get_columns")
    return frame.get_columns() if is_polars else [series for _, series in frame.items()]


def is_missing(cell: Any) -> bool:
    return type(cell).__name__ in _MISSING or cell != cell
