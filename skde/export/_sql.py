"""A Chebyshev model as one SQL query."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skde._data import Schema
from skde._utils import feature_names
from skde.chebyshev import DEChebyshevClassifier, DEChebyshevRegressor
from skde.chebyshev.model._cells import Cells, level_numbers
from skde.chebyshev.model._description import (
    linear_predictors,
    predictions,
    probabilities,
)
from skde.chebyshev.model._expression import Node, Value, in_order, only_nodes
from skde.export._select import Part, Select, quoted, trimmed

#: SQLite's limit. Where the table itself is nearly so wide, small parts do not help.
_MAX_COLUMNS, _FEWEST_TERMS = 2000, 100


def to_sql(
    model: Any,
    table: str | tuple[str, ...],
    *,
    keep: str | Sequence[str] = (),
    offset: str | Sequence[str] | None = None,
) -> str:
    """Return a query that predicts each row of a table, in SQLite or DuckDB.

    The :doc:`guide </sql>` says how the table must hold each kind of column.

    Parameters
    ----------
    model : DEChebyshevRegressor or DEChebyshevClassifier
        A fitted model, or a fitted search or a one-step pipeline around one.
    table : str or tuple of str
        The name of a table or view, or its schema and name. Its columns are named as in
        training, or else ``x0``, ``x1`` and so on. Those not in use may be absent.
    keep : str or sequence of str, default=()
        Columns to return first, such as a key.
    offset : str or sequence of str, default=None
        The column that holds the offset, or one for each linear predictor. None is
        zero.

    Returns
    -------
    str
        One ``SELECT``. After ``keep``, it returns ``prediction``, or ``prediction_0``
        and so on for several targets, or ``probability_<label>`` for each class.

    Examples
    --------
    >>> import sqlite3
    >>> from skde import DEChebyshevRegressor
    >>> from skde.export import to_sql
    >>> model = DEChebyshevRegressor(1, alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE new AS SELECT 1.5 AS x0")
    >>> round(database.execute(to_sql(model, "new")).fetchone()[0], 6)
    4.0
    >>> database.close()
    """
    estimator = _estimator(model)
    function, features = estimator.model_, feature_names(estimator)
    n_outputs, schema = function.coef.shape[1], function.schema
    if "ticks" in schema.kinds:
        raise ValueError(
            "This stored model does not record which of its columns held times, which "
            "SQL must know. Fit the model again."
        )
    path, keep = _names(table, "table"), _names(keep, "keep")
    offsets = [] if offset is None else _names(offset, "offset")
    if not path:
        raise ValueError(
            f"table must be a name, or a schema and a name, got {table!r}."
        )
    # A shift of all the classes would change nothing.
    counts = {n_outputs, n_outputs if is_classifier(estimator) else 1}
    if offset is not None and len(offsets) not in counts:
        raise ValueError(
            f"offset must name {' or '.join(map(str, sorted(counts)))} column(s), one "
            f"per target or, of more than two, per class, got {offset!r}."
        )
    labels = _labels(estimator)
    _check_distinct([*dict.fromkeys([*features, *keep, *offsets])])
    for label in labels:
        _check_distinct([*keep, label])
    is_text = [_is_text(schema, j) for j in range(len(features))]
    sums = linear_predictors(function, Cells(schema, features, is_text))
    # The rest reads the sums and the offsets as a row of its own.
    row = [Node("number", data=i) for i in range(n_outputs + len(offsets))]
    outputs = predictions(function, row, row[n_outputs:] * n_outputs)
    outputs = probabilities(outputs) if is_classifier(estimator) else outputs
    reads = {
        node.data: _cell(features[node.data], node.op, schema.kinds[node.data])
        for node in in_order(sums)
        if not node.args
    }

    size = max((len(each.args) for each in only_nodes(sums)), default=1)
    while True:
        select = Select()
        kept = [select.store(Part(f"t.{quoted(name)}")) for name in keep]
        given = [select.store(_cell(name)) for name in offsets]
        cells = {j: select.store(part) for j, part in sorted(reads.items())}
        totals = _in_parts(select, sums, cells, size)
        parts = kept + select.print(outputs, dict(enumerate(totals + given)))
        width = max(map(len, select.columns(parts)))
        if width <= _MAX_COLUMNS or size <= _FEWEST_TERMS:
            return select.text(path, list(zip(keep + labels, parts, strict=True)))
        # The raw cells are carried along, and the other columns grow with the terms.
        share = (_MAX_COLUMNS - len(reads)) / max(width - len(reads), 1)
        size = max(int(size * min(0.8 * share, 0.5)), _FEWEST_TERMS)


def _in_parts(
    select: Select, sums: list[Value], cells: dict[int, Part], size: int
) -> list[Part]:
    """Add up so many terms at a time, each part from the raw cells after the last."""
    if not only_nodes(sums):
        return [select.store(part) for part in select.print(sums, cells)]
    terms, totals = sums[0].args, [each.data[0] for each in sums]
    for start in range(0, len(terms), size):
        own = slice(start, start + size)
        partial_sums = [
            total + Node("sum", *terms[own], data=(0, each.data[1][own]))
            for total, each in zip(totals, sums, strict=True)
        ]
        cells = {j: replace(x, step=len(select.steps)) for j, x in cells.items()}
        stored = [select.store(part) for part in select.print(partial_sums, cells)]
        totals = [Node("number", data=~t) for t in range(len(sums))]
        cells |= {~t: part for t, part in enumerate(stored)}
    return stored


def _estimator(model: Any) -> Any:
    if isinstance(model, DEChebyshevRegressor | DEChebyshevClassifier):
        check_is_fitted(model)
        return model
    if isinstance(model, Pipeline) and len(model) == 1:
        return _estimator(model[0])
    if isinstance(model, FrozenEstimator):
        return _estimator(model.estimator)
    if hasattr(model, "best_estimator_"):
        return _estimator(model.best_estimator_)
    raise TypeError(
        "to_sql takes a fitted DEChebyshevRegressor or DEChebyshevClassifier, alone or "
        f"in a refitted search or a pipeline of one step, got {type(model).__name__}. "
        "to_onnx takes stacks and longer pipelines."
    )


def _labels(estimator: Any) -> list[str]:
    if is_classifier(estimator):
        return [f"probability_{label}" for label in estimator.classes_]
    n_targets = estimator.model_.coef.shape[1]
    return ["prediction" + f"_{t}" * (n_targets > 1) for t in range(n_targets)]


def _names(given: Any, parameter: str) -> list[str]:
    is_many = hasattr(given, "__iter__") and not isinstance(given, str)
    names = list(given) if is_many else [given]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{parameter} must be one name or several, got {given!r}.")
    return names


def _check_distinct(names: list[str]) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        # Like bytes, the databases know only the case of ASCII.
        if (key := name.encode().lower()) in seen:
            raise ValueError(
                f"SQL cannot tell the columns {seen[key]!r} and {name!r} apart, even "
                "by case. Rename one of them."
            )
        seen[key] = name


def _is_text(schema: Schema, j: int) -> bool:
    """Dates and booleans are, since only as text do the databases agree on them."""
    has_words = j in schema.categories and level_numbers(schema, j) is None
    return has_words or schema.kinds[j] in ("date", "boolean")


def _cell(name: str, op: str = "number", kind: str = "number") -> Part:
    # Without the alias, SQLite would take a name that the table lacks for a string.
    cell = f"CAST(t.{quoted(name)} AS {'TEXT' if op == 'text' else 'DOUBLE'})"
    return Part(trimmed(cell) if kind == "date" else cell)
