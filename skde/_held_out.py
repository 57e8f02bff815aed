"""Choosing between models by their losses on rows that they have not seen."""

import numpy as np

from skde._utils import Floats, Ints, Mask


def fold_masks(strata: Ints, n_folds: int) -> list[Mask]:
    """Cut each stratum into runs of rows, and mark each fold's; none if only one."""
    order = strata.argsort(kind="stable")
    ordered = strata[order]
    first, end = (ordered.searchsorted(ordered, side) for side in ("left", "right"))
    folds = np.empty(len(strata), dtype=np.intp)
    folds[order] = (np.arange(len(strata)) - first) * n_folds // (end - first)
    return [folds == fold for fold in np.unique(folds)] if folds.any() else []


def first_adequate(losses: Floats, margin: float | Floats, floor: float = 0) -> int:
    """Return the first model that is as good as the best, within noise.

    ``losses`` has a row per model, simplest first, and a column per held-out unit.
    ``margin`` counts standard errors. Any total up to ``floor`` is good enough.
    """
    if losses.shape[-1] < 2:
        return 0
    is_finite = np.isfinite(losses).all(axis=1)
    losses = np.where(np.c_[is_finite], losses, 0)
    totals = np.where(is_finite, losses.sum(axis=1), np.inf)
    best = totals.argmin()
    noise = (losses - losses[best]).std(axis=1, ddof=1) * np.sqrt(losses.shape[1])
    # One unit can make any gap look like noise, so a large gap always counts.
    size = abs(totals[best])
    allowed = totals[best] + np.minimum(margin * noise, 3 * size) + 1e-12 * size
    return int(np.argmax(totals <= np.maximum(allowed, floor or -np.inf)))


def residual_bounds(residuals: Floats, weights: Floats, level: float) -> Floats:
    """Return bounds that hold a new residual with this probability.

    Of n values, the k-th smallest has a chance of k / (n + 1) to exceed the next.
    """
    order = residuals.argsort()
    n_rows, shares = (
        1 / (weights @ weights),
        weights[order].cumsum() - weights[order] / 2,
    )
    levels = (n_rows * shares + 0.5) / (n_rows + 1)
    return np.interp([(1 - level) / 2, (1 + level) / 2], levels, residuals[order])
