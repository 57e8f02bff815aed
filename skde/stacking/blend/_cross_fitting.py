"""Rate weights, and choose their settings and members, on rows left out."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import kruskal

from skde._held_out import first_adequate, fold_masks
from skde._utils import Floats, Ints, Mask
from skde._weights import LEAST_SQUARES, SearchSettings, fit_weights
from skde.stacking.blend._data import BlendData, Choice

_SHRINKAGES = np.linspace(0, 1, 11)
#: Below one, weights could blow up slight differences between members. Those tell
#: which rows were held out, and are gone once the members are refitted.
_ALPHAS = np.logspace(6, 0, 13)
_N_FOLDS = 10
_BUDGET = 60
#: Every fit is cross-fitted, so that gets a bounded number of rows.
_MAX_ROWS = 5000
#: More rows than this hardly change a choice of settings.
_MAX_ROWS_FOR_CHOICES = 100_000
_N_SEARCHED_FOLDS = 3

#: Learns from its first rows, and predicts its second.
Learner = Callable[[BlendData, BlendData], Floats]


def _folds(data: BlendData) -> Iterator[tuple[BlendData, BlendData]]:
    """Yield the training rows and the held-out rows."""
    data = _sample(data, _MAX_ROWS_FOR_CHOICES)
    for held_out in _masks(data, _N_FOLDS):
        yield data.take(~held_out), data.take(held_out)


def _strata(data: BlendData) -> Ints:
    return data.y if data.is_classification else np.zeros(len(data.y), np.intp)


def _masks(data: BlendData, n_folds: int) -> list[Mask]:
    """Cut runs of groups or else of rows, within each class.

    So neighbours in time and repeats of a row stay on one side.
    """
    if data.groups is not None:
        distinct, groups = np.unique(data.groups, return_inverse=True)
        return [m[groups] for m in fold_masks(np.zeros_like(distinct), n_folds)]
    return fold_masks(_strata(data), n_folds)


def _sample(data: BlendData, size: int) -> BlendData:
    """Return evenly spaced rows of each class, or all for a metric on groups."""
    share, strata = size / len(data.y), _strata(data)
    if share >= 1 or data.method.loss.row_groups is not None:
        return data
    kept = np.zeros(len(strata), bool)
    for stratum in np.flatnonzero(np.bincount(strata)):
        rows = np.flatnonzero(strata == stratum)
        kept[rows[np.arange(0, len(rows) - 0.5, 1 / share).astype(np.intp)]] = True
    return data.take(kept)


def _count_units(data: BlendData) -> int:
    return len(data.y if data.groups is None else np.unique(data.groups))


def predict_left_out(data: BlendData, predict: Learner) -> Floats:
    """Predict each row from the other folds, or give NaN if there are none."""
    left_out = np.full(data.predictions.shape[:-1], np.nan)
    for held_out in _masks(data, _N_FOLDS):
        left_out[held_out] = predict(data.take(~held_out), data.take(held_out))
    return left_out


def estimate_loss(
    data: BlendData, predict: Learner, loss: float
) -> tuple[BlendData, Floats, float]:
    """Return some rows, their cross-fitted predictions, and the loss on fresh rows.

    ``loss`` is that of the fit on all of ``data``. Too few rows give NaN.
    """
    most = _N_FOLDS if data.method.has_solver else _N_SEARCHED_FOLDS
    some = _sample(data, _MAX_ROWS)
    n_folds = min(max(_MAX_ROWS // len(data.y), 2), most)
    left_out, seen = np.full((2, *some.predictions.shape[:-1]), np.nan)
    sizes = []
    for held_out in _masks(some, n_folds):
        prediction = predict(train := some.take(~held_out), some)
        left_out[held_out] = prediction[held_out]
        seen[~held_out] = prediction[~held_out]
        sizes.append(_count_units(train))
    estimate = np.nan if np.isnan(left_out).any() else some.rate(left_out)
    if n_folds < _N_FOLDS and np.isfinite(estimate):
        # These folds learn from far fewer rows than the fit, so they only measure a
        # training loss's optimism, which is inversely proportional to the rows.
        optimism = estimate - some.rate(seen)
        estimate = loss + optimism * float(np.mean(sizes)) / _count_units(data)
    return some, left_out, estimate


def quick_mix(data: BlendData, choice: Choice, settings: SearchSettings) -> Floats:
    """Fit by the solver if there is one, and otherwise by a short search."""
    method = data.method.for_weights()
    if method.has_solver:
        return data.solve(choice)
    if not np.isfinite(data.loss(mean := data.shrink(np.zeros(data.n_members + 1), 1))):
        # A user's metric may be undefined without the rows that were left out.
        return mean
    problem, to_mix = data.pose(choice)
    brief = replace(settings, max_iter=_BUDGET)
    return to_mix(fit_weights(problem, method, brief).weights)


def choose_constraint(data: BlendData, settings: SearchSettings) -> Choice:
    """Return the best constraint, or convex if it is within a standard error."""
    if data.is_classification or _has_drift(replace(data, method=LEAST_SQUARES)):
        return Choice("convex")
    options = Choice("convex"), Choice("nonnegative"), choose_ridge(data)
    losses = [
        [test.loss(quick_mix(train, option, settings)) for option in options]
        for train, test in _folds(data)
    ]
    margins = np.eye(1, len(options))[0]
    return options[first_adequate(np.transpose(losses), margins)]


def _has_drift(data: BlendData) -> bool:
    """Tell whether the errors change along the rows, as when those are sorted.

    Each fold's models then extrapolate, and err in ways that refitted ones do not.
    That holds in every row, so cross-fitting would believe it.
    """
    runs = fold_masks(np.zeros(len(data.y), np.intp), _N_FOLDS)
    if len(data.y) < 2 * _N_FOLDS:
        return False
    errors = data.y - data.predict(data.solve(Choice("convex")))
    return bool(np.ptp(errors) and kruskal(*(errors[r] for r in runs)).pvalue < 1e-4)


def choose_ridge(data: BlendData) -> Choice:
    """Choose the penalty by squared error, where one factorisation serves them all."""
    losses = []
    for train, test in _folds(replace(data, method=LEAST_SQUARES)):
        problem, to_mix = train.pose(Choice("ridge", alpha=1.0))
        assert problem.penalty is not None
        scales, roots = np.sqrt(problem.penalty[1:]), np.sqrt(train.weights)
        design = problem.X[:, 1:] * roots[:, None] / scales
        values, axes = np.linalg.eigh(design.T @ design)
        parts = roots * problem.shifted_y @ design @ axes
        path = parts / (values.clip(0) + _ALPHAS[:, None]) @ axes.T / scales
        shift = train.weights @ problem.shifted_y
        losses.append([test.loss(to_mix(np.r_[shift, w])) for w in path])
    return Choice("ridge", float(_ALPHAS[first_adequate(np.transpose(losses), 0)]))


def choose_shrinkage(
    data: BlendData, choice: Choice, settings: SearchSettings
) -> float:
    """Return the shrinkage with the lowest cross-fitted loss."""
    losses = []
    for train, test in _folds(data):
        mix = quick_mix(train, choice, settings)
        shrunk = (train.shrink(mix, shrinkage) for shrinkage in _SHRINKAGES)
        losses.append([test.loss(option) for option in shrunk])
    return float(_SHRINKAGES[first_adequate(np.transpose(losses), margin=0)])


def prune(
    targets: list[tuple[BlendData, Choice]], most: int, settings: SearchSettings
) -> Ints:
    """Drop the members of least weight over all targets, until few remain."""
    kept = np.arange(targets[0][0].n_members)
    while len(kept) > most:
        mixes = [quick_mix(d.select(kept), choice, settings) for d, choice in targets]
        sizes = np.abs(mixes).sum(axis=0)[1:]
        n_used = int(np.count_nonzero(sizes)) or 1
        # Half of the excess at a time, since near duplicates split their weight.
        n_kept = n_used if n_used <= most else (n_used + most) // 2
        kept = kept[np.sort(np.argsort(-sizes, kind="stable")[:n_kept])]
    return kept
