"""Rate weights, and choose their constraint and shrinkage, on rows left out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skde._held_out import first_adequate, fold_masks
from skde._utils import Floats, Mask
from skde._weights import SearchSettings, fit_weights
from skde.stacking.blend._data import CONSTRAINTS, BlendData

_SHRINKAGES = np.linspace(0, 1, 11)
_N_FOLDS = 10
_BUDGET = 60


def folds(data: BlendData) -> Iterator[tuple[BlendData, BlendData, Mask]]:
    """Yield the training rows, the held-out rows and their mask.

    Folds are runs of rows, within each class, so that neighbours in time and
    repeats of a row stay on one side.
    """
    strata = data.y if data.is_classification else np.zeros(len(data.y), np.intp)
    for held_out in fold_masks(strata, _N_FOLDS):
        yield data.take(~held_out), data.take(held_out), held_out


def quick_mix(data: BlendData, constraint: str, settings: SearchSettings) -> Floats:
    """Fit by the solver if there is one, and otherwise by a short search."""
    problem, to_mix = data.pose(constraint)
    if data.method.has_solver:
        return to_mix(data.method.solve(problem))
    short = replace(settings, max_iter=_BUDGET)
    return to_mix(fit_weights(problem, data.method, short).weights)


def choose_constraint(data: BlendData, settings: SearchSettings) -> str:
    """Return the best constraint, or convex if it is within a standard error."""
    if data.is_classification:
        return "convex"
    losses = [
        [test.loss(quick_mix(train, c, settings)) for c in CONSTRAINTS]
        for train, test, _ in folds(data)
    ]
    return CONSTRAINTS[first_adequate(np.transpose(losses), np.array([1.0, 0, 0]))]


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
