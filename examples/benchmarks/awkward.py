"""The Chebyshev defaults on awkward tables and curves, against plain peers."""

import warnings

import awkward_curves as curves
import awkward_tables
import numpy as np
from joblib import Parallel, delayed
from report import print_table
from scipy.stats import gmean

N_SEEDS = 20


def quietly(measure, name, seed):
    with warnings.catch_warnings():
        for start in ("The model predicts no better", "The fit is constrained"):
            warnings.filterwarnings("ignore", start, UserWarning)
        return measure(name, seed)


def over_seeds(measure, names):
    """Return each family's results, and then all of them together."""
    jobs = (delayed(quietly)(measure, n, s) for n in names for s in range(N_SEEDS))
    results = np.reshape(Parallel(n_jobs=-1)(jobs), (len(names), N_SEEDS))
    return [*zip(names, results, strict=True), ("**all**", results.ravel())]


def print_ratios(title, measure, names):
    rows = [
        [name, f"{gmean(ratios):.3g}", f"{ratios.max():.3g}"]
        for name, ratios in over_seeds(measure, names)
    ]
    print_table(title, ["family", "geometric mean", "worst seed"], rows)


def main():
    print_ratios(
        "Tables: RMSE as a ratio to the better of scaled ridge and the mean",
        awkward_tables.ratio,
        awkward_tables.FAMILIES,
    )
    print_ratios(
        "Noiseless curves: largest error as a ratio to linear interpolation's",
        curves.noiseless_ratio,
        curves.NOISELESS,
    )
    print_ratios(
        "Noisy curves: RMSE as a ratio to the smoothing spline's",
        curves.noisy_ratio,
        curves.NOISY,
    )
    generated = [name for name in curves.NOISY if name not in curves.REAL]
    rows = [
        [name, f"{shares.mean():.1%}", f"{shares.min():.1%}"]
        for name, shares in over_seeds(curves.coverage, generated)
    ]
    print_table(
        "Noisy curves: share of the true curve within 1.96 standard errors",
        ["family", "mean", "worst seed"],
        rows,
    )
