"""The portfolio's stack against CatBoost and AutoGluon, on the arena.

AutoGluon runs only if ``AUTOGLUON_PYTHON`` names the interpreter of an environment that
has ``autogluon.tabular[lightgbm,catboost,xgboost]``. Tune on the "design" half only.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import arena
import numpy as np
from joblib import Parallel, delayed
from report import print_table
from scipy.stats import gmean

import skde

#: Given much less, AutoGluon may fail to fit any model.
LEAST_SECONDS = 15


def stack(task):
    if task == "regression":
        return skde.DEStackingRegressor(skde.portfolio_regressors(), random_state=0)
    return skde.DEStackingClassifier(skde.portfolio_classifiers(), random_state=0)


def network_weight(model, X):
    return (model.weights_[0],)


class AutoGluon:
    """It fits when it is asked to predict, since that is all one process."""

    def __init__(self, name, seconds, task):
        self.entry, self.seconds, self.task = arena.index().loc[name], seconds, task

    def fit(self, X, y):
        is_numeric = self.task == "regression"
        self.rows = X.assign(
            y=y if is_numeric else np.unique(y, return_inverse=True)[1]
        )

    def predict(self, X):
        with tempfile.TemporaryDirectory() as name:
            folder, script = Path(name), Path(__file__).with_name("autogluon_peer.py")
            self.rows.to_csv(folder / "train.csv", index=False)
            X.to_csv(folder / "test.csv", index=False)
            columns = self.entry.categorical, self.entry.dates
            command = [os.environ["AUTOGLUON_PYTHON"], script, folder, self.task]
            subprocess.run(
                [*command, str(self.seconds), *columns],
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": ""},
                timeout=5 * self.seconds + 120,
                check=True,
            )
            with np.load(folder / "result.npz") as result:
                self.spent = float(result["seconds"])
                return result["predictions"]

    predict_proba = predict


@arena.CACHE.cache
def measure_autogluon(name, seconds):
    """Return its error, and the seconds that it really took."""
    make = partial(AutoGluon, name, seconds)
    return arena.measure(name, make, describe=lambda model, X: [model.spent])[::2]


def measure(name, role):
    error, seconds, weight = arena.measure(name, stack, describe=network_weight)
    figures = [*np.divide([error, seconds], arena.measure_peer(name)), weight]
    if role == "check" and "AUTOGLUON_PYTHON" in os.environ:
        theirs = measure_autogluon(name, max(int(np.ceil(2 * seconds)), LEAST_SECONDS))
        figures += [error / theirs[0], seconds / theirs[1]]
    return figures


def compare(role):
    names = arena.index().query("role == @role").index
    figures = np.array(Parallel(n_jobs=-1)(delayed(measure)(n, role) for n in names))
    overall = gmean(figures + 1e-300)
    overall[2] = figures[:, 2].mean()
    formats = [".3f", ".2f", ".2f", ".3f", ".2f"]
    rows = [
        [name, *map(format, values, formats)]
        for name, values in zip([*names, "**all**"], [*figures, overall], strict=True)
    ]
    wins = [f"{n} of {len(names)}" for n in (figures < 1).sum(axis=0)]
    wins[2] = ""
    header = ["table", "error / CatBoost's", "time", "network's weight"]
    header += ["error / AutoGluon's", "time"][: len(overall) - 3]
    print_table(f"The portfolio: {role}", header, [*rows, ["**wins**", *wins]])


def main():
    for role in ("design", "check"):
        compare(role)
