"""Members, data and peers that several benchmarks use."""

import time

import numpy as np
from sklearn import ensemble, linear_model, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skde import StandardizedRegressor


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def mixed_regressors():
    return [
        ("ridge", scaled(linear_model.RidgeCV())),
        ("huber", StandardizedRegressor(linear_model.HuberRegressor(max_iter=1000))),
        ("knn", scaled(neighbors.KNeighborsRegressor(10))),
        ("trees", ensemble.ExtraTreesRegressor(50, random_state=0)),
        ("boosting", ensemble.HistGradientBoostingRegressor(random_state=0)),
    ]


def mixed_classifiers():
    huber = linear_model.SGDClassifier("modified_huber", alpha=0.01, random_state=0)
    boosting = ensemble.HistGradientBoostingClassifier(max_iter=50, random_state=0)
    return [
        ("logistic", scaled(linear_model.LogisticRegression(max_iter=1000))),
        ("huber", scaled(huber)),
        ("knn", scaled(neighbors.KNeighborsClassifier(10))),
        ("trees", ensemble.ExtraTreesClassifier(50, random_state=0)),
        ("boosting", boosting),
    ]


def synthetic_predictions(n_rows, n_members):
    """Return members with both shared and own errors, and their target."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=n_rows)
    predictions = rng.normal(size=(n_rows, n_members))
    predictions *= rng.uniform(0.3, 1, n_members)
    predictions += rng.normal(size=(n_rows, 2)) @ rng.uniform(0, 0.4, (2, n_members))
    predictions += truth[:, None]
    return predictions, truth + 0.3 * rng.normal(size=n_rows)


def autogluon_weights(by_member, y, metric, problem_type):
    """Run AutoGluon's greedy selection, at its usual 25 steps."""
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import (
        EnsembleSelection,
    )

    selection = EnsembleSelection(25, problem_type, get_metric(metric, problem_type))
    return selection.fit(list(by_member), y).weights_


def timed(function, *args, repeats=1):
    """Return the median seconds that a call takes, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result
