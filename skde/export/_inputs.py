"""From a user's table to the arrays that a graph is fed."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.utils import check_array

from skde._data import is_frame, is_numeric, read_columns


def picks_columns(model: Any) -> bool:
    parts = model, *model.get_params().values()
    return any(isinstance(part, ColumnTransformer) for part in parts)


def read_inputs(model: Any, X: Any) -> dict[str, NDArray[Any]]:
    """Return one matrix, or a column by each name if their types or names matter."""
    is_framed = is_frame(X)
    if not is_framed and (is_numeric(X) or not read_columns(X)):
        floats = [np.float64, np.float32]
        return {"X": check_array(X, dtype=floats, ensure_all_finite=False)}
    columns = read_columns(X)
    dtypes = nw.from_native(X).schema.dtypes() if is_framed else [None] * len(columns)
    arrays = [_as_input(*each)[:, None] for each in zip(columns, dtypes, strict=True)]
    has_text = any(x.dtype == object for x in arrays)
    if not (has_text or (is_framed and picks_columns(model))):
        return {"X": np.hstack(arrays)}
    names = [str(c.name) if is_framed else f"x{c.name}" for c in columns]
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"ONNX needs a different name for each column, got {names}.")
    return dict(zip(names, arrays, strict=True))


def _as_input(column: Any, dtype: Any) -> NDArray[Any]:
    if column.values.dtype == np.float32 or dtype == nw.Float32:
        return column.numbers().astype(np.float32)
    if column.kind == "empty":
        is_text = dtype in (nw.String, nw.Object, nw.Categorical, nw.Enum)
    else:
        is_text = column.kind == "text" or column.holds_objects
    if not is_text:
        return column.numbers()
    # Beside a missing value, pandas would spell the interval (0, 3] as (0.0, 3.0].
    declared = {None: ""} | {level: str(level) for level in column.order or ()}
    words = [declared.get(value, str(value)) for value in column.values]
    return np.array(words, object)[column.rows]
