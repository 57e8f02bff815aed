"""Dates and durations as seconds, the same whatever type and unit they came in."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from skde._utils import Floats

DATES, DURATIONS = (date, np.datetime64), (timedelta, np.timedelta64)
_EPOCHS = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


def seconds(times: Any) -> Floats:
    """Count NumPy's dates from 1970-01-01, and its durations from zero."""
    kind, unit = times.dtype.kind, np.datetime_data(times.dtype)[0]
    if kind == "m" and unit in ("Y", "M", "generic"):
        raise ValueError(
            "Durations in months, years or no unit have no fixed length, got "
            f"{times.dtype}. Give them in days, or as numbers."
        )
    if unit == "as":
        # NumPy overflows on the factor from attoseconds to seconds.
        return seconds(times.astype(f"{kind}8[as]").view("m8[ps]")) / 1e6
    # Whole seconds and the rest go apart, so that rounding is the same from any unit.
    whole = times.astype(f"{kind}8[s]")
    return whole.astype(np.int64) + (times - whole) / np.array(1, "m8[s]")


def seconds_of(value: Any) -> Any:
    """Count one date or duration of any type."""
    if type(value) is not datetime:
        return seconds(to_numpy(value))
    # Text is parsed to these, for which NumPy would take ten times as long.
    since = value - _EPOCHS[value.utcoffset() is not None]
    return 86400 * since.days + since.seconds + since.microseconds / 1e6


def date_at(seconds: float, has_zone: bool) -> datetime:
    return _EPOCHS[has_zone] + timedelta(seconds=seconds)


def to_standard(value: Any) -> Any:
    """Return a time as an equal one of the standard library, for skops to load."""
    if not isinstance(value, datetime | timedelta):
        return value
    plain = to_numpy(value)
    plain = plain.astype(f"{plain.dtype.kind}8[us]").item()
    plain = plain.replace(tzinfo=UTC) if getattr(value, "tzinfo", None) else plain
    return plain if plain == value else value


def to_numpy(value: Any) -> Any:
    """Return one date, in UTC, or one duration as a NumPy scalar."""
    if hasattr(value, "to_numpy"):
        # pandas keeps nanoseconds, which the standard library's types lack.
        return value.to_numpy()
    if isinstance(value, datetime) and value.tzinfo:
        offset = np.timedelta64(value.utcoffset() or timedelta())
        return np.datetime64(value.replace(tzinfo=None)) - offset
    return np.datetime64(value) if isinstance(value, DATES) else np.timedelta64(value)
