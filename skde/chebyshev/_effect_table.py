"""The rating table or scorecard: each effect by level, or at points of its curve."""

from collections.abc import Iterator, Mapping
from math import prod
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from skde._summary import Summary
from skde._utils import Floats, check_count, check_real
from skde.chebyshev._inputs import column_index
from skde.chebyshev.inference import Frequencies, Inference
from skde.chebyshev.model import MISSING, Effect

#: The usual points of a number: alone, in a pair, and in a larger interaction.
_POINTS = (11, 5, 3)
#: Alone, a column of no more values than this is listed at them all.
_FEW_VALUES = 31
#: An interaction of more combinations lists only those that training had.
_MAX_COMBINATIONS = 2000
_DAY = 86400
_MULTIPLIED = {"log": "the mean", "logit": "the odds", "softmax": "each class's odds"}


def effect_table(
    inference: Inference,
    names: list[str],
    outputs: list[dict[str, Any]],
    points: Any,
    level: float,
) -> Summary:
    """``names`` include the cycles', and ``outputs`` label each output's rows."""
    check_real(level, "level", 0, 1, "neither")
    model, given = inference.model, {}
    if isinstance(points, Mapping):
        for key, values in points.items():
            j = column_index(names, key, "points")
            given[j] = model.schema.read_values(j, names[j], values)
    elif points is not None:
        check_count(points, "points", 2, 10**4)
    count = None if isinstance(points, Mapping) else points
    rows: list[dict[str, Any]] = []
    for effect in inference.effects.features:
        grids = [
            given[j] if j in given else _grid(inference, j, count, len(effect))
            for j in effect
        ]
        at, shares = _cells(inference, effect, grids, given.keys() >= set(effect))
        name = " & ".join(names[j] for j in effect)
        for output, label in enumerate(outputs if len(at) else []):
            found = _rows(inference, effect, at, shares, output, level)
            rows += ({"effect": name} | label | row for row in found)
    baseline = inference.effects.baseline
    if model.link in _MULTIPLIED:
        what, baseline = _MULTIPLIED[model.link], np.exp(baseline)
        caption = f"The estimates multiply {what}, from a base of "
    else:
        what = "the square root of " * (model.link == "sqrt")
        caption = f"The estimates add to {what}the prediction, from a base of "
    return Summary(rows, caption + ", ".join(f"{each:.6g}" for each in baseline) + ".")


def _cells(
    inference: Inference, effect: Effect, grids: list[Floats], is_given: bool
) -> tuple[Floats, Floats]:
    """Return the combinations of values to list, and their shares of the rows."""
    shape, known = tuple(map(len, grids)), inference.frequencies
    if known:
        cells, shares = Frequencies(**known).on_grid(inference.model, effect, grids)
    if not known or is_given or len(effect) == 1 or prod(shape) <= _MAX_COMBINATIONS:
        table = np.full(shape, 0.0 if known else np.nan)
        if known:
            table[*cells.T] = shares
        cells, shares = np.indices(shape).reshape(len(shape), -1).T, table.ravel()
    columns = [grid[i] for grid, i in zip(grids, cells.T, strict=True)]
    return np.column_stack(columns), shares


def _rows(
    inference: Inference,
    effect: Effect,
    at: Floats,
    shares: Floats,
    output: int,
    level: float,
) -> Iterator[dict[str, Any]]:
    estimates, errors = inference.effect(effect, at, output)
    width = ndtri((1 + level) / 2) * (np.nan if errors is None else errors)
    figures = np.array([estimates, estimates - width, estimates + width])
    if inference.model.link in _MULTIPLIED:
        figures = np.exp(figures.clip(-700, 700))
    labels = list(map(inference.model.schema.decode, effect, at.T))
    values = zip(*labels, strict=True) if len(effect) > 1 else labels[0]
    for row in zip(values, *figures.tolist(), shares.tolist(), strict=True):
        yield dict(zip(("value", "estimate", "low", "high", "share"), row, strict=True))


def _grid(inference: Inference, j: int, count: int | None, order: int) -> Floats:
    """Return a column's levels, its few values, or round numbers across its range."""
    basis, schema = inference.model.bases[j], inference.model.schema
    low, high = basis.knots[[0, -1]]
    known, wanted = inference.frequencies, count or _POINTS[min(order, 3) - 1]
    values = known["values"][j] if known else np.linspace(low, high, 101)
    is_many = len(values) > (wanted if count or order > 1 else _FEW_VALUES)
    if j in (levels := schema.levels):
        names, values = levels[j], np.arange(len(levels[j])) * 1.0
        if j in schema.categories and j not in schema.ordered:
            values = values[sorted(range(len(names)), key=lambda i: _rank(names[i]))]
    elif is_many and basis.period:
        values = np.linspace(0, basis.period, count or 12 // min(order, 3), False)
    elif is_many:
        # By quantiles alone, a table would pass over a long tail.
        places = np.linspace(0, 2, len(values)) + (values - values[0]) / np.ptp(values)
        points = np.interp(np.linspace(0, 3, wanted), places, values)
        is_time = schema.kind_of(j) in ("date", "duration")
        is_long = is_time and np.ptp(values) > 30 * _DAY
        unit = _DAY if is_long else 1
        is_whole = is_long or not np.any(values % 1)
        values = unit * _rounded(points / unit, 0 if is_whole else 300)
    has_missing = basis.averages is not None and bool(basis.averages[MISSING])
    return np.r_[values, [np.nan] * has_missing]


def _rank(level: Any) -> tuple[bool, bool, Any]:
    """Sort numbers, then other levels by their text, and a missing one last."""
    is_number = isinstance(level, Real)
    return level is None, not is_number, level if is_number else str(level)


def _rounded(points: Floats, most_digits: int) -> Floats:
    """Drop the digits that are small beside the gaps, and stay within the ends."""
    gaps = np.minimum(np.diff(points, prepend=-np.inf), np.diff(points, append=np.inf))
    digits = np.minimum(-np.floor(np.log10(gaps / 3)), most_digits).astype(int).tolist()
    found = list(map(round, points.tolist(), digits))
    for end, inwards in ((0, 1), (-1, -1)):
        if inwards * (found[end] - points[end]) < 0:
            found[end] = round(found[end] + inwards * 10.0 ** -digits[end], digits[end])
    return np.unique(found)
