"""The Chebyshev defaults on raw frames, against CatBoost, EBM and linear models."""

import time
import warnings
from functools import partial

import numpy as np
import raw_peers as peers
import suite
from joblib import Parallel, delayed
from report import print_table
from scipy.stats import gmean
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from skde import DEChebyshevClassifier, DEChebyshevRegressor

#: For each kind of target: the suite's tasks, the loss's name, our model and the peers.
KINDS = {
    "regression": (
        ["regression"],
        "RMSE",
        DEChebyshevRegressor,
        {"CatBoost": peers.CatBoost, "EBM": peers.ebm},
    ),
    "counts": (
        ["count"],
        "Poisson deviance",
        partial(DEChebyshevRegressor, loss="poisson"),
        {"GLM": peers.poisson_glm, "boosting": partial(peers.boosting, "poisson")},
    ),
    "classes": (
        ["binary", "multiclass"],
        "Log loss",
        DEChebyshevClassifier,
        {
            "CatBoost": partial(peers.CatBoost, "Classifier"),
            "EBM": partial(peers.ebm, "Classifier"),
            "logistic": peers.logistic,
        },
    ),
}


def measure(kind, table, make):
    """Return the mean loss and the mean seconds of a fit, over three folds."""
    X, y = suite.load(table)
    splitter = StratifiedKFold if kind == "classes" else KFold
    results = []
    for train, test in splitter(3, shuffle=True, random_state=0).split(X, y):
        model, start = make(), time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            model.fit(X.iloc[train], y[train])
        seconds = time.process_time() - start
        if kind == "classes":
            loss = log_loss(y[test], model.predict_proba(X.iloc[test]))
        else:
            metric = (
                mean_poisson_deviance if kind == "counts" else root_mean_squared_error
            )
            loss = metric(y[test], model.predict(X.iloc[test]))
        results.append((loss, seconds))
    return np.mean(results, axis=0)


def measure_all(kind, tables, models):
    """Return, by model, a row of loss and seconds for each table."""
    jobs = (delayed(measure)(kind, t, make) for make in models.values() for t in tables)
    results = np.reshape(Parallel(n_jobs=-1)(jobs), (len(models), len(tables), 2))
    return dict(zip(models, results, strict=True))


def cell(value, digits=3):
    return f"{value:.{digits}f}"


def compare(kind, role, without=()):
    """Print our loss as a ratio to each peer's, and return rows of ratios of time."""
    tasks, loss, ours, rivals = KINDS[kind]
    rivals = {name: make for name, make in rivals.items() if name not in without}
    tables = [name for task in tasks for name in suite.names(task, role)]
    own = {
        "default": partial(ours, random_state=0),
        "exact": partial(ours, optimizer="exact"),
    }
    results = measure_all(kind, tables, own | rivals)
    ratios = np.column_stack(
        [results["default"][:, 0] / results[r][:, 0] for r in rivals]
    )
    rows = [[name, *map(cell, row)] for name, row in zip(tables, ratios, strict=True)]
    rows.append(["**geometric mean**", *map(cell, gmean(ratios))])
    rows.append(["**median**", *map(cell, np.median(ratios, axis=0))])
    rows.append(
        ["**wins**", *(f"{n} of {len(tables)}" for n in (ratios < 1).sum(axis=0))]
    )
    print_table(f"{loss} as a ratio to each peer's: {role}", ["table", *rivals], rows)

    times = []
    for model, rival in (
        ("default", "CatBoost"),
        ("exact", "CatBoost"),
        ("default", "EBM"),
    ):
        if rival in rivals:
            a, b = results[model][:, 1], results[rival][:, 1]
            figures = a.sum() / b.sum(), gmean(a / b), np.median(a / b), np.max(a / b)
            times.append(
                [f"{kind}, {role}", model, rival, *(cell(f, 2) for f in figures)]
            )
    return times


def print_times(rows):
    header = ["tables", "ours", "peer", "total", "geometric mean", "median", "worst"]
    print_table("Fit time as a ratio to the peer's", header, rows)


def main():
    roles = ("design", "check")
    print_times(
        [row for kind in KINDS for role in roles for row in compare(kind, role)]
    )
