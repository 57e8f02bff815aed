"""Tables and folds on which a stack's held-out predictions can mislead.

A family takes a NumPy generator, and returns a ``Case`` and the stack's settings.
"""

import numpy as np
from awkward_tables import FAMILIES as TABLES
from awkward_tables import N_TEST, linear, normal, split, take, trend
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GroupKFold, LeaveOneOut, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skde import DEStackingRegressor, default_regressors, members_from_grid


def mixed():
    tree = DecisionTreeRegressor(max_depth=4, random_state=0)
    return [*default_regressors(), ("knn", KNeighborsRegressor()), ("tree", tree)]


def with_constant():
    return [("ridge", Ridge()), ("mean", DummyRegressor())]


def sorted_by(key, members=None):
    def family(rng):
        case = linear(rng, normal(rng, 300, 4), 300, 0.7)
        return take(case, key(case).argsort()), {"estimators": members}

    return family


def drifting(rng, **settings):
    X = normal(rng, 300, 4)
    level = np.r_[np.linspace(-1.5, 1.5, 300), np.full(N_TEST, 1.5)]
    return split(X, rng.normal(trend(rng, X) + level, 0.5), 300), settings


def batches(rng):
    X = normal(rng, 300, 4)
    shifts = np.r_[rng.normal(size=5).repeat(60), rng.normal(size=N_TEST)]
    return split(X, rng.normal(trend(rng, X) + shifts, 0.5), 300), {}


def small(n_rows, noise, **settings):
    return lambda rng: (linear(rng, normal(rng, n_rows, 4), n_rows, noise), settings)


def table(name, **settings):
    return lambda rng: (TABLES[name](rng), settings)


TWINS = members_from_grid("ridge", Ridge(), {"alpha": np.linspace(1, 2, 6)})
FAMILIES = {
    "sorted by target": sorted_by(lambda case: case.y),
    "sorted by target, mixed members": sorted_by(lambda case: case.y, mixed()),
    "sorted by a feature": sorted_by(lambda case: case.X[:, 0], mixed()),
    "drifting level": drifting,
    "drifting level, time-series folds": lambda rng: drifting(
        rng, cv=TimeSeriesSplit()
    ),
    "a batch per fold": batches,
    "leave-one-out with a constant": small(
        40, 1, estimators=with_constant(), cv=LeaveOneOut()
    ),
    "small folds with a constant": small(60, 2, estimators=with_constant(), cv=20),
    "small folds, near twins": small(60, 1, estimators=TWINS, cv=20),
    "25 rows": small(25, 1, estimators=mixed()),
    "pure noise": table("pure noise on 20 rows"),
    "groups": table("groups with jittered X", estimators=mixed(), cv=GroupKFold()),
    "heavy-tailed noise": table("heavy-tailed noise", estimators=mixed()),
    "skewed target": table("skewed target", estimators=mixed()),
}


def measure(name, seed):
    """Return the RMSE of "auto" over that of convex weights, and the 90% coverage."""
    case, settings = FAMILIES[name](np.random.default_rng(seed))
    auto, convex = (
        DEStackingRegressor(constraint=constraint, random_state=0, **settings).fit(
            case.X, case.y, **case.fit_params
        )
        for constraint in ("auto", "convex")
    )
    errors = [
        root_mean_squared_error(case.y_test, m.predict(case.X_test))
        for m in (auto, convex)
    ]
    low, high = convex.predict_interval(case.X_test).T
    return errors[0] / errors[1], np.mean((low <= case.y_test) & (case.y_test <= high))
