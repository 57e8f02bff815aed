"""Repeat the experiments of Ning and Zhou's network paper. See docs/papers.md."""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from sklearn.utils.parallel import Parallel, delayed

from skde import DEChebyshevRegressor
from skde.optimize import DE, MDE, Box, minimize

sys.path.append(str(Path(__file__).parents[1]))
from report import print_table

GRID = np.linspace(-1, 1, 21)
PROBES = np.array([0.9, 0.8, 0.3, -0.7])
PRINTED_SUMS = {
    "sin": {
        "momentum BP": {400: 2.95e-3, 500: 9.36e-4, 800: 2.14e-4},
        "basic DE": {400: 5.38e-4, 500: 5.80e-6, 800: 6.84e-7},
        "MDE": {400: 3.45e-5, 500: 1.51e-7, 800: 6.17e-10},
    },
    "cos": {
        "momentum BP": {400: 6.21e-3, 700: 5.29e-3, 1000: 2.34e-3},
        "basic DE": {400: 7.96e-4, 700: 1.53e-5, 1000: 7.40e-8},
        "MDE": {400: 5.30e-5, 700: 5.74e-7, 1000: 5.23e-11},
    },
}
PRINTED_EXPONENTIALS = {
    "momentum BP": [2.37025779, 2.16148791, 1.43886037, 0.46079542],
    "basic DE": [2.45410263, 2.23040291, 1.35658042, 0.48160357],
    "MDE": [2.45960489, 2.22554096, 1.34985867, 0.49658524],
}
SEARCHES = {
    "default MDE, raw": MDE(),
    "published MDE, pooled": MDE.published(),
    "published MDE, parent": MDE.published().set_params(selection="parent"),
    "basic DE": DE(30, 0.8, 0.9, "best1bin", restart=False),
}
METHODS = ("default MDE", *SEARCHES, "momentum BP")


def damped_sine(x):
    return np.exp(-x) * np.sin(2 * np.pi * x)


def train(method, function, degree, generations, seed):
    """Return the sum of squared errors after each generation, and the coefficients."""
    basis, y = chebvander(GRID, degree), function(GRID)
    if method == "momentum BP":
        return back_propagate(basis, y, generations, seed)
    budget = {"max_iter": generations, "tol": 0, "random_state": seed}
    if method == "default MDE":
        model = DEChebyshevRegressor(degree, alpha=0, polish=False, **budget)
        model.fit(GRID[:, None], y)
        return len(y) * model.loss_curve_, model.to_polynomial().coef
    start = Box(-np.ones(degree + 1), 1, bounded=False)
    result = minimize(
        lambda w: ((w @ basis.T - y) ** 2).sum(axis=1),
        start,
        SEARCHES[method],
        **budget,
    )
    return result.history, result.x


def back_propagate(basis, y, epochs, seed, rate=0.01, momentum=0.8):
    """Batch descent on the paper's E. The paper gives the momentum, but no rate."""
    w = np.random.default_rng(seed).uniform(-1, 1, basis.shape[1])
    step, sums = 0, []
    for _ in range(epochs):
        step = momentum * step - (1 - momentum) * rate * (basis @ w - y) @ basis
        w = w + step
        sums.append(((basis @ w - y) ** 2).sum())
    return np.array(sums), w


def repeat(n_runs, *experiment):
    runs = Parallel(-1)(delayed(train)(*experiment, seed) for seed in range(n_runs))
    return map(np.array, zip(*runs, strict=True))


def spread(values, spec=".1e"):
    return " / ".join(format(v, spec) for v in np.quantile(values, [0, 0.5, 1]))


def sum_table(number, name, n_runs):
    printed = PRINTED_SUMS[name]
    stops = [200, *printed["MDE"]]
    rows = []
    for method in METHODS:
        histories, _ = repeat(n_runs, method, getattr(np, name), 9, stops[-1])
        rows.append([method, *(spread(histories[:, stop - 1]) for stop in stops)])
    for method, sums in printed.items():
        rows.append([f"*printed: {method}*", "", *(f"{s:.1e}" for s in sums.values())])
    title = f"Table {number}: sum of squared errors on {name} x, best / median / worst"
    print_table(title, ["generation", *map(str, stops)], rows)


def exponential_table(n_runs):
    truth, rows = np.exp(PROBES), []
    for method in METHODS:
        _, weights = repeat(n_runs, method, np.exp, 7, 800)
        errors = np.abs(weights @ chebvander(PROBES, 7).T - truth)
        rows.append([method, *map(spread, errors.T)])
    for method, values in PRINTED_EXPONENTIALS.items():
        rows.append(
            [f"*printed: {method}*", *(f"{e:.1e}" for e in abs(values - truth))]
        )
    title = "Table 3: error on exp x after 800 generations, best / median / worst"
    print_table(title, ["x", *map(str, PROBES)], rows)


def curves(n_runs, picture):
    """Rate the curves that the paper draws, and draw the best of each if asked."""
    x = np.linspace(-1, 1, 401)
    experiments = {
        "exp x": (n_runs, np.exp, 7, 800),
        "exp(-x) sin 2πx": (min(n_runs, 30), damped_sine, 9, 200),
    }
    cells, best = {method: [] for method in (*METHODS, "*least squares*")}, {}
    for name, (count, function, degree, generations) in experiments.items():
        for method in METHODS:
            histories, weights = repeat(count, method, function, degree, generations)
            cells[method].append(spread(histories[:, -1], ".3g"))
            best[name, method] = (
                chebvander(x, degree) @ weights[histories[:, -1].argmin()]
            )
        floor = np.linalg.lstsq(chebvander(GRID, degree), function(GRID))[1][0]
        cells["*least squares*"].append(f"{floor:.3g}")
    title = "Figures 2 to 5: final sum of squared errors, best / median / worst"
    print_table(title, ["method", *experiments], [[m, *c] for m, c in cells.items()])
    if picture:
        import matplotlib.pyplot as plt

        figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
        for ax, (name, (_, function, *_)) in zip(
            axes, experiments.items(), strict=True
        ):
            ax.plot(x, function(x), color="0.8", linewidth=5, label="target")
            for method in METHODS:
                ax.plot(x, best[name, method], linewidth=1, label=method)
            ax.set_title(name)
        axes[0].legend()
        figure.savefig(picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--picture", help="file to draw the best curves in")
    arguments = parser.parse_args()
    sum_table(1, "sin", arguments.runs)
    sum_table(2, "cos", arguments.runs)
    exponential_table(arguments.runs)
    curves(arguments.runs, arguments.picture)
