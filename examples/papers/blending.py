"""Repeat the experiments of Chiu, Lin and Jou's blending paper. See docs/papers.md."""

import argparse
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.parallel import Parallel, delayed

from skde import (
    DEBlendRegressor,
    DEStackingRegressor,
    StandardizedRegressor,
    default_regressors,
)
from skde.optimize import DE, PSO

sys.path.append(str(Path(__file__).parents[1]))
import tables
from report import print_table

ITERATIONS = (20, 40, 60, 80)
SIZES = (50, 100, 150, 200)
LEVELS = (0.2, 0.4, 0.6, 0.8)
ROWS = ("glm", "huber", "ridge")
ROWS += tuple(f"{a} {b}" for a in ("DE", "PSO") for b in ("mean", "min", "max"))
# For each of ROWS: the paper's R², MAE and RMSE.
PRINTED = {
    "boston": [
        (0.740644, 3.270869, 4.679184),
        (0.474351, 3.169009, 5.110834),
        (0.645192, 3.252792, 4.683165),
        (0.739277, 3.132219, 4.679254),
        (0.595747, 3.131343, 4.679184),
        (0.740644, 3.134232, 4.680204),
        (0.740570, 3.131470, 4.679966),
        (0.740247, 3.131343, 4.679184),
        (0.740644, 3.135852, 4.692176),
    ],
    "concrete": [
        (0.672419, 8.214343, 10.353609),
        (0.747838, 8.941826, 15.644075),
        (0.653029, 10.011450, 12.346823),
        (0.781034, 8.087327, 10.360034),
        (0.563289, 8.085100, 10.353609),
        (0.837150, 8.125401, 10.535270),
        (0.609891, 8.091543, 10.39484),
        (0.561476, 8.077216, 10.35361),
        (0.615520, 8.206088, 10.69349),
    ],
    "ccpp": [
        (0.960641, 3.625216, 4.557126),
        (0.951230, 3.625299, 4.557127),
        (0.959462, 3.617954, 4.560789),
        (0.925531, 3.618046, 4.557126),
        (0.297427, 3.616068, 4.557126),
        (0.928696, 3.620319, 4.557127),
        (0.928667, 3.617887, 4.557132),
        (0.928275, 3.616109, 4.557126),
        (0.928696, 3.620619, 4.557203),
    ],
}


def explained_share(y, prediction):
    """The paper's R². It rewards a wide spread of predictions, right or wrong."""
    return ((prediction - y.mean()) ** 2).sum() / ((y - y.mean()) ** 2).sum()


METRICS = {
    "r2": r2_score,
    "absolute_error": mean_absolute_error,
    "squared_error": root_mean_squared_error,
}


def grids(stride):
    """Return the settings of the paper's tables II and III."""
    de = [
        (n, DE(size, f, cr, "rand1bin", restart=False))
        for n, size, f, cr in product(ITERATIONS, SIZES, LEVELS, LEVELS)
    ]
    pso = [
        (n, PSO(size, *pulls, restart=False, rotate=False))
        for n, size, *pulls in product(ITERATIONS, SIZES, LEVELS, LEVELS, LEVELS)
    ]
    return de[::stride], pso[::stride]


def scores(y, by_loss):
    """Return the paper's R², then each metric for the prediction that aims at it."""
    usual = [metric(y, by_loss[loss]) for loss, metric in METRICS.items()]
    return [explained_share(y, by_loss["r2"]), *usual]


def search(predictions, y, max_iter, optimizer):
    by_loss = {}
    for loss in METRICS:
        blend = DEBlendRegressor(
            loss,
            optimizer=optimizer,
            max_iter=max_iter,
            tol=0,
            polish=False,
            random_state=0,
        )
        with warnings.catch_warnings():
            # The paper's budgets are fixed, however far the search has come.
            warnings.simplefilter("ignore", ConvergenceWarning)
            by_loss[loss] = blend.fit(predictions, y).predict(predictions)
    return scores(y, by_loss)


def in_sample(name, stride):
    X, y = tables.load(name)
    members = dict(default_regressors())
    predictions = np.column_stack([members[m].fit(X, y).predict(X) for m in ROWS[:3]])
    ours = [scores(y, dict.fromkeys(METRICS, column)) for column in predictions.T]
    for grid in grids(stride):
        results = Parallel(-1)(delayed(search)(predictions, y, *s) for s in grid)
        ours += [summary(results, axis=0) for summary in (np.mean, np.min, np.max)]
    print_table(
        f"{name}, in sample: ours (printed)",
        ["", "paper's R²", "usual R²", "MAE", "RMSE"],
        [
            [
                row,
                f"{a:.4f} ({r2:.4f})",
                f"{b:.4f}",
                f"{c:.5f} ({mae:.5f})",
                f"{d:.5f} ({rmse:.5f})",
            ]
            for row, (a, b, c, d), (r2, mae, rmse) in zip(
                ROWS, ours, PRINTED[name], strict=True
            )
        ],
    )


def held_out(name):
    X, X_test, y, y_test = train_test_split(
        *tables.load(name), test_size=0.3, random_state=0
    )
    mixed = [
        *default_regressors(),
        ("knn", StandardizedRegressor(KNeighborsRegressor())),
        ("trees", ExtraTreesRegressor(random_state=0)),
        ("boosting", HistGradientBoostingRegressor(random_state=0)),
    ]
    for label, members in (("trio", default_regressors()), ("mixed", mixed)):
        for loss, title in (("squared_error", "RMSE"), ("absolute_error", "MAE")):
            stack = DEStackingRegressor(members, loss=loss, random_state=0).fit(X, y)
            best = stack.final_estimator_.member_losses_.argmin()
            alone, blended = stack.transform(X_test)[:, best], stack.predict(X_test)
            weights = zip(stack.named_estimators_, stack.weights_, strict=True)
            yield [
                name,
                label,
                title,
                *(f"{METRICS[loss](y_test, p):.3f}" for p in (alone, blended)),
                f"{r2_score(y_test, blended):.3f}",
                ", ".join(f"{member} {w:.2f}" for member, w in weights if w),
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stride", type=int, default=1, help="use every nth setting")
    arguments = parser.parse_args()
    for name in PRINTED:
        in_sample(name, arguments.stride)
    print_table(
        "Held out: a 70/30 split, with weights from out-of-fold predictions",
        ["table", "members", "metric", "best member", "blend", "blend's R²", "weights"],
        [row for name in PRINTED for row in held_out(name)],
    )
