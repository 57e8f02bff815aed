"""Check users' settings, and read them as each column's basis and rules for terms."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skde._data import CYCLES, DURATIONS, Schema, as_numbers
from skde._utils import (
    Floats,
    Ints,
    Mask,
    check_choice,
    check_count,
    check_flag,
    check_real,
    feature_names,
    is_auto,
)
from skde._weights import MAX_WEIGHTS
from skde.chebyshev._inputs import Rows, column_index
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev.model import EXTRAPOLATIONS, Bases
from skde.chebyshev.selection._rules import (
    MAX_DEGREE,
    USUAL_TERMS,
    TermRules,
    degree_caps,
)

#: Each linear predictor needs a square matrix over the terms.
_MAX_HESSIAN_VALUES = 2 * 10**7
#: Polynomials of a rank need only be smooth, since each level has an indicator too.
_MAX_RANK_DEGREE = 8
_ORDERS = {"no_interactions": 1, "pairwise": 2}


def check_settings(estimator: Any) -> None:
    counts = {"degree": MAX_DEGREE, "max_interaction": None, "max_terms": MAX_WEIGHTS}
    for name, most in counts.items():
        value = getattr(estimator, name)
        if name == "degree" and isinstance(value, Mapping):
            for key, own in value.items():
                check_count(own, f"degree[{key!r}]", 1, most)
        elif not is_auto(value, name):
            check_count(value, name, 1, most)
    if estimator.max_effects is not None and not is_auto(
        estimator.max_effects, "max_effects"
    ):
        check_count(estimator.max_effects, "max_effects", 1)
    if not is_auto(estimator.alpha, "alpha"):
        check_real(estimator.alpha, "alpha", 0)
    check_flag(estimator.store_cv_predictions, "store_cv_predictions")
    check_choice(estimator.scaling, "scaling", ["auto", "minmax", "smooth", "quantile"])
    check_choice(estimator.extrapolation, "extrapolation", EXTRAPOLATIONS)
    if isinstance(estimator.interaction_cst, str):
        check_choice(estimator.interaction_cst, "interaction_cst", list(_ORDERS))
    if not isinstance(estimator.periodic, Mapping | None):
        raise ValueError(
            "periodic must be a dict from columns to their periods, got "
            f"{estimator.periodic!r}."
        )


def _by_column(estimator: Any, setting: str) -> Iterator[tuple[int, Any, Any]]:
    """Yield the index, key and value of each entry, if a setting is a dict."""
    value = getattr(estimator, setting)
    for key, own in value.items() if isinstance(value, Mapping) else ():
        yield column_index(feature_names(estimator), key, setting), key, own


def offered_cycles(estimator: Any, rows: Rows) -> list[tuple[int, str]]:
    """Return the cycles that the dates could show, unless settings fix their terms."""
    schema, degree = rows.schema, estimator.degree
    is_fixed = (
        degree == 1 or estimator.max_interaction != "auto" or len(schema.kinds) == 1
    )
    if estimator.alpha != "auto" or (isinstance(degree, int | np.integer) and is_fixed):
        return []
    barred = {j for j, *_ in _by_column(estimator, "periodic")} | set(schema.categories)
    barred |= set(np.flatnonzero(_read_directions(estimator, schema)).tolist())
    found = []
    for j, x in enumerate(rows.X.T):
        if schema.kinds[j] == "date" and j not in barred:
            found += [
                (j, kind) for kind in _new_cycles(rows.X, schema.local_time(j, x))
            ]
    return found


def _new_cycles(X: Floats, seconds: Floats) -> Iterator[str]:
    """Yield those that these times could show, and that no column holds already."""
    dated = np.flatnonzero(~np.isnan(seconds))
    times, first = np.unique(seconds[dated], return_index=True)
    some = np.unique(np.random.default_rng(0).integers(len(times) or 1, size=10_000))
    for kind, cycle in CYCLES.items() if len(times) else ():
        columns = X[dated[first[some]]].T
        if cycle.is_seen_in(times) and not any(
            cycle.follows_from(x, times[some]) for x in columns
        ):
            yield kind


def read_bases(estimator: Any, rows: Rows) -> Bases:
    """Return each column's basis, with a linear map."""
    schema, n_columns = rows.schema, rows.X.shape[1]
    periods, directions = np.zeros(n_columns), np.zeros(n_columns, np.intp)
    directions[: len(schema.kinds)] = _read_directions(estimator, schema)
    for j, key, period in _by_column(estimator, "periodic"):
        if period is not None:
            periods[j] = _read_period(key, period, j, schema, directions[j])
    for j, (_, kind) in enumerate(schema.cycles, len(schema.kinds)):
        periods[j] = 0 if CYCLES[kind].levels else CYCLES[kind].period
    domain, n_levels = _read_domain(estimator.domain, rows), np.zeros_like(directions)
    domain[:, periods > 0] = np.outer([0, 1], periods[periods > 0])
    for j, levels in schema.levels.items():
        domain[:, j] = 0, max(len(levels) - 1, 0)
        n_levels[j] = len(levels) * (len(levels) > 2)
    return Bases.linear(domain, directions, estimator.extrapolation, n_levels, periods)


def _read_period(
    key: Any, period: Any, j: int, schema: Schema, direction: int
) -> float:
    if j in schema.categories or direction:
        cause = "is monotone" if direction else "holds levels. Give it as numbers"
        raise ValueError(f"periodic names column {key!r}, which {cause}.")
    is_time = schema.kinds[j] in ("date", "duration")
    if is_time != isinstance(period, DURATIONS):
        kind = "a duration, such as timedelta(days=7)" if is_time else "a number"
        raise ValueError(f"periodic[{key!r}] must be {kind}, got {period!r}.")
    period = as_numbers([period])[0] if is_time else period
    check_real(period, f"periodic[{key!r}]", 0, np.inf, "neither")
    return float(period)


def _read_domain(domain: Any, rows: Rows) -> Floats:
    """Return the lower and upper ends for each column: shape (2, n_columns)."""
    found = np.nan_to_num([np.fmin.reduce(rows.X), np.fmax.reduce(rows.X)])
    if domain is None:
        return found
    n_features = len(rows.schema.kinds)
    try:
        low, high = (
            np.broadcast_to(np.ravel(as_numbers(end)), n_features) for end in domain
        )
        found[:, :n_features] = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "domain must be (low, high), each a number or an array with one value "
            f"for each of the {n_features} features, got {domain!r}."
        ) from error
    numeric = np.delete(found[:, :n_features], list(rows.schema.categories), axis=1)
    if not (np.isfinite(numeric).all() and (numeric[0] < numeric[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    return found


def _read_directions(estimator: Any, schema: Schema) -> Ints:
    """Return 1, -1 or 0 for each feature."""
    n_features, given = len(schema.kinds), estimator.monotonic_cst
    if given is None or isinstance(given, Mapping):
        own = {j: value for j, _, value in _by_column(estimator, "monotonic_cst")}
        given = [own.get(j, 0) for j in range(n_features)]
    directions = np.asarray(given)
    if directions.shape != (n_features,) or not np.isin(directions, [-1, 0, 1]).all():
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {n_features} "
            f"features, got {given!r}."
        )
    for j in np.flatnonzero(directions).tolist():
        _check_order(estimator, schema, j, "monotonic_cst")
    return directions.astype(np.intp)


def _check_order(estimator: Any, schema: Schema, j: int, setting: str) -> None:
    if len(schema.categories.get(j, ())) > 2 and j not in schema.ordered:
        raise ValueError(
            f"{setting} constrains feature {feature_names(estimator)[j]!r}, whose "
            "levels have no order that a term could follow. Give it as an ordered "
            "category, or as numbers."
        )


def _read_groups(estimator: Any) -> Mask | None:
    """Return a row for each set of features that may interact."""
    given, names = estimator.interaction_cst, feature_names(estimator)
    if given is None or isinstance(given, str):
        return None
    kinds: Any = list, tuple, set, frozenset, range, np.ndarray
    if not (isinstance(given, kinds) and all(isinstance(g, kinds) for g in given)):
        raise ValueError(
            "interaction_cst must be 'pairwise', 'no_interactions', or a sequence of "
            f"lists of columns, got {given!r}."
        )
    groups = np.zeros((len(given) + 1, len(names)), bool)
    for group, keys in zip(groups, map(list, given), strict=False):
        group[[column_index(names, key, "interaction_cst") for key in keys]] = True
    # As in scikit-learn, the features that are not listed make one more set.
    groups[-1] = ~groups.any(axis=0)
    return groups


def _term_limit(n_rows: int, losses: list[TargetLoss]) -> int:
    """Return the most terms that the losses can be fitted with."""
    square = np.sqrt(_MAX_HESSIAN_VALUES / losses[0].family.link.n_predictors)
    return min(int(square), *(loss.max_weights(n_rows) for loss in losses))


def read_rules(
    estimator: Any, rows: Rows, losses: list[TargetLoss], bases: Bases
) -> TermRules:
    """Return the terms that the settings allow on these rows, under these losses."""
    if losses[0].family.link.n_predictors > 1 and bases.directions.any():
        raise ValueError(
            "monotonic_cst needs two classes: with more, no one linear predictor says "
            "which way a probability moves."
        )
    names = "degree", "max_interaction", "alpha", "max_terms", "max_effects"
    given = {name: getattr(estimator, name) for name in names}
    given = {k: None if isinstance(v, str | Mapping) else v for k, v in given.items()}
    schema, columns = rows.schema, np.arange(len(bases))
    is_ordered, degrees = np.isin(columns, schema.ordered), 0 * columns
    for j, _, degrees[j] in _by_column(estimator, "degree"):
        _check_order(estimator, schema, j, "degree")

    caps, is_missing = degree_caps(rows.X, bases.periods), np.isnan(rows.X)
    has_missing = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    # A cycle is missing only with its date.
    has_missing &= (is_ordered | ~bases.has_levels) & (columns < len(schema.kinds))
    n_indicators = bases.n_levels * (caps > 0) * (degrees == 0)
    ranks = is_ordered * np.minimum(caps, np.where(degrees, degrees, _MAX_RANK_DEGREE))
    caps = np.where(bases.has_levels, ranks, caps)
    caps = np.where(degrees, np.minimum(caps, degrees * bases.factors_per_degree), caps)

    cst, groups = estimator.interaction_cst, _read_groups(estimator)
    order = _ORDERS[cst] if isinstance(cst, str) else len(bases)
    order = min(order, given["max_interaction"] or order)
    if order == 1 and (isinstance(cst, str) or degrees.any()):
        given["max_interaction"] = 1
    if degrees.any() and given["max_interaction"] and (degrees > 0)[caps > 1].all():
        # Every column has its degree, so the terms are their tensor product.
        given["degree"] = int(np.sort(np.maximum(degrees, 1))[-order:].sum())

    limit = _term_limit(len(rows.X), losses)
    is_limit_given = given["max_terms"] is not None
    given["max_terms"] = min(given["max_terms"] or limit, limit)
    rules = TermRules(
        bases=bases,
        degree_caps=caps,
        n_indicators=n_indicators,
        given_degrees=degrees,
        n_main_indicators=n_indicators,
        has_missing=has_missing,
        is_categorical=np.isin(columns, list(schema.levels)),
        groups=None if groups is None else groups[:, schema.sources],
        max_order=order,
        # A few terms are best picked from many.
        room=min(max(2 * given["max_terms"], USUAL_TERMS), limit),
        is_limit_given=is_limit_given,
        is_linked=not losses[0].working_family.is_quadratic,
        is_short=estimator.max_effects is not None,
        **given,
    )
    rules.check_size()
    return rules
