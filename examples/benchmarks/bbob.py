"""Search quality on the 24 noiseless BBOB functions."""

import ioh
import numpy as np
from report import print_table
from scipy.optimize import differential_evolution
from sklearn.utils.parallel import Parallel, delayed

from skde.optimize import Box, get_optimizer, minimize

DIMENSION = 10
EVALUATIONS = 50_000
INSTANCES = range(1, 6)
TARGETS = np.logspace(2, -8, 51)
METHODS = ("lshade", "de", "mde", "pso", "SciPy DE")
GROUPS = {
    "separable (1-5)": slice(0, 5),
    "mildly ill-conditioned (6-9)": slice(5, 9),
    "ill-conditioned (10-14)": slice(9, 14),
    "multimodal, structured (15-19)": slice(14, 19),
    "multimodal, weakly structured (20-24)": slice(19, 24),
    "**all**": slice(0, 24),
}


def generations(method):
    """Return the max_iter that spends the budget."""
    size = get_optimizer(method).population_size
    size = size or get_optimizer(method).default_population_size(DIMENSION)
    if method == "lshade":
        size = (size - 4) / np.log(size / 4)
    return int(EVALUATIONS / size)


def targets_reached(method, function, instance):
    problem = ioh.get_problem(function, instance, DIMENSION)
    values = []

    def objective(points):
        values.extend(problem(points.tolist()))
        return np.array(values[-len(points) :])

    if method == "SciPy DE":
        differential_evolution(
            lambda point: objective(point[None])[0],
            [(-5, 5)] * DIMENSION,
            maxiter=EVALUATIONS // (15 * DIMENSION),
            tol=0,
            polish=False,
            rng=instance,
        )
    else:
        box = Box([-5] * DIMENSION, [5] * DIMENSION)
        budget = generations(method)
        minimize(objective, box, method, max_iter=budget, tol=0, random_state=instance)
    return np.mean(min(values[:EVALUATIONS]) - problem.optimum.y <= TARGETS)


def main():
    shares = Parallel(-1)(
        delayed(targets_reached)(method, function, instance)
        for method in METHODS
        for function in range(1, 25)
        for instance in INSTANCES
    )
    shares = np.reshape(shares, (len(METHODS), 24, -1))
    print_table(
        "Share of the 51 precision targets reached",
        ["functions", *METHODS],
        [
            [name, *(f"{share:.0%}" for share in shares[:, group].mean(axis=(1, 2)))]
            for name, group in GROUPS.items()
        ],
    )
