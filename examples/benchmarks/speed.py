"""Time beside the tools that people use now, with the loss that each reaches."""

from tempfile import TemporaryDirectory

import numpy as np
import tables
from common import autogluon_weights, mixed_regressors, synthetic_predictions, timed
from report import print_table
from scipy.optimize import differential_evolution
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skde import DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor
from skde.optimize import DE, MDE, Box, minimize

ROW_LOSSES = {"squared_error": np.square, "absolute_error": np.abs}
AUTOGLUON_METRICS = {"squared_error": "mse", "absolute_error": "mae"}


def row(work, peer, seconds, peer_seconds, loss=None, peer_loss=None):
    excess = "" if loss is None else f"{loss / peer_loss - 1:+.1e}"
    return [work, peer, f"{seconds:.3g}", f"{peer_seconds / seconds:.3g}", excess]


def search_alone(loss, row_loss):
    predictions, y = synthetic_predictions(10_000, 10)
    blend = DEBlendRegressor(loss, polish=False, random_state=0)
    seconds, _ = timed(blend.fit, predictions, y, repeats=7)

    def objective(w):
        return row_loss((predictions @ (w / w.sum(axis=0))).T - y).mean(axis=-1)

    def peer(**options):
        return differential_evolution(
            objective, [(0, 1)] * 10, tol=1e-7, rng=0, **options
        )

    for name, run in {
        "SciPy DE": peer,
        "SciPy DE, vectorised": lambda: peer(vectorized=True, updating="deferred"),
    }.items():
        peer_seconds, result = timed(run)
        work = f"search alone, 10 x 10,000, {loss}"
        yield row(work, name, seconds, peer_seconds, blend.loss_, result.fun)


def large_blend(loss, row_loss):
    predictions, y = synthetic_predictions(100_000, 20)
    blend = DEBlendRegressor(loss, random_state=0)
    seconds, _ = timed(blend.fit, predictions, y, repeats=7)
    arguments = (predictions.T.copy(), y, AUTOGLUON_METRICS[loss], "regression")
    peer_seconds, weights = timed(autogluon_weights, *arguments, repeats=7)
    peer_loss = row_loss(predictions @ weights - y).mean()
    work = f"defaults, 20 x 100,000, {loss}"
    return row(work, "AutoGluon", seconds, peer_seconds, blend.loss_, peer_loss)


def generation(optimizer):
    budget = 200
    box = Box([-5] * 10, [5] * 10)
    seconds, ours = timed(
        lambda: minimize(
            lambda x: (x * x).sum(axis=1),
            box,
            optimizer,
            max_iter=budget,
            tol=0,
            random_state=0,
        ),
        repeats=15,
    )
    peer_seconds, peer = timed(
        lambda: differential_evolution(
            lambda x: (x * x).sum(axis=0),
            [(-5, 5)] * 10,
            popsize=5,
            maxiter=budget,
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=0,
        ),
        repeats=15,
    )
    work = f"one generation, 50 x 10, {optimizer!r} (ends at {ours.fun:.0e})"
    name = f"SciPy DE, vectorised (ends at {peer.fun:.0e})"
    return row(work, name, seconds / ours.nit, peer_seconds / peer.nit)


def whole_stack(X, y, n_jobs):
    stacks = [
        stack(mixed_regressors(), n_jobs=n_jobs)
        for stack in (DEStackingRegressor, StackingRegressor)
    ]
    # In turn, so that drift in the machine's speed falls on both alike.
    runs = [[timed(stack.fit, X, y)[0] for stack in stacks] for _ in range(8)]
    work = f"whole stack, n_jobs={n_jobs}"
    return row(work, "StackingRegressor", *np.median(runs[1:], axis=0))


def cached_search(X, y):
    grid = {"final_estimator__alpha": np.logspace(-3, 3, 10)}
    with TemporaryDirectory() as folder:
        stacks = (
            DEStackingRegressor(mixed_regressors(), Ridge(), memory=folder),
            StackingRegressor(mixed_regressors(), Ridge()),
        )
        seconds = [timed(GridSearchCV(s, grid, cv=3).fit, X, y)[0] for s in stacks]
    return row("search over 10 top layers, with memory", "StackingRegressor", *seconds)


def prediction(X, y, n_rows, repeats):
    models = DEChebyshevRegressor(random_state=0), HistGradientBoostingRegressor()
    rows = X[np.arange(n_rows) % len(X)]
    seconds = [timed(m.fit(X, y).predict, rows, repeats=repeats)[0] for m in models]
    return row(f"Chebyshev predict, {n_rows:,} row(s)", "histogram boosting", *seconds)


def rows(X, y):
    for loss in ROW_LOSSES.items():
        yield from search_alone(*loss)
    for loss in ROW_LOSSES.items():
        yield large_blend(*loss)
    yield generation(DE(50, strategy="best1bin"))
    yield generation(DE(50))
    yield generation(MDE(50))
    yield whole_stack(X, y, 1)
    yield whole_stack(X, y, 2)
    yield cached_search(X, y)
    yield prediction(X, y, 1, 500)
    yield prediction(X, y, 1_000_000, 1)


def main():
    header = ["work", "peer", "our seconds", "times faster", "our loss / peer's - 1"]
    print_table("Speed", header, rows(*tables.load("concrete", 4000)))
