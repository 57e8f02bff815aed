"""The Chebyshev defaults against CatBoost on 40 tables of TabArena.

The tables lie in ``arena/`` under ``SKDE_DATA``. Tune on the "design" half only.
"""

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


def load(name):
    """Return the shuffled rows, with the listed categories and dates, and y."""
    entry = index().loc[name]
    frame = pd.read_csv(data_folder() / "arena" / f"{name}.csv.gz", low_memory=False)
    frame = frame.sample(frac=1, random_state=0)[:MAX_ROWS].reset_index(drop=True)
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


def measure(name, make, prepare=None):
    """Return the mean error, and the mean seconds of a fit on one thread."""
    (X, y), task = load(name), index().task[name]
    X = prepare(X) if prepare else X
    splitter = KFold if task == "regression" else StratifiedKFold
    results = []
    for train, test in list(splitter(3).split(X, y))[: 3 if len(y) < FEW_ROWS else 1]:
        model, start = make(task), time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            model.fit(X.iloc[train], y[train])
            seconds = time.process_time() - start
            results.append((error(task, model, X.iloc[test], y[test]), seconds))
    return np.mean(results, axis=0)


def network(task):
    kind = DEChebyshevRegressor if task == "regression" else DEChebyshevClassifier
    return kind(random_state=0)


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


def compare(role):
    names = index().query("role == @role").index
    ours, theirs = (
        np.array(Parallel(n_jobs=-1)(map(delayed(function), names)))
        for function in (partial(measure, make=network), measure_peer)
    )
    ratios = ours / theirs
    rows = [*zip(names, *ratios.T, strict=True), ("**geometric mean**", *gmean(ratios))]
    rows = [[name, f"{error:.3f}", f"{seconds:.2f}"] for name, error, seconds in rows]
    rows.append(["**wins**", *(f"{n} of {len(names)}" for n in (ratios < 1).sum(0))])
    title = f"As a ratio to CatBoost's: {role}"
    print_table(title, ["table", "error", "fit time"], rows)


def main():
    for role in ("design", "check"):
        compare(role)
