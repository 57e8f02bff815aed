"""A Chebyshev network as nodes. They follow ``FeatureBasis`` and ``Expansion``."""

from typing import Any

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev._features import MISSING, Bases, polynomials, warp
from skde.export._graph import Tensor, joined


def sums(model: Any, X: Tensor) -> Tensor:
    """Return a column for each output, on the link's scale."""
    expansion, x = model._expansion(), _read(model, X)
    bases, terms = expansion.bases, expansion.listed()
    # The first stands for no factor at all.
    factors = [(0, 0), *sorted({factor for term in terms for factor in term})]
    values, rises = _factors(bases, x, *np.array(factors).T)

    places = {factor: place for place, factor in enumerate(factors)}
    slots = np.zeros((max(1, *map(len, terms)), len(terms)), np.intp)
    for t, term in enumerate(terms):
        slots[: len(term), t] = [places[factor] for factor in term]
    design, added = values.take(slots[0]), rises and rises.take(slots[0])
    for slot in slots[1:]:
        factor = values.take(slot)
        if added and rises:
            added = added * factor + design * rises.take(slot)
        design *= factor
    total = (design + added if added else design) @ expansion.weights
    if bases.extrapolation == "error":
        # A graph cannot raise an error.
        low, high = bases.knots[:, [0, -1]].T
        outside = (x < low).doubles() + (x > high).doubles()
        total = (outside @ np.ones((len(bases), 1)) > 0).where(np.nan, total)
    return total


def means(model: Any, X: Tensor) -> Tensor:
    """Undo a regressor's link, with the straight line past its ceiling."""
    total, ceiling = sums(model, X), model._ceiling(slice(None))
    if model.link_ == "identity":
        return total
    if model.link_ == "sqrt":
        total = (total < 0).where(0, total)
        below = total.at_most(ceiling)
        return below * (2 * total - below)
    below = total.at_most(ceiling)
    return below.clip(-300, 300).apply("Exp") * (1 + (total - below))


def _read(model: Any, X: Tensor) -> Tensor:
    """Turn numeric levels into their places, and unseen ones into NaN."""
    reader, levels = model._reader, model.categories_
    text = [j for j in levels if any(isinstance(cell, str) for cell in levels[j])]
    if others := sorted({*text, *reader.markers, *reader.times}):
        raise ValueError(
            "ONNX export needs columns of numbers, but these hold text or times: "
            f"{[model._names[j] for j in others]}. Encode them before the model, with "
            "an OrdinalEncoder and categorical_features for text."
        )
    columns = np.arange(model.n_features_in_)
    columns[list(levels)] = len(columns) + np.arange(len(levels))
    coded = []
    for j, cells in levels.items():
        x, known = X.take([j]), np.array([*cells, np.inf], dtype=float)
        is_it = x.equals(known).doubles() + x.apply("IsNaN").doubles() * np.isnan(known)
        place = is_it @ np.c_[1 : len(known) + 1]
        coded.append((place > 0).where(place - 1, np.nan))
    return joined([X, *coded]).take(columns)


def _factors(
    bases: Bases, X: Tensor, features: Ints, numbers: Ints
) -> tuple[Tensor, Tensor | None]:
    """Return each factor's values, and what it gains beyond the domain, if anything."""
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
    marks = x.take(owners).equals(numbers - 1).doubles()
    known = plain * (~is_level & (numbers != MISSING)) + marks * is_level
    averages = [
        bases.averages[j][k] if k > 0 else 1
        for j, k in zip(owners, numbers, strict=True)
    ]
    values = is_missing.take(owners).where(averages, known)
    if bases.extrapolation != "linear":
        return values, None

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
    lengths, steps = np.diff(knots), np.diff(bases.images)
    mapped = 0 * x + bases.images[:, 0]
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
