"""Held-out loss of the blend, against other ways to combine the same members."""

import numpy as np
import tables
from common import autogluon_weights, mixed_regressors
from report import print_table
from scipy.stats import gmean
from sklearn import metrics
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.utils.parallel import Parallel, delayed

from skde import (
    DEBlendRegressor,
    DEStackingRegressor,
)

MAX_ROWS = 4000
REPEATS = 20


def member_predictions(name, repeat):
    """Fit the members once. Every method then sees the same predictions.

    scikit-learn's stack is its top layer on these, as the tests show.
    """
    X, y = tables.load(name, MAX_ROWS)
    stack = DEStackingRegressor(mixed_regressors(), optimizer="exact")
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, random_state=repeat
    )
    stack.fit(X_train, y_train)
    return stack.oof_predictions_, y_train, stack.transform(X_test), y_test


def regression_losses(oof, y, test, y_test, loss, metric):
    best = np.argmin([metric(y, column) for column in oof.T])
    greedy = autogluon_weights(oof.T, y, metric.__name__, "regression")
    tops = {
        "convex": DEBlendRegressor(loss, random_state=0),
        "auto": DEBlendRegressor(loss, constraint="auto", random_state=0),
        "scikit-learn": RidgeCV(),
        "positive": LinearRegression(positive=True),
    }
    predictions = {name: top.fit(oof, y).predict(test) for name, top in tops.items()}
    predictions |= {
        "mean": test.mean(axis=1),
        "best member": test[:, best],
        "AutoGluon": test @ greedy,
    }
    return {name: metric(y_test, p) for name, p in predictions.items()}


def compare(title, held_out, loss, metric):
    ratios = {}
    for name, repeats in held_out.items():
        runs = Parallel(-1)(
            delayed(regression_losses)(*data, loss, metric) for data in repeats
        )
        means = {method: np.mean([run[method] for run in runs]) for method in runs[0]}
        ratios[name] = np.array(list(means.values())) / means["AutoGluon"]
    ratios["**geometric mean**"] = gmean(list(ratios.values()))
    print_table(
        f"Test {title}, as a ratio to AutoGluon's",
        ["table", *list(means)[:-1]],
        [[name, *(f"{r:.4f}" for r in row[:-1])] for name, row in ratios.items()],
    )


def held_out_predictions(names, repeats):
    return {
        name: Parallel(-1)(delayed(member_predictions)(name, r) for r in range(repeats))
        for name in names
    }


def main():
    names = tables.REGRESSION + tables.TIME_ORDERED
    held_out = held_out_predictions(names, REPEATS)
    rmse, mae = metrics.root_mean_squared_error, metrics.mean_absolute_error
    compare("RMSE", held_out, "squared_error", rmse)
    compare("MAE", held_out, "absolute_error", mae)
