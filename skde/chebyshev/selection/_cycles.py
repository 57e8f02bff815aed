"""Keep the cycles of dates for which there is evidence."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular

from skde._data import CYCLES, Schema
from skde._utils import Floats
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._effects import eliminate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import scalings
from skde.chebyshev.selection._terms import select_terms
from skde.chebyshev.selection._working import WorkingData

#: The most targets that are tested for cycles.
_MAX_TARGETS = 5
#: Chance gives a weekday's shrunk effect a higher Wald statistic in about 1 fit of 100.
_LEAST_WALD = 12
#: Over more periods than this, a random walk is not mistaken for a cycle.
_FEW_PERIODS = 20
_BINS_PER_PERIOD = 12
#: The variances to try for each part of a series, relative to its noise.
_VARIANCES = np.r_[0, np.logspace(-1.5, 3, 7)]
#: A random walk without a cycle exceeded it in 3 simulated series of 40.
_LEAST_DEVIANCE = 4
#: The most level shifts in a series. One that falls inside a bin counts as two.
_MOST_SHIFTS = 4


def evident_cycles(
    samples: list[WorkingData], rules: TermRules, schema: Schema
) -> list[int]:
    """Return the columns of those that are significant beside all the others."""
    kept, sources = set(), schema.sources
    bases = scalings(samples[0], rules, "minmax")[0]
    for data in samples[:: -(-len(samples) // _MAX_TARGETS)]:
        model = select_terms(replace(data, bases=bases), rules)
        steps = eliminate(model, is_even=True)
        strong = [each for each in steps if steps[each].strength > _LEAST_WALD]
        for j in range(len(schema.kinds), len(sources)):
            partners = {sources[k] for each in strong if j in each for k in each}
            # A cycle that differs by group may not show in their mean.
            if len(partners) > 1 or (partners and _repeats(model, schema, j)):
                kept.add(j)
    return sorted(kept)


def _repeats(model: Candidate, schema: Schema, j: int) -> bool:
    """Tell a cycle from a drifting level, on the mean of each part of a period."""
    source, kind = schema.cycles[j - len(schema.kinds)]
    data, glm, cycle = model.data, model.glm, CYCLES[kind]
    times = schema.local_time(source, data.X[:, source])
    turns, is_dated = times / (cycle.period * cycle.unit), ~np.isnan(times)
    if not 1 <= np.ptp(turns[is_dated]) <= _FEW_PERIODS:
        return True
    count = len(cycle.levels) or _BINS_PER_PERIOD
    places = count * (turns[is_dated] - np.nanmin(turns))
    is_own = [bool({j, source} & set(each)) for each in model.terms.effects()]
    residuals, precisions = model.working_residuals()
    partial = glm.design.predict(glm.coef * np.r_[0, is_own]) + residuals
    series = zip(partial, precisions, strict=True)
    # A narrow peak at the edge of a bin would fall on either side in turn.
    for (values, weights), shift in product(series, (0.25, 0.75)):
        bins = (places + shift).astype(np.intp)
        totals = np.bincount(bins, weights[is_dated]).astype(float)
        means = np.bincount(bins, (weights * values)[is_dated])[totals > 0]
        steps, totals = np.flatnonzero(totals) / count, totals[totals > 0]
        if (
            len(steps) > 3
            and _seasonal_deviance(steps, means / totals, totals) > _LEAST_DEVIANCE
        ):
            return True
    return False


def _seasonal_deviance(t: Floats, y: Floats, weights: Floats) -> float:
    """Return what a season gains over a line, a random walk, level shifts and noise.

    That is twice the logarithm of the ratio of their restricted likelihoods (Harvey,
    1989), where a shift may come at any step, and be as large as the largest jump.
    ``t`` is in periods.
    """
    # Contrasts that take out the line.
    Q = np.linalg.qr(np.c_[np.ones(len(t)), t], "complete").Q[:, 2:]
    noise, lags = Q.T * (weights.mean() / weights) @ Q, t[:, None] - t
    columns = Q.T @ np.c_[_level_shifts(t, y), y]
    dof = Q.shape[1] - np.arange(columns.shape[1])
    walk, harmonics = -Q.T @ np.abs(lags) @ Q, np.arange(1, 7)
    waves = np.cos(2 * np.pi * lags[..., None] * harmonics)
    seasons = [Q.T @ (waves @ harmonics**-decay) @ Q for decay in (0.0, 3.0)]

    def deviance(covariance: Floats) -> float:
        root = np.linalg.cholesky(covariance)
        R = np.linalg.qr(solve_triangular(root, columns, lower=True)).R
        # The residual sums of squares with no shift, the first, the first two...
        misfits = np.cumsum(R[::-1, -1] ** 2)[::-1] + 1e-300
        costs = np.r_[0, 2 * np.log(len(t) * np.abs(R.diagonal()[:-1]) + 1e-300)]
        least = np.min(dof * np.log(misfits / dof) + costs.cumsum())
        return float(least + 2 * np.log(root.diagonal()).sum())

    found = np.reshape(
        [
            deviance(noise + a * walk + b * season)
            for b, a, season in product(_VARIANCES, _VARIANCES, seasons)
        ],
        (len(_VARIANCES), -1),
    )
    return float(found[0].min() - found.min())


def _level_shifts(t: Floats, y: Floats) -> Floats:
    """Return a step function for each of the largest jumps that no period repeats."""
    jumps = np.diff(y) - np.median(np.diff(y) / np.diff(t)) * np.diff(t)
    lags = t[1:, None] - t[1:]
    is_same_phase = np.isclose(lags, lags.round()) & (lags != 0)
    repeats = np.max(is_same_phase * np.sign(jumps)[:, None] * jumps, axis=1)
    largest = np.argsort(2 * repeats - np.abs(jumps))[: min(_MOST_SHIFTS, len(t) // 6)]
    return np.abs(jumps).max() * (t[:, None] > t[largest])
