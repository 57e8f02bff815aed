"""A stack over a grid of boosting settings, against the one that a search picks."""

import numpy as np
import suite
from common import timed
from lightgbm import LGBMRegressor
from report import print_table
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.parallel import Parallel, delayed

from skde import DEStackingRegressor, members_from_grid

GRID = {
    "num_leaves": [4, 31],
    "learning_rate": [0.03, 0.15],
    "min_child_samples": [5, 20],
    "colsample_bytree": [0.4, 1.0],
}


def measure(name):
    """Return the stack's test RMSE and fit time, as ratios to the search's."""
    X, y = suite.load(name)
    X = suite.encoder().fit_transform(X)
    boosting = LGBMRegressor(n_jobs=1, verbose=-1, random_state=0)
    members = members_from_grid("boosting", boosting, GRID)
    models = (
        DEStackingRegressor(members, max_members=5, random_state=0),
        GridSearchCV(boosting, GRID, scoring="neg_mean_squared_error"),
    )
    totals = np.zeros((2, 2))
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        for total, model in zip(totals, models, strict=True):
            seconds, _ = timed(model.fit, X[train], y[train])
            total += root_mean_squared_error(y[test], model.predict(X[test])), seconds
    return totals[0] / totals[1]


def main():
    rows = []
    for role in ("design", "check"):
        names = suite.names("regression", role)
        errors, times = np.transpose(Parallel(-1)(delayed(measure)(n) for n in names))
        wins = f"{np.sum(errors < 1)} of {len(names)}"
        rows.append(
            [
                role,
                wins,
                *(f"{r:.3f}" for r in (gmean(errors), errors.max(), gmean(times))),
            ]
        )
    header = ["tables", "wins", "RMSE", "worst RMSE", "time"]
    print_table("A stack of five, as a ratio to GridSearchCV's pick", header, rows)
