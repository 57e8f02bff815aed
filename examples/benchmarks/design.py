"""The search on constrained engineering designs, against its peers."""

import numpy as np
from benchmarks.peers import BUDGETS, METHODS, best_value
from engineering_designs import DESIGNS
from report import print_table
from sklearn.utils.parallel import Parallel, delayed

SEEDS = range(5)
#: The published optima have about ten digits, so smaller errors count as this.
LEAST_ERROR = 1e-8


def relative_error(method, budget, name, seed):
    cost, limits, box, optimum = DESIGNS[name]
    best = best_value(method, cost, box, budget, seed, limits)
    return max(abs(best / optimum - 1), LEAST_ERROR)


def main():
    for budget in BUDGETS:
        errors = Parallel(-1)(
            delayed(relative_error)(method, budget, name, seed)
            for name in DESIGNS
            for method in METHODS
            for seed in SEEDS
        )
        errors = np.reshape(errors, (len(DESIGNS), len(METHODS), -1))
        rows = [
            [name, *(f"{np.median(runs):.0e} / {runs.max():.0e}" for runs in by_method)]
            for name, by_method in zip(DESIGNS, errors, strict=True)
        ]
        means = np.exp(np.log(errors).mean(axis=(0, 2)))
        print_table(
            f"Relative error after {budget:,} evaluations, median / worst",
            ["design", *METHODS],
            [*rows, ["**geometric mean**", *(f"{mean:.1e}" for mean in means)]],
        )
