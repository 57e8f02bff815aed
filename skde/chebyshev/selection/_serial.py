"""Autocorrelated errors, which count as fewer rows and are left out in blocks."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from skde._utils import Floats
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._working import WorkingData

_FEWEST_DATES, _FEWEST_BLOCKS = 25, 6
#: Polynomials can follow about so many cycles.
_MOST_CYCLES = 100


def time_column(X: Floats, dates: list[int]) -> int | None:
    """Return the column of the most different dates, if they make a series."""
    counts = {j: len(np.unique(X[:, j])) for j in dates}
    j = max(counts, key=counts.__getitem__, default=None)
    return None if j is None or counts[j] < _FEWEST_DATES else j


def _by_date(model: Candidate, j: int) -> tuple[Floats, float, float]:
    """Return each date's mean residual in units of its precision, by linear predictor.

    Also return a date's sum of squares about that mean, and its number of rows.
    """
    data, is_dated = model.data, ~np.isnan(model.data.X[:, j])
    residuals, weights = model.working_residuals()
    weights, residuals = weights[:, is_dated], residuals[:, is_dated]
    days = np.unique(data.X[is_dated, j], return_inverse=True)[1]
    sizes, totals = (
        np.array([np.bincount(days, row) for row in each])
        for each in (weights, weights * residuals)
    )
    means = totals / (sizes + 1e-300)
    within = np.sum(weights * (residuals - means[:, days]) ** 2) / means.size
    return means * np.sqrt(sizes), float(within), len(days) / means.shape[1]


def _variogram(series: Floats, lag: int) -> float:
    return float(np.mean((series[:, lag:] - series[:, :-lag]) ** 2) / 2 + 1e-300)


def is_correlated(model: Candidate, j: int) -> bool:
    """Tell whether residuals of adjacent dates, or of one date, are correlated."""
    series, within, rows_per_date = _by_date(model, j)
    variance, by_chance = np.mean(series**2), 2.5 / np.sqrt(series.shape[1])
    if variance <= 100 * model.data.rounding:
        return False
    is_shared = variance * (rows_per_date - 1) > (1 + 4 * by_chance) * within
    is_shared &= rows_per_date >= 2
    return bool(is_shared or _variogram(series, 1) < (1 - by_chance) * variance)


def leaves_signal(model: Candidate, j: int) -> bool:
    """Tell whether the residuals are smoother than a random walk, or hold a cycle."""
    series = _by_date(model, j)[0]
    n_dates = series.shape[1]
    if _variogram(series, 2) > (2 + 3 / np.sqrt(n_dates)) * _variogram(series, 1):
        return True
    # Differences flatten the periodogram, so that a peak shows against its neighbours.
    powers = np.sum(np.abs(np.fft.rfft(np.diff(series))[:, 1:]) ** 2, axis=0)
    peaks = powers > 8 * np.log(n_dates) * median_filter(powers, 21, mode="mirror")
    return bool(peaks[: min(n_dates // 5, _MOST_CYCLES)].any())


def variance_inflation(line: Candidate, j: int) -> float:
    """Return how many rows are worth an independent one, if the errors are AR(1).

    It comes from the variogram at lags 1 and 2, which a trend hardly affects.
    """
    series, within, rows_per_date = _by_date(line, j)
    near, far, n_dates = _variogram(series, 1), _variogram(series, 2), series.shape[1]
    # It errs high, since too few rows do less harm than too many.
    rho = min(far / near - 1 + n_dates**-0.5, 1 - near / np.mean(series**2))
    rho = np.clip(rho, 0, 1 - _FEWEST_BLOCKS / n_dates)
    between = near / (1 - rho)
    shared = max(rows_per_date * between / (between + within), 1)
    return float(shared * (1 + rho) / (1 - rho))


def in_blocks(
    data: WorkingData, j: int, dates: Floats, inflation: float
) -> WorkingData:
    """Make units of runs of a sample's ``dates``, as the method of batch means does."""
    distinct = np.unique(dates[~np.isnan(dates)])
    count = min(np.sqrt(len(distinct)), len(dates) / inflation / 2)
    blocks = np.array_split(distinct, max(round(count), _FEWEST_BLOCKS))
    units = np.searchsorted([block[-1] for block in blocks[:-1]], data.X[:, j])
    # A row without a date has no neighbours.
    units = np.where(np.isnan(data.X[:, j]), len(blocks) + data.units, units)
    units = np.unique(units, return_inverse=True)[1]
    # More rows of the same span lie closer together.
    inflation *= len(data.y) / len(dates)
    return replace(data, units=units, is_grouped=True, share=1.0, inflation=inflation)
