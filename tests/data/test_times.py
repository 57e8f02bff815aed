"""Every form of the same dates and durations gives the same numbers."""

from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skde._data import as_numbers, read_columns

DATES = [datetime(1931, 5, 1), datetime(1970, 1, 1), datetime(2024, 3, 1)]
DURATIONS = [timedelta(days=-14), timedelta(), timedelta(days=7000)]
SECONDS = {
    "date": [moment.replace(tzinfo=UTC).timestamp() for moment in DATES],
    "duration": [length.total_seconds() for length in DURATIONS],
}
NUMBERS = [1, 2, 3]
FINE = ["s", "ms", "us", "ns"]
EAST = timezone(timedelta(hours=5, minutes=30))


def forms(cells, code, units):
    """Yield one column in many containers and units."""
    array = np.array(cells, f"{code}8[us]")
    yield from (cells, tuple(cells), np.array(cells), pd.Series(cells, dtype=object))
    yield from (pl.Series(cells), pd.Series(cells).astype("category"))
    for unit in units:
        cast = array.astype(f"{code}8[{unit}]")
        yield from (cast, list(cast))
        if unit in FINE:
            series = pd.Series(cast, index=[5, 3, 4])
            yield from (series, list(series), pd.Index(cast))
        if unit in FINE[1:]:
            yield pl.Series(cast)


def zoned():
    aware = [moment.replace(tzinfo=UTC).astimezone(EAST) for moment in DATES]
    yield from (aware, pd.Series(aware), list(pd.Series(aware)), pd.Index(aware))
    yield pl.Series(DATES).dt.replace_time_zone("UTC").dt.convert_time_zone("Etc/GMT-9")


COLUMNS = [
    *(("date", form) for form in forms(DATES, "M", ["M", "D", "h", *FINE])),
    *(("date", form) for form in forms([d.date() for d in DATES], "M", [])),
    *(("date", form) for form in zoned()),
    *(("duration", form) for form in forms(DURATIONS, "m", ["W", "D", "m", *FINE])),
]


def assert_counts(values, expected, kinds):
    before = repr(values)
    counted = as_numbers(values)
    if np.ndim(expected) == 2:
        found = {j: column.kind for j, column in enumerate(read_columns(values))}
        assert {j: kind for j, kind in found.items() if kind in SECONDS} == kinds
    assert_array_equal(counted, np.array(expected, dtype=float), strict=True)
    assert repr(values) == before


@pytest.mark.parametrize(("kind", "column"), COLUMNS)
def test_alone_and_beside_numbers(kind, column):
    assert_counts(column, SECONDS[kind], {0: kind})
    expected = np.column_stack([NUMBERS, SECONDS[kind]])
    rows = [list(row) for row in zip(NUMBERS, column, strict=True)]
    frame = pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame
    tables = [rows, np.array(rows, dtype=object), frame({"a": NUMBERS, "b": column})]
    for table in tables:
        assert_counts(table, expected, {1: kind})


def test_multiples_of_a_unit():
    """pandas cannot hold these."""
    column = np.array(DATES, "M8[10s]")
    for form in (column, list(column)):
        assert_counts(form, SECONDS["date"], {0: "date"})


def test_tables_of_times():
    dates = np.array([DATES, DATES[::-1]], "M8[ns]").T
    expected = np.column_stack([SECONDS["date"], SECONDS["date"][::-1]])
    for table in (dates, list(dates), pd.DataFrame(dates, columns=["a", "b"])):
        assert_counts(table, expected, {0: "date", 1: "date"})
    columns = {"a": DURATIONS, "b": [True, None, False], "c": DATES}
    expected = np.column_stack([SECONDS["duration"], [1, np.nan, 0], SECONDS["date"]])
    for table in (pd.DataFrame(columns), pl.DataFrame(columns)):
        assert_counts(table, expected, {0: "duration", 2: "date"})


def test_nullable_numbers_beside_dates():
    columns = {"a": DATES, "b": [1, None, 3], "c": [True, None, False]}
    expected = np.column_stack([SECONDS["date"], [1, np.nan, 3], [1, np.nan, 0]])
    assert_counts(pd.DataFrame(columns).convert_dtypes(), expected, {0: "date"})


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("date", "timestamp[ms]"),
        ("date", "timestamp[us, tz=UTC]"),
        ("date", "date32"),
        ("duration", "duration[ns]"),
    ],
)
def test_arrow_columns(kind, dtype):
    cells = DATES if kind == "date" else DURATIONS
    column = pd.Series([*cells, None]).astype(f"{dtype}[pyarrow]")
    expected = np.array([*SECONDS[kind], np.nan])
    assert_counts(column, expected, {0: kind})
    assert_counts(column.to_frame(), expected[:, None], {0: kind})


def test_fractions_round_alike_from_any_unit(rng):
    ticks = rng.integers(-2 * 10**12, 2 * 10**12, 500)
    expected = as_numbers(ticks.astype("M8[ms]"))
    np.testing.assert_allclose(expected, ticks / 1000, rtol=3e-16)
    for unit in ("us", "ns"):
        cast = ticks.astype("M8[ms]").astype(f"M8[{unit}]")
        for form in (cast, list(pd.Series(cast)), cast.astype("M8[us]").tolist()):
            assert_counts(form, expected, {0: "date"})


@pytest.mark.parametrize(
    ("value", "seconds", "kind"),
    [
        (date(1970, 1, 2), 86_400, "date"),
        (np.datetime64("1971"), 365 * 86_400, "date"),
        (datetime(9999, 1, 1), datetime(9999, 1, 1, tzinfo=UTC).timestamp(), "date"),
        (pd.Timestamp("1970-01-01 01:00:01+01:00"), 1, "date"),
        (pd.Timedelta(1, "ns"), 1e-9, "duration"),
        (np.timedelta64(1, "ps"), 1e-12, "duration"),
        (np.timedelta64(1, "fs"), 1e-15, "duration"),
        (np.timedelta64(-25 * 10**17, "as"), -2.5, "duration"),
    ],
)
def test_scalars(value, seconds, kind):
    assert_counts(value, seconds, {0: kind})


def test_a_flat_list_of_several_kinds_is_a_row():
    row = [3, date(1970, 1, 2), np.array(2, "m8[m]")]
    for form in (row, tuple(row)):
        assert_counts(form, [3, 86_400, 120], {})
    assert_counts([row], [[3, 86_400, 120]], {1: "date", 2: "duration"})


@pytest.mark.parametrize(
    "missing", [None, np.nan, pd.NaT, pd.NA, np.datetime64("NaT", "s")], ids=repr
)
def test_missing_cells(missing):
    rows = [[DATES[1], missing, 1], [missing, timedelta(seconds=2), missing]]
    expected = [[0, np.nan, 1], [np.nan, 2, np.nan]]
    assert_counts(rows, expected, {0: "date", 1: "duration"})


@pytest.mark.parametrize(("kind", "code"), [("date", "M"), ("duration", "m")])
def test_missing_values_in_typed_columns(kind, code):
    array = np.array([1000, "NaT"], f"{code}8[ms]")
    columns = [array, pd.Series(array), pl.Series(array)]
    if kind == "date":
        columns.append(pd.Series(array).dt.tz_localize("UTC"))
    for column in columns:
        assert_counts(column, [1, np.nan], {0: kind})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([1, 2], "m8[M]"), "months"),
        ([[np.timedelta64(1, "Y")], [np.timedelta64(1, "D")]], "years"),
        ([[1, DATES[0]], [2, 5.0]], "Column 1 mixes date and number"),
        (pd.Series([DATES[0], "soon"]), "mixes date and text"),
        (np.array([DATES[0], DURATIONS[0]]), "mixes date and duration"),
        (pd.period_range("2020", periods=2, freq="M").to_frame(), "Period"),
        ([[pd.DateOffset(months=1)]], "DateOffset"),
        (pl.DataFrame({"a": [1.0], "b": [time(9)]}), "A time is neither"),
    ],
)
def test_what_cannot_be_counted(values, cause):
    with pytest.raises(ValueError, match=cause):
        as_numbers(values)


@pytest.mark.parametrize(
    "values",
    [2.5, [], np.ones((3, 2)), sparse.eye(3), pl.DataFrame({"a": [1.0], "b": [2]})],
)
def test_numbers_are_returned_as_they_are(values):
    assert as_numbers(values) is values
