"""Whether ``success`` can be trusted, on smooth problems that have one minimum."""

import numpy as np
from basins import FAMILIES, run
from report import print_table
from sklearn.utils.parallel import Parallel, delayed

SEEDS = range(10)
METHODS = ("lshade", "de", "mde", "pso", "SciPy DE", "SciPy DE, tol=0")


def main():
    outcomes = Parallel(-1)(
        delayed(run)(method, family, seed)
        for family in FAMILIES
        for method in METHODS
        for seed in SEEDS
    )
    outcomes = np.reshape(outcomes, (len(FAMILIES), len(METHODS), len(SEEDS), 2))
    found, claimed = np.moveaxis(outcomes, -1, 0)
    counts = np.stack([found, found & claimed, ~found & claimed], axis=-1).sum(axis=2)
    names = [family.__name__.replace("_", " ") for family in FAMILIES]
    print_table(
        f"Of {len(SEEDS)} runs: optimum found / found with success / false success",
        ["family", *METHODS],
        [
            [name, *(" / ".join(map(str, cell)) for cell in row)]
            for name, row in zip(
                [*names, "**all**"], [*counts, counts.sum(axis=0)], strict=True
            )
        ],
    )
