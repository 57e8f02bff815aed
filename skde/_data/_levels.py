"""Choose the levels of a categorical column, and find new values among them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from skde._data._columns import Column
from skde._utils import Floats

#: Values that come once are pooled only if there are more than so many; or where no
#: value repeats, as in a short table that lists each level once, than so many.
_FEW_SINGLETONS, _FEW_LEVELS = 9, 20
_BOOLEANS = {"false": 0, "true": 1}
_EXPECTS_NEW_LEVELS = ContextVar("expects_new_levels", default=False)


def frequent_levels(counts: dict[Any, int], kind: str, most: int | None) -> list[Any]:
    """Return the values that get a level of their own: two sorted, or more by count."""
    once, twice = (list(counts.values()).count(n) for n in (1, 2))
    # Values seen once are pooled if they are unlikely to come again, by the Good-Turing
    # estimate.
    fewest = _FEW_LEVELS if once == len(counts) else _FEW_SINGLETONS
    least = 2 if most is not None and once > max(4 * twice, fewest) else 1
    levels = [value for value, n in counts.items() if n >= least or value is None]
    is_sortable = kind != "text" and None not in levels
    levels.sort(key=None if is_sortable else lambda v: (v is not None, str(v)))
    return (
        sorted(levels, key=lambda v: -counts[v])[:most] if len(counts) > 2 else levels
    )


def match_levels(
    column: Column, values: list[Any], levels: list[Any], kind: str
) -> Floats:
    """Match a column's values exactly, or else without regard to case and spaces."""
    codes = _indices(values, levels)
    if not len(unmatched := np.flatnonzero(np.isnan(codes))):
        return codes
    # Booleans spell their own names, so they can pass to and from text.
    had_booleans = any(_folded(level) in _BOOLEANS for level in levels[:3])
    is_boolean = had_booleans and {None, *_BOOLEANS}.issuperset(map(_folded, values))
    # A column that mixed text and numbers may bring only its numbers.
    if not is_boolean and set(levels) & set(values) <= {None}:
        column.check_kind(kind)
    folded = [_folded(values[i]) for i in unmatched]
    codes[unmatched] = _indices(folded, list(map(_folded, levels)))
    return codes


def match_spellings(values: list[Any], levels: list[Any]) -> Floats:
    """Match a value with its text, and a boolean with its number, as skde 0.2.0 did."""
    return _indices(list(map(_spelling, values)), list(map(_spelling, levels)))


def warn_of_new_levels(column: Column, example: Any, levels: list[Any]) -> None:
    if not _EXPECTS_NEW_LEVELS.get():
        warnings.warn(
            f"Column {column.name!r} holds none of the levels that the model "
            f"was fitted on: it has {example!r}, where they include {levels[:3]}.",
            stacklevel=2,
        )


@contextmanager
def expecting_new_levels() -> Iterator[None]:
    """Do not warn of them, as in a fold that holds out whole groups."""
    # A warnings filter would be shared between threads.
    token = _EXPECTS_NEW_LEVELS.set(True)
    try:
        yield
    finally:
        _EXPECTS_NEW_LEVELS.reset(token)


def _indices(values: list[Any], levels: list[Any]) -> Floats:
    """Return the index of the first level that equals each value, or NaN."""
    index = dict(zip(reversed(levels), reversed(range(len(levels))), strict=True))
    return np.array([index.get(value, np.nan) for value in values], float)


def _folded(value: Any) -> Any:
    is_text = isinstance(value, (str, bool, np.bool_))
    return str(value).strip().casefold() if is_text else value


def _spelling(value: Any) -> str | None:
    if isinstance(value, str):
        return str(_BOOLEANS.get(value.lower(), value))
    is_number = isinstance(value, float | bool | np.floating | np.bool_)
    if is_number and float(value).is_integer():
        return str(int(value))
    return None if value is None else str(value)
