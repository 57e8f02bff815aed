"""The Chebyshev defaults against CatBoost on 40 tables of TabArena.

The tables lie in ``arena/`` under ``SKDE_DATA``. Tune on the "design" half only.
"""

import pickle
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import raw_peers
from joblib import Memory, Parallel, delayed
from report import print_table
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from tables import data_folder
from threadpoolctl import threadpool_limits

from skde import DEChebyshevClassifier, DEChebyshevRegressor

MAX_ROWS = 15_000
#: Tables of fewer rows than this are tested on all three folds, and others on one.
FEW_ROWS = 2600
#: The peer takes a quarter of an hour, so its results are kept in this folder.
CACHE = Memory(".benchmark-cache", verbose=0)


def index():
    path = data_folder() / "arena" / "index.csv"
    return pd.read_csv(path, index_col="name", keep_default_na=False)


def load(name, max_rows=MAX_ROWS):
    """Return the shuffled rows, with the listed categories and dates, and y."""
    entry = index().loc[name]
    frame = pd.read_csv(data_folder() / "arena" / f"{name}.csv.gz", low_memory=False)
    frame = frame.sample(frac=1, random_state=0)[:max_rows].reset_index(drop=True)
    for column in filter(None, entry.categorical.split("|")):
        frame[column] = frame[column].astype("category")
    for column in filter(None, entry.dates.split("|")):
        frame[column] = pd.to_datetime(frame[column])
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


def error(task, model, X, y):
    if task == "regression":
        return root_mean_squared_error(y, model.predict(X))
    if task == "binary":
        return 1 - roc_auc_score(y, model.predict_proba(X)[:, 1])
    return log_loss(y, model.predict_proba(X))


def measure(name, make, prepare=None, describe=lambda model, X: ()):
    """Return the mean error, seconds of a fit on one thread, and any description."""
    (X, y), task = load(name), index().task[name]
    X = prepare(X) if prepare else X
    splitter = KFold if task == "regression" else StratifiedKFold
    results = []
    for train, test in list(splitter(3).split(X, y))[: 3 if len(y) < FEW_ROWS else 1]:
        model, start = make(task), time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            model.fit(X.iloc[train], y[train])
            seconds = time.process_time() - start
            found = error(task, model, X.iloc[test], y[test])
            results.append((found, seconds, *describe(model, X.iloc[train])))
    return np.mean(results, axis=0)


def gap_to_dependence(model, X):
    """Return the worst of five main effects' distances from its partial dependence.

    It is a share of the spread of the linear predictor, which is measured by brute
    force at five values.
    """
    function, rows = model.model_, model.model_.schema.transform(X)
    spread, gaps = function.expansion(rows)[:, 0].std(), []
    for (j,) in [each for each in model.inference_.effects.features if len(each) == 1][
        :5
    ]:
        points, varied, means = (
            np.sort(rows[:, j])[len(rows) // 10 :: len(rows) // 5],
            rows.copy(),
            [],
        )
        for varied[:, j] in points:
            means.append(function.expansion(varied)[:, 0].mean())
        gaps.append(np.std(means - model.inference_.effect((j,), np.c_[points], 0)[0]))
    return max(gaps) / spread


def network(task, **settings):
    kind = DEChebyshevRegressor if task == "regression" else DEChebyshevClassifier
    return kind(random_state=0, **settings)


def catboost(task):
    return raw_peers.CatBoost("Regressor" if task == "regression" else "Classifier")


def for_catboost(X):
    """It takes dates as numbers, and categories as text."""
    X = X.copy()
    for column in X.select_dtypes("datetime"):
        X[column] = X[column].astype("int64")
    for column in X.select_dtypes("category"):
        X[column] = X[column].astype(object).map(str)
    return X


@CACHE.cache
def measure_peer(name):
    return measure(name, catboost, for_catboost)


def effects_of(model, X):
    megabytes = len(pickle.dumps(model)) / 1e6
    return len(model.effect_names_), gap_to_dependence(model, X), megabytes


def has_text(name):
    return bool(raw_peers.text_columns(for_catboost(load(name)[0])))


def compare(role):
    names = index().query("role == @role").index
    short, whole, theirs = (
        np.array(Parallel(n_jobs=-1)(map(delayed(function), names)))
        for function in (
            partial(measure, make=network, describe=effects_of),
            partial(measure, make=partial(network, max_effects=None)),
            measure_peer,
        )
    )
    ratios = np.c_[whole[:, 0] / theirs[:, 0], short[:, :2] / theirs]
    figures = np.c_[ratios, short[:, 2:]]
    overall = [*gmean(ratios), np.median(short[:, 2]), short[:, 3].max()]
    overall.append(np.median(short[:, 4]))
    rows = [
        [name, *map(format, values, [".3f", ".3f", ".2f", ".0f", ".1%", ".2f"])]
        for name, values in zip([*names, "**all**"], [*figures, overall], strict=True)
    ]
    wins = [f"{n} of {len(names)}" for n in (ratios < 1).sum(axis=0)]
    header = ["table", "error with all effects", "error", "fit time", "effects", "gap"]
    header.append("stored MB")
    print_table(
        f"As a ratio to CatBoost's: {role}",
        header,
        [*rows, ["**wins**", *wins, "", "", ""]],
    )
    is_plain = [not has_text(name) for name in names]
    plain = gmean(ratios[is_plain, 2])
    print(f"Fit time on the {sum(is_plain)} without text: {plain:.2f}")


def main():
    for role in ("design", "check"):
        compare(role)
