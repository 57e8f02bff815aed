"""A Chebyshev network as nodes. They follow ``FeatureBasis`` and ``Expansion``."""

from typing import Any

import numpy as np

from skde._data import Schema
from skde._utils import Floats, Ints, feature_names
from skde.chebyshev.model import MISSING, Bases, multiply_out, polynomials, warp
from skde.export._graph import Tensor, joined

_NOT_NUMBERS = ("text", "date", "duration")


def linear_predictor(estimator: Any, X: Tensor) -> Tensor:
    """Return a column for each output, without a link's ceilings."""
    model, bases = estimator.model_, estimator.model_.bases
    kinds, words = model.schema.kinds, model.schema.missing_words or {}
    if others := [
        j for j, kind in enumerate(kinds) if kind in _NOT_NUMBERS or j in words
    ]:
        raise ValueError(
            "ONNX export needs columns of numbers, but these hold text or times: "
            f"{[feature_names(estimator)[j] for j in others]}. Encode them before the "
            "model, with an OrdinalEncoder and categorical_features for text."
        )
    x, (factors, slots) = read_levels(model.schema, X), model.terms.factors
    values, extensions = _factors(bases, x, *factors.T)
    # The constant is the term of no factors.
    slots = np.pad(slots, [(1, 0), (0, 0)])
    total = multiply_out(slots, values.take, extensions.take) @ model.coef
    if bases.extrapolation == "error":
        # A graph cannot raise an error.
        low, high = bases.knots[:, [0, -1]].T
        outside = (x < low).doubles() + (x > high).doubles()
        total = (outside @ np.ones((len(bases), 1)) > 0).where(np.nan, total)
    return total


def means(estimator: Any, X: Tensor) -> Tensor:
    """Undo a regressor's link, with the straight line past its ceiling."""
    total, ceiling = linear_predictor(estimator, X), estimator.model_.active_ceilings
    if estimator.link_ == "identity":
        return total
    if estimator.link_ == "sqrt":
        total = (total < 0).where(0, total)
        below = total.at_most(ceiling)
        return below * (2 * total - below)
    below = total.at_most(ceiling)
    return below.clip(-300, 300).apply("Exp") * (1 + (total - below))


def read_levels(schema: Schema, X: Tensor) -> Tensor:
    """Give levels their indices and fill values NaN, as ``Schema.transform`` does."""
    for j, values in schema.fill_values.items():
        is_filled = (
            X.take([j]).equals(values).doubles()
            @ np.eye(len(schema.kinds))[[j] * len(values)]
        )
        X = (is_filled > 0).where(np.nan, X)
    levels, columns, coded = schema.categories, np.arange(len(schema.kinds)), []
    columns[list(levels)] = len(columns) + np.arange(len(levels))
    for j, cells in levels.items():
        shared = schema.infrequent.get(j, [np.nan])[0]
        x, known = (
            X.take([j]),
            np.array([*cells[: None if np.isnan(shared) else -1], np.inf], dtype=float),
        )
        is_missing = x.apply("IsNaN")
        is_it = x.equals(known).doubles() + is_missing.doubles() * np.isnan(known)
        index = is_it @ np.c_[1 : len(known) + 1]
        coded.append((index > 0).where(index - 1, is_missing.where(np.nan, shared)))
    return joined([X, *coded]).take(columns)


def _factors(
    bases: Bases, X: Tensor, features: Ints, numbers: Ints
) -> tuple[Tensor, Tensor]:
    """Return each factor's values, and what it gains beyond the domain."""
    used, owners = np.unique(features, return_inverse=True)
    bases, X = bases.take(used), X.take(used)
    (low, high), each = bases.knots[:, [0, -1]].T, [bases[j] for j in range(len(used))]
    is_missing = X.apply("IsNaN")
    x = is_missing.where(low, X)
    inside = x.clip(low, high)
    overshoot = (x - inside).apply("Abs") / np.where(
        high > low, (high - low) / 2, np.inf
    )
    middle = np.concatenate([basis.middle for basis in each])
    mapped = _mapped(bases, inside)
    mapped += overshoot.at_most([basis.followed for basis in each]) * (mapped - middle)

    is_level = bases.has_levels[owners] & (numbers > 0)
    degrees = np.where(is_level, 0, numbers.clip(0))
    table, width = _polynomials(mapped.shaped(len(used), 1), int(degrees.max()))
    plain = table.shaped(len(used) * width).take(owners * width + degrees)
    indicators = x.take(owners).equals(numbers - 1).doubles()
    known = plain * (~is_level & (numbers != MISSING)) + indicators * is_level
    averages = [
        bases.averages[j][k] if k > 0 else 1
        for j, k in zip(owners, numbers, strict=True)
    ]
    values = is_missing.take(owners).where(averages, known)
    if bases.extrapolation != "linear":
        return values, 0 * values

    beyond = (overshoot - bases.margin).at_least(0)
    fading = np.array([basis.fading for basis in each])
    believed = beyond / (beyond / bases.reach).at_least(1).apply("Pow", fading)
    at_middle: Floats = polynomials(middle, degrees.max())[degrees, owners]
    slopes = (plain - at_middle) * ((degrees > 0) / (1 + bases.margin[owners]))
    return values, believed.take(owners) * slopes


def _mapped(bases: Bases, x: Tensor) -> Tensor:
    knots, (centres, widths) = bases.knots, bases.warps.T
    if (is_warped := widths < np.inf).any():
        # Runtimes lack asinh in double precision.
        z = (x - centres) / widths
        warped = (z.apply("Abs") + (z * z + 1).apply("Sqrt")).apply("Log")
        x = x.graph.constant(is_warped).where(z.apply("Sign") * warped, x)
        knots = np.where(is_warped[:, None], warp(knots.T, centres, widths).T, knots)
    lengths, steps = np.diff(knots), np.diff(bases.mapped_knots)
    mapped = 0 * x + bases.mapped_knots[:, 0]
    for start, length, step in zip(knots.T, lengths.T, steps.T, strict=False):
        passed = ((x - start) / np.where(length, length, np.inf)).clip(0, 1)
        mapped += passed * step
    return mapped


def _polynomials(u: Tensor, degree: int) -> tuple[Tensor, int]:
    """Return T0, T1, ... along the last axis, and their number, which doubles."""
    table, top = joined([0 * u + 1, u]), 1
    while top < degree:
        new = np.arange(1, min(top, degree - top) + 1)
        higher = 2 * table.take([top]) * table.take(new) - table.take(top - new)
        table, top = joined([table, higher]), top + len(new)
    return table, top + 1
