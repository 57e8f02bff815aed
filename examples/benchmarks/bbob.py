"""Search quality on the 24 noiseless BBOB functions."""

import ioh
import numpy as np
from benchmarks.peers import BUDGETS, METHODS, best_value
from report import print_table
from sklearn.utils.parallel import Parallel, delayed

from skde.optimize import Box

DIMENSIONS = (2, 5, 10, 20)
INSTANCES = (1,)
TARGETS = np.logspace(2, -8, 51)
GROUPS = {
    "separable (1-5)": slice(0, 5),
    "mildly ill-conditioned (6-9)": slice(5, 9),
    "ill-conditioned (10-14)": slice(9, 14),
    "multimodal, structured (15-19)": slice(14, 19),
    "multimodal, weakly structured (20-24)": slice(19, 24),
}


def targets_reached(method, budget, dimension, function, instance):
    problem = ioh.get_problem(function, instance, dimension)
    best = best_value(method, problem, Box([-5] * dimension, 5), budget, instance)
    return np.mean(best - problem.optimum.y <= TARGETS)


def percentages(shares):
    return [f"{share:.0%}" for share in shares.reshape(len(METHODS), -1).mean(axis=1)]


def main():
    for budget in BUDGETS:
        shares = Parallel(-1)(
            delayed(targets_reached)(method, budget, dimension, function, instance)
            for method in METHODS
            for dimension in DIMENSIONS
            for function in range(1, 25)
            for instance in INSTANCES
        )
        shares = np.reshape(shares, (len(METHODS), len(DIMENSIONS), 24, -1))
        parts = {f"{n} parameters": shares[:, i] for i, n in enumerate(DIMENSIONS)}
        parts |= {name: shares[:, :, group] for name, group in GROUPS.items()}
        parts["**all**"] = shares
        print_table(
            f"Share of the 51 precision targets reached in {budget:,} evaluations",
            ["functions", *METHODS],
            [[name, *percentages(part)] for name, part in parts.items()],
        )
