"""Whether ``success`` can be trusted, on smooth problems that have one minimum."""

import numpy as np
from basins import FAMILIES, run
from benchmarks.peers import OURS
from report import print_table
from scipy.optimize import rosen
from sklearn.utils.parallel import Parallel, delayed

from skde.optimize import minimize

SEEDS = range(10)
#: Each column's arguments of ``run``.
METHODS = OURS | {name: {"optimizer": name} for name in ("SciPy DE", "SciPy DE, tol=0")}


def on_rosenbrock(n_parameters, seed):
    """Return where the default run ends, and the population alone then and later."""
    problem = lambda x: rosen(x.T), [(-5, 5)] * n_parameters
    polished, path = minimize(*problem, random_state=seed), []
    alone = minimize(*problem, tol=0, callback=path.append, random_state=seed)
    then = next((best for best in path if best.nfev >= polished.nfev), alone)
    return polished.nfev, polished.fun, then.fun, alone.nfev, alone.fun


def print_rosenbrock():
    rows, formats = [], (",.0f", ".0e", ".0e", ",.0f", ".0e")
    for n in (5, 10, 20, 30):
        medians = np.median([on_rosenbrock(n, seed) for seed in SEEDS], axis=0)
        rows.append([n, *map(format, medians, formats)])
    header = "evaluations", "lshade + polish", "lshade alone", "full budget"
    print_table(
        f"Rosenbrock's function, medians of {len(SEEDS)} runs",
        ["parameters", *header, "lshade alone"],
        rows,
    )


def main():
    print_rosenbrock()
    outcomes = Parallel(-1)(
        delayed(run)(family=family, seed=seed, **arguments)
        for family in FAMILIES
        for arguments in METHODS.values()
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
