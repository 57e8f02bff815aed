"""Rate weights, and choose their constraint and shrinkage, on rows left out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import kruskal

from skde._held_out import first_adequate, fold_masks
from skde._utils import Floats, Mask
from skde._weights import LEAST_SQUARES, SearchSettings, fit_weights
from skde.stacking.blend._data import CONSTRAINTS, BlendData

_SHRINKAGES = np.linspace(0, 1, 11)
_N_FOLDS = 10
_BUDGET = 60
_HUGE_WEIGHT = 4


def folds(data: BlendData) -> Iterator[tuple[BlendData, BlendData, Mask]]:
    """Yield the training rows, the held-out rows and their mask.

    Folds are runs of groups or else of rows, within each class, so that neighbours
    in time and repeats of a row stay on one side.
    """
    for held_out in _masks(data):
        yield data.take(~held_out), data.take(held_out), held_out


def _masks(data: BlendData) -> list[Mask]:
    if data.groups is not None:
        distinct, groups = np.unique(data.groups, return_inverse=True)
        return [m[groups] for m in fold_masks(np.zeros_like(distinct), _N_FOLDS)]
    strata = data.y if data.is_classification else np.zeros(len(data.y), np.intp)
    return fold_masks(strata, _N_FOLDS)


def quick_mix(data: BlendData, constraint: str, settings: SearchSettings) -> Floats:
    """Fit by the solver if there is one, and otherwise by a short search."""
    problem, to_mix = data.pose(constraint)
    method = data.method.for_weights()
    if method.has_solver:
        return to_mix(method.solve(problem))
    return to_mix(
        fit_weights(problem, method, replace(settings, max_iter=_BUDGET)).weights
    )


def choose_constraint(data: BlendData, settings: SearchSettings) -> str:
    """Return the best constraint, or convex if it is within a standard error."""
    if data.is_classification:
        return "convex"
    # Artefacts of the members' folds hold in every row, so cross-fitting believes them.
    squared = replace(data, method=LEAST_SQUARES)
    if _has_drift(squared, settings):
        return "convex"
    options = CONSTRAINTS[:2] if _leans_on_huge_weights(data) else CONSTRAINTS
    losses = [
        [test.loss(quick_mix(train, c, settings)) for c in options]
        for train, test, _ in folds(data)
    ]
    margins = np.eye(1, len(options))[0]
    return options[first_adequate(np.transpose(losses), margins)]


def _has_drift(data: BlendData, settings: SearchSettings) -> bool:
    """Tell whether the errors change along the rows, as when those are sorted.

    Each fold's models then extrapolate, and err in ways that refitted ones do not.
    """
    runs = fold_masks(np.zeros(len(data.y), np.intp), _N_FOLDS)
    if len(data.y) < 2 * _N_FOLDS:
        return False
    errors = data.y - data.predict(quick_mix(data, "convex", settings))
    return bool(np.ptp(errors) and kruskal(*(errors[r] for r in runs)).pvalue < 1e-4)


def _leans_on_huge_weights(data: BlendData) -> bool:
    """Tell whether free weights owe their gain to blowing up slight differences.

    Such a difference between members, or a constant member's change from fold to
    fold, tells which rows were held out. That is gone once they are refitted.
    """
    root = np.sqrt(data.weights)
    design = root[:, None] * (data.predictions - data.weights @ data.predictions)
    target = root * (data.y - data.weights @ data.y)
    axes, sizes, _ = np.linalg.svd(design, full_matrices=False)
    is_real = sizes > 1e-9 * sizes[0]
    parts = target @ axes[:, is_real]
    huge = parts[np.abs(parts) > _HUGE_WEIGHT * sizes[is_real]]
    noise = max(target @ target - parts @ parts, 0)
    return bool(huge @ huge > 0.01 * noise)


def choose_shrinkage(
    data: BlendData, constraint: str, settings: SearchSettings
) -> float:
    """Return the shrinkage with the lowest cross-fitted loss."""
    losses = []
    for train, test, _ in folds(data):
        mix = quick_mix(train, constraint, settings)
        shrunk = (train.shrink(mix, shrinkage) for shrinkage in _SHRINKAGES)
        losses.append([test.loss(option) for option in shrunk])
    return float(_SHRINKAGES[first_adequate(np.transpose(losses), margin=0)])
