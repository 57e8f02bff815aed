"""How each column of a table is read, as learnt from the training rows."""

import warnings
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from skde._data._columns import (
    Column,
    as_matrix,
    check_floats,
    has_names,
    is_frame,
    is_missing,
    is_numeric,
    read_columns,
)
from skde._data._cycles import CYCLES, utc_offsets
from skde._data._levels import (
    frequent_levels,
    match_levels,
    match_spellings,
    warn_of_new_levels,
)
from skde._data._text import check_ambiguity, parse_dates, read_dates
from skde._data._times import date_at, to_standard
from skde._utils import Floats, Ints, Mask, refuse_masks

MAX_LEVELS = 30_000
#: The label of the level that the infrequent values share.
INFREQUENT = "(infrequent)"


@dataclass(eq=False)
class Schema:
    """How a fitted estimator turns a raw table into numbers, one for each cell.

    Dates and durations become seconds, and a level its index in ``categories``. NaN
    stands for a missing number, and for a level that has no index. The
    :doc:`guide </tables>` gives the rules.

    Parameters
    ----------
    kinds : list of str
        What each column held in training: ``"number"``, ``"boolean"``, ``"text"``,
        ``"date"``, ``"duration"`` or ``"empty"``. Stored models that did not record it
        have ``"any"``, which counts a frame's times in seconds, or ``"ticks"``, which
        counts all times in the unit that they come in.
    categories : dict
        The levels of each categorical column, by its index. None is a missing value.
    infrequent : dict
        For each column whose infrequent values share a level, which new values join:
        that level's index.
    novelty : dict
        For each column with many values that came once or were pooled, their share of
        the training rows. It is about the chance that a row brings a new level.
    missing_words : dict or None
        If it is a dict, text stands for the number that it spells, and these words,
        listed by column, for a missing one.
    fill_values : dict
        The numbers that stand for a missing one, such as -999, by column.
    ordered : list of int
        The columns whose levels are in a declared order, and so have a rank.
    cycles : list of tuple
        The columns that follow the table's own: for each, the index of a column of
        dates, and ``"hour"``, ``"weekday"`` or ``"time of year"``, which is in days.
    utc_offsets : dict
        For each column of dates with a time zone, in whose local time its cycles are:
        the instants at which the offset changes, and each offset in turn.
    """

    kinds: list[str]
    categories: dict[int, NDArray[np.object_]] = field(default_factory=dict)
    infrequent: dict[int, int] = field(default_factory=dict)
    novelty: dict[int, float] = field(default_factory=dict)
    missing_words: dict[int, list[str]] | None = None
    fill_values: dict[int, Floats] = field(default_factory=dict)
    ordered: list[int] = field(default_factory=list)
    cycles: list[tuple[int, str]] = field(default_factory=list)
    utc_offsets: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        X: Any,
        counted: Mask,
        categorical: Any = "from_dtype",
        max_levels: int | None = MAX_LEVELS,
        accept_sparse: Any = False,
    ) -> tuple[Self, Any]:
        """Return the schema of the ``counted`` rows of ``X``, and ``X`` as numbers.

        ``categorical`` is a Chebyshev model's ``categorical_features``. Without
        ``max_levels`` every value has a level of its own, however rare.
        """
        by_dtype = isinstance(categorical, str) and categorical == "from_dtype"
        schema = cls([], missing_words={} if categorical is None else None)
        is_plain = by_dtype or categorical is None
        if (is_plain and is_numeric(X)) or not (columns := read_columns(X)):
            X = check_floats(X, accept_sparse=accept_sparse)
            schema.kinds = ["number"] * X.shape[1]
            return schema, X
        listed = () if is_plain else _listed(categorical, [c.name for c in columns])
        for j, column in enumerate(columns):
            is_text = column.kind == "text" and categorical is not None
            is_declared = j in listed or (
                column.is_categorical and (by_dtype or is_text or column.holds_objects)
            )
            if is_text and not is_declared:
                dates, others = parse_dates(column, most_others=1)
                if dates.kind == "date" and not others:
                    columns[j], column, is_text = dates, dates, False
            if is_text or is_declared or (by_dtype and column.kind == "boolean"):
                values, rows = column.distinct()
                counts = np.bincount(rows[counted], minlength=len(values))
                if is_text and not is_declared:
                    check_ambiguity(column, counts)
                schema._learn_levels(j, column, values, counts, max_levels)
            elif column.kind == "date" and (zone := column.zone):
                schema.utc_offsets[j] = utc_offsets(zone, column.numbers())
            is_parsed = column.kind == "text" and categorical is None
            schema.kinds.append("number" if is_parsed else column.kind)
        return schema, schema._read(columns, is_frame(X), warns=False)

    def _learn_levels(
        self, j: int, column: Column, values: list[Any], counts: Ints, most: int | None
    ) -> None:
        totals = {v: n for v, n in zip(values, counts.tolist(), strict=True) if n}
        is_ordered = column.order is not None and len(column.order) <= (most or np.inf)
        if column.kind == "boolean" or is_ordered:
            # They are like numbers, beside the state of a missing one.
            totals.pop(None, None)
        if is_ordered:
            # A level that training lacks still has its neighbours to go by.
            levels = list(column.order if column.order and totals else ())
            self.ordered.append(j)
        else:
            levels = frequent_levels(totals, column.kind, most)
        if len(levels) < len(totals):
            self.novelty[j] = 1 - sum(totals[v] for v in levels) / sum(totals.values())
            self.infrequent[j] = len(levels)
            levels.append(INFREQUENT)
        elif most is None and totals:
            self.novelty[j] = float(np.sum(counts == 1) / counts.sum())
        self.categories[j] = np.fromiter(map(to_standard, levels), object)

    @property
    def sources(self) -> Ints:
        """For each column that :meth:`transform` gives, the table's that it is from."""
        return np.array([*range(len(self.kinds)), *(j for j, _ in self.cycles)])

    @property
    def levels(self) -> dict[int, NDArray[np.object_]]:
        """The ``categories``, and the weekdays of any cycle."""
        cycles = enumerate(self.cycles, len(self.kinds))
        return self.categories | {
            j: np.array(levels, object)
            for j, (_, kind) in cycles
            if (levels := CYCLES[kind].levels)
        }

    def kind_of(self, j: int) -> str:
        if j < len(self.kinds):
            return self.kinds[j]
        return "text" if j in self.levels else "number"

    def names(self, features: list[str]) -> list[str]:
        """Return the names of the table's columns, followed by those of the cycles."""
        return [*features, *(f"{features[j]} ({kind})" for j, kind in self.cycles)]

    def local_time(self, j: int, seconds: Floats) -> Floats:
        if j not in self.utc_offsets:
            return seconds
        changes, offsets = self.utc_offsets[j]
        return seconds + offsets[changes.searchsorted(seconds, "right")]

    def with_cycles(self, X: Floats) -> Floats:
        """Return the table's own columns, as numbers, followed by the cycles."""
        cycles = [CYCLES[kind](self.local_time(j, X[:, j])) for j, kind in self.cycles]
        return np.column_stack([X, *cycles]) if cycles else X

    def transform(self, X: Any, accept_sparse: Any = False) -> Any:
        """Return the rows of ``X``, whose columns are those of training, as numbers."""
        is_plain = not self.categories and set(self.kinds) <= {"number", "any", "ticks"}
        if is_plain and (matrix := as_matrix(X)) is not None:
            return self.without_fill_values(check_floats(matrix))
        if (is_plain and is_numeric(X)) or not (columns := read_columns(X)):
            X = check_floats(X, accept_sparse=is_plain and accept_sparse)
            return self.without_fill_values(X)
        if len(columns) != len(self.kinds):
            raise ValueError(
                f"X has {len(columns)} features, but the model is expecting "
                f"{len(self.kinds)} features as input."
            )
        X = self._read(columns, is_frame(X), warns=self.missing_words is None)
        return self.with_cycles(self.without_fill_values(X))

    def read_values(self, j: int, name: str, values: Any) -> Floats:
        """Return some values of one column, which may be a cycle, as numbers."""
        if np.ndim(values) != 1 or not len(values):
            raise ValueError(f"Column {name!r} needs a list of values, got {values!r}.")
        column = read_columns([[value] for value in values])[0]._replace(name=name)
        kinds = list(map(self.kind_of, range(j + 1)))
        own = replace(self, kinds=kinds, categories=self.levels)
        if j not in own.categories:
            return check_floats(own._numbers(j, column, True), ensure_2d=False)
        codes = own._codes(j, column, False)
        for value, code in zip(values, codes, strict=True):
            if np.isnan(code) and not is_missing(value):
                raise ValueError(f"Column {name!r} has no level {value!r}.")
        return codes

    def decode(self, j: int, x: Floats) -> list[Any]:
        """Return the levels or times that numbers stand for, and None for NaN."""
        kind, levels = self.kind_of(j), self.levels.get(j)

        def decoded(value: float) -> Any:
            if levels is not None:
                return levels[int(value)]
            if kind == "date":
                return date_at(value, has_zone=j in self.utc_offsets)
            return timedelta(seconds=value) if kind == "duration" else value

        return [None if value != value else decoded(value) for value in x.tolist()]

    def without_fill_values(self, X: Floats) -> Floats:
        """Return rows of numbers with NaN in place of the ``fill_values``."""
        X = X.copy() if self.fill_values else X
        for j, values in self.fill_values.items():
            X[(X[:, j, None] == values).any(axis=1), j] = np.nan
        return X

    def _read(self, columns: list[Column], is_framed: bool, warns: bool) -> Floats:
        parts = [
            self._codes(j, column, warns)
            if j in self.categories
            else self._numbers(j, column, is_framed)
            for j, column in enumerate(columns)
        ]
        return check_floats(np.array(parts).T)

    def _numbers(self, j: int, column: Column, is_framed: bool) -> Floats:
        kind = self.kinds[j]
        if kind == column.kind == "number" and column.values.dtype != object:
            return column.values.astype(np.float64, copy=False)
        if kind == "empty":
            return np.full(len(column.values[column.rows]), np.nan)
        counts_ticks = kind == "ticks" or (kind == "any" and not is_framed)
        if counts_ticks and column.values.dtype.kind in "mM":
            return column.values.astype(np.float64)
        if column.kind == "text" and kind == "date":
            column = read_dates(column)
        elif column.kind == "text" and self.missing_words is not None:
            words = self.missing_words.get(j, ())
            values = [None if value in words else value for value in column.values]
            column = column._replace(kind="number", values=np.array(values, object))
        if kind not in ("any", "ticks"):
            column.check_kind(kind)
        if column.kind == "date" and any(source == j for source, _ in self.cycles):
            _check_zone(column, j in self.utc_offsets)
        try:
            return column.numbers()
        except (TypeError, ValueError) as error:
            error.args = (f"Column {column.name!r} cannot be read: {error}",)
            raise

    def _codes(self, j: int, column: Column, warns: bool) -> Floats:
        (values, rows), levels = column.distinct(), self.categories[j].tolist()
        if self.missing_words is None:
            codes = match_levels(column, values, levels, self.kinds[j])
        else:
            codes = match_spellings(values, levels)
        if not np.isnan(codes).any():
            return codes[rows]
        is_present = np.array([value is not None for value in values], bool)
        is_new = np.isnan(codes) & is_present
        # Where many values were infrequent in training, a few new ones are no surprise.
        is_surprise = self.novelty.get(j, 0) ** np.count_nonzero(is_new[rows]) < 0.01
        if warns and is_surprise and (is_new == is_present).all():
            warn_of_new_levels(column, values[is_new.argmax()], levels)
        return np.where(is_new, self.infrequent.get(j, np.nan), codes)[rows]


def read_new_rows(
    estimator: Any, schema: Schema, X: Any, accept_sparse: Any = False
) -> Any:
    """Check the columns of rows to predict against training's, and read them."""
    refuse_masks(X=X)
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and has_names(X, names):
        return schema.transform(X, accept_sparse)
    if is_frame(X) or np.ndim(X if hasattr(X, "ndim") else np.array(X, object)) == 2:
        # A wrong name or count explains more than the values that it leaves unread.
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return schema.transform(X, accept_sparse)


def _check_zone(column: Column, had_zone: bool) -> None:
    if had_zone != (column.zone is not None):
        now, then = ("no", "one") if had_zone else ("a", "none")
        warnings.warn(
            f"Column {column.name!r} has {now} time zone, where training had {then}. "
            "Dates without one are taken for UTC, which may shift their hours.",
            stacklevel=2,
        )


def _listed(categorical: Any, names: list[Any]) -> set[int]:
    """Return the indices of the columns that a list or a mask picks."""
    index: dict[Any, int] = {j: j for j in range(len(names))}
    index |= {name: j for j, name in enumerate(names) if isinstance(name, str)}
    keys = np.asarray(categorical)
    if keys.dtype == bool and keys.shape == (len(names),):
        return set(np.flatnonzero(keys).tolist())
    if keys.ndim != 1 or keys.dtype == bool or not set(categorical) <= set(index):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or the names, numbers or "
            f"mask of some of the {len(names)} columns, got {categorical!r}."
        )
    return {index[key] for key in categorical}
