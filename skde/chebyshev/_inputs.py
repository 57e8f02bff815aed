"""Check users' rows, and read them as arrays of numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import validate_data

from skde._data import Schema, confirm_fill_values, find_fill_values
from skde._utils import (
    Floats,
    Ints,
    Mask,
    check_real,
    check_sample_weight,
    number_groups,
    refuse_masks,
)


@dataclass(frozen=True)
class Rows:
    """The training rows of positive weight, with one column of ``Y`` per target."""

    X: Floats
    Y: NDArray[Any]
    #: They sum to one.
    weights: Floats
    #: The same on the user's scale, which their own metric may depend on.
    given_weights: Floats
    groups: Ints | None
    schema: Schema
    #: It has a column for each target, or for each linear predictor of a classifier.
    offset: Floats
    #: Which of the user's rows these are.
    is_kept: Mask

    def scatter(self, values: Floats) -> Floats:
        """Return a value for each of the user's rows, with NaN for the others."""
        found = np.full((len(self.is_kept), *values.shape[1:]), np.nan)
        found[self.is_kept] = values
        return found

    def offset_of(self, target: int) -> Floats:
        return self.offset if self.Y.shape[1] == 1 else self.offset[:, [target]]

    def with_cycles(self, cycles: list[tuple[int, str]]) -> Self:
        schema = replace(self.schema, cycles=cycles)
        X = schema.with_cycles(self.X[:, : len(schema.kinds)])
        return replace(self, X=X, schema=schema)


def read_rows(
    estimator: Any,
    X: Any,
    y: Any,
    read_targets: Callable[[Any], NDArray[Any]],
    sample_weight: Any,
    groups: Any,
    offset: Any,
) -> Rows:
    """Check the training data, and record the columns' names in the estimator."""
    refuse_masks(X=X, y=y, groups=groups)
    validate_data(estimator, X, y, skip_check_array=True)
    Y = read_targets(y)
    check_consistent_length(X, Y)
    weights = check_sample_weight(sample_weight, len(Y))
    schema, features = Schema.learn(X, weights > 0, estimator.categorical_features)
    estimator.n_features_in_ = features.shape[1]
    kept = slice(None) if weights.all() else weights > 0
    if groups is not None:
        groups = number_groups(groups, len(Y))[kept]
        if not np.ptp(groups):
            raise ValueError(
                "groups must have at least two different values on rows of positive "
                "weight, since a whole group is left out at a time."
            )
    given = weights[kept]
    shares = given / given.max()
    Y = Y.reshape(len(Y), -1)
    X = _without_fill_values(estimator, schema, features[kept], Y[kept])
    n_outputs = Y.shape[1]
    if is_classifier(estimator):
        n_classes = len(np.unique(Y[kept]))
        n_outputs = n_classes if n_classes > 2 else 1
    offset = read_offset(estimator, offset, len(Y), n_outputs)[kept]
    shares /= shares.sum()
    return Rows(X, Y[kept], shares, given, groups, schema, offset, weights > 0)


def _without_fill_values(
    estimator: Any, schema: Schema, X: Floats, Y: NDArray[Any]
) -> Floats:
    """Record them in the schema, unless a setting speaks of every value as a number."""
    if estimator.domain is None and estimator.alpha == "auto":
        numeric = (j for j in range(X.shape[1]) if j not in schema.categories)
        found = {j: find_fill_values(X[:, j]) for j in numeric}
        if found := {j: values for j, values in found.items() if len(values)}:
            Y = 1.0 * (np.unique(Y) == Y) if is_classifier(estimator) else Y
            schema.fill_values = confirm_fill_values(found, X, Y)
    return schema.without_fill_values(X)


def read_offset(estimator: Any, offset: Any, n_rows: int, n_outputs: int) -> Floats:
    """Return it with a column for each output. None is zero."""
    if offset is None or isinstance(offset, Real):
        check_real(offset or 0, "offset", -np.inf, np.inf, "neither")
        return np.broadcast_to(float(offset or 0), (n_rows, n_outputs))
    refuse_masks(offset=offset)
    shapes: list[tuple[int, ...]] = [(n_rows, n_outputs)]
    # A shift of all the classes would change nothing.
    shapes += [(n_rows,)] * (n_outputs == 1 or not is_classifier(estimator))
    if np.shape(offset) not in shapes:
        raise ValueError(
            f"offset must have shape {' or '.join(map(str, shapes))}, with a column "
            f"per target or, of more than two, per class, got {np.shape(offset)}."
        )
    found = check_array(offset, ensure_2d=False, dtype=np.float64, input_name="offset")
    return np.broadcast_to(found.reshape(n_rows, -1), shapes[0])


def column_index(names: list[str], key: Any, setting: str) -> int:
    """Return the place of the column that a setting gives by name or by number."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    is_number = isinstance(key, int | np.integer) and not isinstance(key, bool)
    if is_number and 0 <= key < len(names):
        return int(key)
    raise ValueError(
        f"{setting} names a feature that X lacks: {key!r}. Give feature names, such as "
        f"{names[0]!r}, or numbers below {len(names)}."
    )
