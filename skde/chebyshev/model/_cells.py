"""Expressions that read raw cells as ``Schema.transform`` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np

from skde._data import CYCLES, Schema, as_numbers
from skde._data._times import DATES, DURATIONS
from skde._utils import Floats
from skde.chebyshev.model._expression import Node, Value, lookup, step, where

#: What ``str.strip`` removes.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))

_DATE, _CLOCK = "####-##-##", "####-##-##[T ]##:##"


@cache
def case_folds() -> dict[str, str]:
    """Return each character that ``str.casefold`` changes, and what it becomes."""
    return {c: c.casefold() for c in map(chr, range(0x20000)) if c.casefold() != c}


class Levels(NamedTuple):
    """The codes of a column of text. NaN is the code of what has no level."""

    name: str
    exact: dict[str, float]
    unseen: float
    missing: float

    @property
    def folded(self) -> dict[str, float]:
        """The codes without regard to case and outer spaces. The first level wins."""
        codes: dict[str, float] = {}
        for text, code in self.exact.items():
            codes.setdefault(text.strip().casefold(), code)
        return codes


def level_numbers(schema: Schema, j: int) -> Floats | None:
    """Return the levels' numbers or seconds, but for a pooled one, if they have any."""
    levels = _own_levels(schema, j)
    kinds = (Number, np.bool_, type(None), *DATES, *DURATIONS)
    if j >= len(schema.kinds) or not all(isinstance(v, kinds) for v in levels):
        return None
    return np.asarray(as_numbers(levels), float)


def _own_levels(schema: Schema, j: int) -> list[Any]:
    return list(schema.levels[j][: -1 if j in schema.infrequent else None])


@dataclass(frozen=True)
class Cells:
    """A row of a table, of whose columns some come as text and the rest as numbers."""

    schema: Schema
    names: Sequence[str]
    is_text: Sequence[bool]

    def read(self, j: int) -> Value:
        """Return a column's number, seconds or code, with NaN for a missing one."""
        schema, is_text = self.schema, self.is_text[j]
        kind, has_levels = schema.kinds[j], j in schema.categories
        if kind == "empty":
            return np.nan
        is_worded = has_levels and level_numbers(schema, j) is None
        if (words := schema.missing_words) is not None and (is_worded or j in words):
            raise ValueError(
                f"Column {self.names[j]!r} holds text, which this stored model reads "
                "by older rules than an export can follow. Fit the model again."
            )
        if is_text != is_worded and kind not in ("date", "boolean"):
            needed = "text" if is_worded else "numbers"
            raise ValueError(f"An export needs {needed} in column {self.names[j]!r}.")
        x: Value = Node("text" if is_text else "number", data=j)
        if is_text and kind == "date":
            x = _seconds(x)
        elif is_text:
            return Node("match", x, data=self._levels(j))
        for fill in schema.fill_values.get(j, ()):
            x = where(np.equal(x, fill), np.nan, x)
        return self._code(j, x) if has_levels else x

    def _other_codes(self, j: int) -> tuple[float, float]:
        """Return those of an unseen value and of a missing one."""
        places = (i for i, v in enumerate(self.schema.categories[j]) if v is None)
        return self.schema.infrequent.get(j, np.nan), next(places, np.nan)

    def _code(self, j: int, x: Node) -> Value:
        keys, (unseen, missing) = level_numbers(self.schema, j), self._other_codes(j)
        assert keys is not None
        codes = np.flatnonzero(~np.isnan(keys))
        if len(np.unique(keys[codes])) < len(codes):
            raise ValueError(
                f"Column {self.names[j]!r} has levels that are equal as doubles. "
                "Convert them to text, and fit the model again."
            )
        return where(is_known(x), lookup(x, keys[codes], codes * 1.0, unseen), missing)

    def _levels(self, j: int) -> Levels:
        if j not in self.schema.categories:
            truths = _spelt_truths([(False, 0), (True, 1)])
            return Levels(self.names[j], truths, np.inf, np.nan)
        levels = enumerate(_own_levels(self.schema, j))
        known = [(level, code) for code, level in levels if level is not None]
        exact: dict[str, float] = {str(level): code for level, code in known}
        if len(exact) < len(known) or any(isinstance(v, bytes) for v, _ in known):
            raise ValueError(
                f"Column {self.names[j]!r} has levels that are bytes, or are spelt "
                "alike. Convert them to text, and fit the model again."
            )
        # Beside a missing value, pandas spells the interval (0, 3] as (0.0, 3.0].
        for v, code in known:
            if isinstance(getattr(v, "left", None), Real):
                exact.setdefault(
                    str(type(v)(1.0 * v.left, 1.0 * v.right, v.closed)), code
                )
        if self.schema.kinds[j] == "boolean":
            exact = _spelt_truths(known)
        return Levels(self.names[j], exact, *self._other_codes(j))


def _spelt_truths(codes: list[tuple[Any, int]]) -> dict[str, float]:
    """Databases hold booleans as words or as numbers."""
    return {str(kind(v)): code for v, code in codes for kind in (bool, int, float)}


def is_known(x: Value) -> Value:
    return x <= np.inf


def cycle(schema: Schema, j: int, seconds: Value) -> Value:
    """Return the column that the schema appends at ``j``, from its source's seconds."""
    source, kind = schema.cycles[j - len(schema.kinds)]
    if source in schema.utc_offsets:
        seconds = seconds + step(seconds, *schema.utc_offsets[source])
    return CYCLES[kind](seconds)


def _seconds(text: Node) -> Value:
    """Read an ISO 8601 date. A word is missing, and other text is infinite."""

    def fits(*patterns: str) -> Node:
        return Node("fits", text, data=[p.replace("#", "[0-9]") for p in patterns])

    def digits(are_there: Node, start: int, length: int = 2) -> Value:
        places = range(start, start + length)
        return where(are_there, Node("digits", text, data=places), 0)

    is_date = fits(_DATE, _CLOCK, f"{_CLOCK}Z", f"{_CLOCK}[-:+]*[0-9Z]")
    # Years start in March here, so that a leap day is the last.
    month = digits(is_date, 5)
    year = digits(is_date, 0, 4) - where(is_early := month < 3, 1, 0)
    days = np.floor((153 * (month + where(is_early, 9, -3)) + 2) / 5)
    days += np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    days += 365 * year + digits(is_date, 8) - 719469

    has_clock, minute = fits(f"{_CLOCK}*"), "#" + "?" * 15
    minutes = 60 * digits(has_clock, 11) + digits(has_clock, 14)
    zone = sum(
        60 * digits(is_it, -len(form)) + (len(form) > 2) * digits(is_it, -2)
        for form in ("##", "####", "##:##")
        for is_it in [fits(f"{minute}*[-+]{form}")]
    )
    minutes += where(fits(f"{minute}*-*"), zone, 0 - zone)
    whole = 86400 * days + 60 * minutes + digits(fits(f"{minute}:##*"), 17)
    microseconds = sum(
        10 ** (5 - k) * digits(fits(f"{minute}???.#{'#' * k}*"), 20 + k, 1)
        for k in range(6)
    )
    return where(
        is_date, whole + microseconds / 1e6, where(fits("*#*"), np.inf, np.nan)
    )
