"""Split any table into columns, each of one kind, whatever library it came from."""

from collections import defaultdict
from datetime import time, tzinfo
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skde._data._times import DATES, DURATIONS, seconds, seconds_of
from skde._utils import Floats, Ints

_CATEGORIES = nw.Categorical, nw.Enum
_KINDS = {"M": "date", "m": "duration", "b": "boolean"}
_TYPES = {
    "date": DATES,
    "duration": DURATIONS,
    "text": (str, bytes),
    "boolean": (bool, np.bool_),
}
# The types of pandas go by name, since it may not be installed.
_MISSING = {"NoneType", "NAType", "NaTType"}
_UNCOUNTABLE = {"Period", "BaseOffset", "relativedelta", time.__name__}
#: From so many rows, a frame's library finds the distinct values faster than Python.
_MANY_ROWS = 2000


class Column(NamedTuple):
    """A column's cells are ``values[rows]``. Objects are listed once each."""

    name: str | int
    #: "number", "boolean", "text", "date", "duration", or "empty" if all are missing.
    kind: str
    values: NDArray[Any]
    rows: Ints | slice = slice(None)
    is_categorical: bool = False
    #: The levels of an ordered category.
    order: list[Any] | None = None
    #: One of its dates as it was given, since ``values`` may have lost the time zone.
    example: Any = None

    @property
    def zone(self) -> tzinfo | None:
        first = next((value for value in self.values if value is not None), None)
        return getattr(self.example or first, "tzinfo", None)

    @property
    def holds_objects(self) -> bool:
        """Whether its values are of no known kind, as intervals are."""
        kinds = Number, np.bool_, type(None)
        is_boxed = self.kind == "number" and self.values.dtype == object
        return is_boxed and not all(isinstance(v, kinds) for v in self.values)

    def distinct(self) -> tuple[list[Any], Ints]:
        """Return the different values, with None for missing, and each row's index."""
        if not isinstance(self.rows, slice):
            return self.values.tolist(), self.rows
        values, rows = np.unique(self.values, return_inverse=True)
        if self.kind in ("date", "duration"):
            values = values.astype(f"{values.dtype.kind}8[us]")
        return [None if is_missing(v) else v for v in values.tolist()], rows

    def check_kind(self, expected: str) -> None:
        kinds = {self.kind, expected}
        if len(kinds) > 1 and "empty" not in kinds and kinds != {"number", "boolean"}:
            found, fitted = (k + "s" * (k != "text") for k in (self.kind, expected))
            known = [value for value in self.distinct()[0] if value is not None]
            example = next((v for v in known if isinstance(v, str)), known[0])
            raise ValueError(
                f"Column {self.name!r} holds {found}, such as {example!r}, but the "
                f"model was fitted on {fitted} there."
            )

    def numbers(self) -> Floats:
        """Return the cells as numbers or seconds, with NaN for missing."""
        values, is_time = self.values, self.kind in ("date", "duration")
        if values.dtype != object:
            return seconds(values) if is_time else values.astype(np.float64)
        found = [
            np.nan if v is None else seconds_of(v) if is_time else _number(v)
            for v in values
        ]
        return np.array(found, np.float64)[self.rows]


def _number(value: Any) -> float:
    if _UNCOUNTABLE & {base.__name__ for base in type(value).__mro__}:
        raise ValueError(
            f"A {type(value).__name__} is neither an instant nor a fixed length of "
            "time. Convert it to a date, a duration or a number."
        )
    return float(value)


def is_missing(value: Any) -> bool:
    return type(value).__name__ in _MISSING or value != value


def is_frame(X: Any) -> bool:
    # To wrap a frame in narwhals takes longer than to predict one row.
    if is_pandas_dataframe(X) or is_polars_dataframe(X):
        return True
    if isinstance(X, np.ndarray | list):
        return False
    wrapped = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(wrapped, nw.DataFrame)


def has_names(X: Any, names: NDArray[Any]) -> bool:
    """Tell quickly that a frame has just these columns. False may mean unknown."""
    if is_pandas_dataframe(X):
        return X.columns.tolist() == names.tolist()
    return is_polars_dataframe(X) and X.columns == names.tolist()


def is_numeric(X: Any, booleans: bool = False) -> bool:
    """Tell, from the dtypes alone, that every column holds plain numbers."""
    if sparse.issparse(X):
        return True
    if not is_frame(X):
        return np.asarray(X).dtype.kind in "iufc" + "b" * booleans
    return all(
        dtype.is_integer() or dtype.is_float() or (booleans and dtype == nw.Boolean)
        for dtype in nw.from_native(X).schema.dtypes()
    )


def as_matrix(X: Any) -> NDArray[Any] | None:
    """Return a table of plain numbers as an array, if that can be done at once."""
    if is_pandas_dataframe(X):
        dtypes = set(X.dtypes.tolist())
        is_plain = all(isinstance(d, np.dtype) and d.kind in "iuf" for d in dtypes)
        return X.to_numpy(np.float64) if is_plain and dtypes else None
    if is_polars_dataframe(X):
        dtypes = set(X.dtypes)
        is_plain = all(d.is_float() or d.is_integer() for d in dtypes)
        return X.to_numpy() if is_plain and dtypes else None
    return X if type(X) is np.ndarray and X.dtype.kind in "iuf" else None


def check_floats(X: Any, **options: Any) -> Any:
    """Return doubles that are finite or NaN. ``check_array`` is slow for one row."""
    is_ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2
    if is_ready and X.size and not np.isinf(X).any():
        return X
    return check_array(
        X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X", **options
    )


def read_columns(X: Any) -> list[Column]:
    """Return the columns, or none if ``X`` is no table, which validation explains."""
    if not is_frame(X):
        table = _as_array(X)
        if table.ndim != 2:
            return []
        return [_from_array(j, column) for j, column in enumerate(table.T)]
    frame, arrays = nw.from_native(X), _numpy_columns(X)
    return [
        _from_array(name, arrays[j])
        if j in arrays
        else _from_series(frame.get_column(name))
        for j, name in enumerate(frame.columns)
    ]


def _numpy_columns(X: Any) -> dict[int, NDArray[Any]]:
    """Return the numeric columns by place, much faster than one by one in narwhals."""
    if is_polars_dataframe(X):
        return {
            j: series.to_numpy()
            for j, series in enumerate(X.get_columns())
            if series.dtype.is_float() or series.dtype.is_integer()
        }
    places, arrays = defaultdict(list), dict[int, NDArray[Any]]()
    for j, dtype in enumerate(X.dtypes.tolist() if is_pandas_dataframe(X) else ()):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            places[dtype].append(j)
    for own in places.values():
        arrays.update(zip(own, X.take(own, axis=1).to_numpy().T, strict=True))
    return arrays


def as_numbers(values: Any) -> Any:
    """Return a scalar, a column or a table with its times in seconds.

    A flat list is converted cell by cell, since it may be a row of several kinds.
    """
    if is_numeric(values):
        return values
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_series(series).numbers()
    if columns := read_columns(values):
        return np.column_stack([column.numbers() for column in columns])
    array = _as_array(values)
    if isinstance(values, list | tuple):
        return as_numbers(array[None])[0]
    return _from_array(0, array.ravel()).numbers().reshape(array.shape)


def _as_array(values: Any) -> NDArray[Any]:
    def nested(part: Any) -> Any:
        if isinstance(part, list | tuple) or len(getattr(part, "shape", ())):
            return [nested(each) for each in part]
        return part[()] if isinstance(part, np.ndarray) else part

    # Left to itself, NumPy would turn numbers beside text or times into those.
    is_list = isinstance(values, list | tuple)
    return np.array(nested(values), dtype=object) if is_list else np.asarray(values)


def _from_series(series: Any) -> Column:
    if len(series) < _MANY_ROWS or series.dtype not in (nw.String, *_CATEGORIES):
        return _from_cells(series)
    if series.implementation.is_pandas():
        rows = series.to_native().factorize(use_na_sentinel=False)[0]
    elif series.implementation.is_polars():
        texts = series.cast(nw.String).to_native()
        distinct = texts.unique(maintain_order=True)
        rows = texts.replace_strict(distinct, np.arange(len(distinct))).to_numpy()
    else:
        return _from_cells(series)
    examples = np.zeros(rows.max() + 1, np.intp)
    examples[rows] = np.arange(len(rows))
    column = _from_cells(series[examples])
    return column._replace(rows=np.asarray(column.rows)[rows])


def _from_cells(series: Any) -> Column:
    if series.dtype not in _CATEGORIES:
        column = _from_array(series.name, series.to_numpy())
        if column.kind == "date" and getattr(series.dtype, "time_zone", None):
            return column._replace(example=series.drop_nulls()[:1].to_list()[0])
        return column
    name = series.name
    if hasattr(getattr(series.to_native(), "dtype", None), "pyarrow_dtype"):
        # narwhals finds the order of an Arrow dictionary only outside pandas.
        series = nw.from_native(series.to_frame().to_arrow())[:, 0]
    order = None
    if series.dtype == nw.Enum:
        order = list(series.dtype.categories)
    elif series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        order = series.cat.get_categories().to_list()
    column = _from_array(name, np.fromiter(series.to_list(), object))
    return column._replace(is_categorical=True, order=order)


def _from_array(name: str | int, array: NDArray[Any]) -> Column:
    if array.ndim != 1:
        raise TypeError(f"Column {name!r} holds several values in each row.")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if array.dtype.kind in "biufmM":
        is_empty = (not len(array) or array[0] != array[0]) and np.isnan(array).all()
        kind = _KINDS.get(array.dtype.kind, "number")
        return _empty(name, len(array)) if is_empty else Column(name, kind, array)
    cells = array.tolist()
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError as error:
        # Years cannot be compared with days, and have a clearer message of their own.
        for duration in (cell for cell in cells if isinstance(cell, np.timedelta64)):
            seconds(duration)
        raise TypeError(
            f"In column {name!r}, each argument must be a string, a number, a date or "
            f"a duration: {error}."
        ) from error
    values: dict[Any, int] = {}
    for cell in index:
        index[cell] = values.setdefault(None if is_missing(cell) else cell, len(values))
    rows = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    return Column(name, _kind(name, values), np.fromiter(values, object), rows)


def _empty(name: str | int, n_rows: int) -> Column:
    return Column(name, "empty", np.array([None]), np.zeros(n_rows, np.intp))


def _kind(name: str | int, values: Any) -> str:
    kinds = {
        next((k for k, bases in _TYPES.items() if issubclass(found, bases)), "number")
        for found in set(map(type, values)) - {type(None)}
    }
    if len(kinds) > 1 and kinds & {"date", "duration"}:
        raise ValueError(f"Column {name!r} mixes {' and '.join(sorted(kinds))} values.")
    return max(kinds, key=["boolean", "number", *kinds].index, default="empty")
