"""Check users' rows and settings, and read them as arrays of numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from skde._data import Schema, as_numbers, find_fill_values
from skde._utils import (
    Floats,
    Ints,
    Mask,
    check_choice,
    check_count,
    check_real,
    check_sample_weight,
    is_auto,
    number_groups,
    refuse_masks,
)
from skde._weights import MAX_WEIGHTS
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev.model import EXTRAPOLATIONS
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules

#: Each linear predictor needs a square matrix over the terms.
_MAX_HESSIAN_VALUES = 2 * 10**7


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


def read_rows(
    estimator: Any,
    X: Any,
    y: Any,
    read_targets: Callable[[Any], NDArray[Any]],
    sample_weight: Any,
    groups: Any,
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
    X = _without_fill_values(estimator, schema, features[kept])
    return Rows(X, Y[kept], shares / shares.sum(), given, groups, schema)


def _without_fill_values(estimator: Any, schema: Schema, X: Floats) -> Floats:
    """Record them in the schema, unless a setting speaks of every value as a number."""
    if estimator.domain is None and estimator.alpha == "auto":
        numeric = (j for j in range(X.shape[1]) if j not in schema.categories)
        found = {j: find_fill_values(X[:, j]) for j in numeric}
        schema.fill_values = {j: values for j, values in found.items() if len(values)}
    return schema.without_fill_values(X)


def check_settings(estimator: Any) -> None:
    counts = {"degree": MAX_DEGREE, "max_interaction": None, "max_terms": MAX_WEIGHTS}
    for name, most in counts.items():
        if not is_auto(getattr(estimator, name), name):
            check_count(getattr(estimator, name), name, 1, most)
    if estimator.max_effects is not None and not is_auto(
        estimator.max_effects, "max_effects"
    ):
        check_count(estimator.max_effects, "max_effects", 1)
    if not is_auto(estimator.alpha, "alpha"):
        check_real(estimator.alpha, "alpha", 0)
    check_choice(estimator.scaling, "scaling", ["auto", "minmax", "smooth", "quantile"])
    check_choice(estimator.extrapolation, "extrapolation", EXTRAPOLATIONS)


def read_rules(estimator: Any, rows: Rows, losses: list[TargetLoss]) -> TermRules:
    """Return the terms that the settings allow on these rows, under these losses."""
    has_levels = rows.schema.has_levels
    directions = _read_directions(estimator, has_levels)
    n_predictors = losses[0].family.link.n_predictors
    if n_predictors > 1 and directions.any():
        raise ValueError(
            "monotonic_cst needs two classes: with more, no one linear predictor says "
            "which way a probability moves."
        )
    limit = min(
        int(np.sqrt(_MAX_HESSIAN_VALUES / n_predictors)),
        *(loss.max_weights(len(rows.X)) for loss in losses),
    )
    given = (
        estimator.degree,
        estimator.max_interaction,
        estimator.alpha,
        estimator.max_terms,
        estimator.max_effects,
    )
    settings: list[Any] = [None if value == "auto" else value for value in given]
    is_linked = not losses[0].working_family.is_quadratic
    rules = TermRules.of(rows.X, has_levels, directions, limit, is_linked, *settings)
    rules = replace(rules, is_short=estimator.max_effects is not None)
    rules.check_size()
    return rules


def read_domain(domain: Any, rows: Rows) -> Floats:
    """Return the lower and upper ends for each feature: shape (2, n_features)."""
    seen = np.nan_to_num([np.fmin.reduce(rows.X), np.fmax.reduce(rows.X)])
    if domain is None:
        return seen
    n_features, categorical = rows.X.shape[1], list(rows.schema.categories)
    try:
        low, high = (
            np.broadcast_to(np.ravel(as_numbers(end)), n_features) for end in domain
        )
        ends = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "domain must be (low, high), each a number or an array with one value "
            f"for each of the {n_features} features, got {domain!r}."
        ) from error
    numeric = np.delete(ends, categorical, axis=1)
    if not (np.isfinite(numeric).all() and (numeric[0] < numeric[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    ends[:, categorical] = seen[:, categorical]
    return ends


def _read_directions(estimator: Any, has_levels: Mask) -> Ints:
    """Return 1, -1 or 0 for each feature."""
    n_features, monotonic_cst = len(has_levels), estimator.monotonic_cst
    names = getattr(estimator, "feature_names_in_", None)
    if monotonic_cst is None:
        return np.zeros(n_features, dtype=np.intp)
    if isinstance(monotonic_cst, dict):
        if names is None:
            raise ValueError(
                "monotonic_cst is a dict, so X must have feature names. Pass a data "
                "frame, or one value per feature."
            )
        if unknown := [name for name in monotonic_cst if name not in list(names)]:
            raise ValueError(f"monotonic_cst names features that X lacks: {unknown}.")
        monotonic_cst = [monotonic_cst.get(name, 0) for name in names]
    directions = np.asarray(monotonic_cst)
    if directions.shape != (n_features,) or not np.isin(directions, [-1, 0, 1]).all():
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {n_features} "
            f"features, got {monotonic_cst!r}."
        )
    for j in np.flatnonzero(has_levels & (directions != 0)):
        raise ValueError(
            f"monotonic_cst constrains feature {j if names is None else names[j]!r}, "
            "whose levels have no order that a term could follow. Give it as numbers."
        )
    return directions.astype(np.intp)
