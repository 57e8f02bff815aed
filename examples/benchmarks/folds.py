"""Stacks on rows and folds that leave artefacts in the held-out predictions."""

import warnings

import awkward_stacks
import numpy as np
from report import print_table
from scipy.stats import gmean
from sklearn.utils.parallel import Parallel, delayed

N_SEEDS = 20


def row(name, results):
    ratios, covered = np.transpose(results)
    return [
        name,
        f"{gmean(ratios):.3f}",
        f"{ratios.max():.3f}",
        f"{covered.mean():.1%}",
    ]


def main():
    # Some families are sorted on purpose.
    warnings.filterwarnings("ignore", "The rows are sorted")
    measure = delayed(awkward_stacks.measure)
    results = {
        name: Parallel(-1)(measure(name, seed) for seed in range(N_SEEDS))
        for name in awkward_stacks.FAMILIES
    }
    results["**all**"] = np.vstack(list(results.values()))
    print_table(
        'RMSE of "auto" as a ratio to that of convex weights, and their 90% intervals',
        ["family", "geometric mean", "worst seed", "coverage"],
        [row(*pair) for pair in results.items()],
    )
