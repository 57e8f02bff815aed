"""A fitted model as expressions in a raw row, which SQL, ONNX and SymPy all print.

They follow ``FeatureBasis``, ``Expansion`` and ``Link``. With no ``Cells``, they are
those of a formula: for numbers inside the domain, of which none is missing.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from skde._data import Schema
from skde.chebyshev.model._basis import MISSING, FeatureBasis, polynomials, warp
from skde.chebyshev.model._cells import Cells, cycle, is_known, level_numbers
from skde.chebyshev.model._expansion import multiply_out
from skde.chebyshev.model._expression import (
    Node,
    Value,
    clip,
    interp,
    lookup,
    weighted_sums,
    where,
)
from skde.chebyshev.model._model import ChebyshevModel

#: From a factor's number to its value, or to what it gains beyond the domain.
Factors = Callable[[Any], Value]


def linear_predictors(model: ChebyshevModel, cells: Cells | None) -> list[Value]:
    """Return a sum for each output. It is NaN for a row that ``predict`` refuses."""
    schema, bases, is_level = model.schema, model.bases, model.expansion.looked_up()
    read = cache(cells.read if cells else lambda j: Node("number", data=j))
    sources, tops = schema.sources.tolist(), model.terms.highest()
    columns = {
        j: _column(schema, j, bases[j], read(sources[j]), cells is None) for j in tops
    }
    listed, slots = model.terms[~is_level].factors
    values, extensions = np.ones(len(listed), object), np.zeros(len(listed), object)
    for i, (j, k) in enumerate(listed[1:].tolist(), 1):
        known, value, extension = columns[j]
        if k == MISSING:
            values[i] = where(known, 0, 1)
        else:
            values[i] = where(known, value(k), bases.averages[j][k])
            extensions[i] = extension(k) if extension else 0
    terms = [1, *multiply_out(slots, values.__getitem__, extensions.__getitem__)]
    features, numbers = model.terms.table[:, 0].T
    owners, coef = [-1, *features[~is_level]], model.coef[np.r_[True, ~is_level]]
    # A main effect of many levels is one table for each output.
    for j in np.unique(features[is_level]).tolist():
        (known, value, _), own = columns[j], np.flatnonzero(is_level & (features == j))
        for weights in model.coef[1 + own].T:
            table = np.bincount(numbers[own] - 1, weights, bases.n_levels[j])
            usual = bases.averages[j][numbers[own]] @ weights
            terms.append(where(known, value(table), usual))
        owners, coef = owners + [j] * len(coef.T), np.r_[coef, np.eye(len(coef.T))]

    checked = sources if bases.extrapolation == "error" else [sources[j] for j in tops]
    checked = sorted(set(checked) - set(schema.categories)) if cells else []
    terms += [_refusal(bases[j], read(j)) for j in checked]
    coef = np.pad(coef, [(0, len(checked)), (0, 0)], constant_values=1)
    # SQL adds a wide model up in parts, each of which should need few columns.
    order = np.argsort(owners + checked, kind="stable")
    return weighted_sums([terms[i] for i in order], coef[order])


def predictions(
    model: ChebyshevModel,
    sums: Sequence[Value],
    offsets: Sequence[Value] = (),
    limit: float = 300,
) -> list[Value]:
    """Add any offsets, and undo a regressor's link. ``limit`` bounds an exponent."""
    link, found = model.mean_link.name, []
    for t, ceiling in enumerate(model.active_ceilings):
        offset = where(is_known(offsets[t]), offsets[t], np.nan) if offsets else 0
        eta = sums[t] + offset
        if link == "sqrt":
            below = np.minimum(eta := np.maximum(eta, 1e-30), ceiling)
            eta = below * (2 * eta - below)
        elif link == "log":
            below = np.minimum(sums[t], ceiling)
            eta = np.exp(clip(below + offset, -limit, limit)) * (sums[t] - below + 1)
        elif link == "logit":
            eta = 1 / (1 + np.exp(-1 * np.maximum(eta, -limit)))
        found.append(eta)
    return found


def probabilities(logits: Sequence[Value]) -> list[Value]:
    """Return each class's, from the log-odds or from each class's linear predictor."""
    logits = [*logits, 0][::-1] if len(logits) == 1 else logits
    highest = _pairwise(np.maximum, logits)
    shares = [np.exp(logit - highest) for logit in logits]
    total = _pairwise(np.add, shares)
    return [share / total for share in shares]


def _pairwise(operation: Any, values: Sequence[Value]) -> Value:
    if (half := len(values) // 2) == 0:
        return values[0]
    return operation(*(_pairwise(operation, v) for v in (values[:half], values[half:])))


def _refusal(basis: FeatureBasis, x: Value) -> Value:
    """Return NaN if the value is infinite or barred, and otherwise zero."""
    if basis.extrapolation != "error" or basis.period:
        return where(np.equal(abs(x), np.inf), np.nan, 0)
    above = where(np.less(basis.knots[-1], x), np.nan, 0)
    return where(is_known(x), where(x < basis.knots[0], np.nan, above), 0)


def _column(
    schema: Schema, j: int, basis: FeatureBasis, x: Value, is_formula: bool
) -> tuple[Value, Factors, Factors | None]:
    """Return whether a column has a value, its factors, and any straight lines."""
    known = is_formula or is_known(x)
    x = x if j < len(schema.kinds) else cycle(schema, j, x)
    if j in schema.levels:
        keys = level_numbers(schema, j) if is_formula else None
        return known, _by_level(schema, j, basis, x, keys), None
    if basis.period:
        return known, partial(_harmonic, x % basis.period, basis.period), None
    if is_formula:
        u = _mapped(basis, x)
        return known, lambda k: Node("chebyshev", u, data=k), None
    return known, *_extended(basis, where(known, x, basis.knots[0]))


def _by_level(
    schema: Schema, j: int, basis: FeatureBasis, x: Value, keys: Any
) -> Factors:
    """Tabulate the factors by code, or by the levels' own numbers if given these.

    A factor may also be given by its values at the levels.
    """
    codes = np.arange(len(schema.levels[j]), dtype=float)
    has_others = keys is not None and j in schema.infrequent
    keys = codes if keys is None else keys
    places = np.flatnonzero(~np.isnan(keys))

    def tabulate(factor: Any) -> Value:
        values = factor if np.ndim(factor) else basis.factors(codes, [factor])[0]
        if len(codes) == len(places) == 2:
            return interp(x, keys, values)
        return lookup(x, keys[places], values[places], values[-1] * has_others)

    return tabulate


def _harmonic(x: Value, period: float, number: int) -> Value:
    wave = np.cos if number % 2 else np.sin
    return wave(x * (2 * np.pi * ((number + 1) // 2) / period))


def _mapped(basis: FeatureBasis, x: Value) -> Value:
    knots = basis.knots
    if basis.width < np.inf:
        x, knots = (warp(each, basis.centre, basis.width) for each in (x, knots))
    return interp(x, knots, basis.mapped_knots)


def _extended(basis: FeatureBasis, x: Value) -> tuple[Factors, Factors | None]:
    """Return the polynomials, and their straight lines beyond the domain."""
    (low, high), middle = basis.knots[[0, -1]], basis.middle
    u = _mapped(basis, inside := clip(x, low, high))
    overshoot = abs(x - inside) / ((high - low) / 2 or np.inf)
    if basis.followed:
        u += np.minimum(overshoot, basis.followed) * (u - middle[0])

    @cache
    def value(k: int) -> Value:
        # By halving, a high degree needs few of those below it.
        if k < 2:
            return u if k else 1
        return 2 * value(k // 2) * value(k - k // 2) - value(k % 2)

    if basis.extrapolation != "linear":
        return value, None
    beyond = np.maximum(overshoot - basis.margin, 0) if basis.margin else overshoot
    fading = np.prod([np.maximum(beyond / basis.reach, 1)] * basis.fading)
    believed = beyond / fading * (basis.damping / (1 + basis.margin))
    return value, lambda k: believed * (value(k) - polynomials(middle, k)[k, 0])
