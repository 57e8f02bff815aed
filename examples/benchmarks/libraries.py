"""Blends of about 200 real members, against hill climbing and tuned ridge.

Tune on the "design" half only.
"""

import warnings

import numpy as np
import suite
from joblib import Memory
from report import print_table
from scipy.stats import gmean, rankdata
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler

from skde import DEBlendClassifier, DEBlendRegressor

CACHE = Memory(".benchmark-cache", verbose=0)
MAX_TRAIN = 1000
STEPS = 50
CONSTRAINTS = ("auto", "ridge", "convex")
#: A booster gives a member at every third of its 120 stages.
STAGES = slice(2, None, 3)
BOOSTING = {"n_estimators": 120, "max_features": "sqrt", "random_state": 0}
TREES = [{"min_samples_leaf": n, "random_state": 0} for n in (1, 3, 10, 30)]
NEIGHBOURS = [(k, w) for k in (1, 3, 7, 15, 30) for w in ("uniform", "distance")]


def regressors(n_features):
    for depth in (1, 2, 4, 7):
        yield ensemble.GradientBoostingRegressor(max_depth=depth, **BOOSTING)
    for alpha in np.logspace(-1, 3, 5):
        yield linear_model.Ridge(alpha)
        for width in (1, 10):
            yield KernelRidge(alpha / 100, kernel="rbf", gamma=1 / width / n_features)
    for settings in TREES:
        yield tree.DecisionTreeRegressor(**settings)
        yield ensemble.ExtraTreesRegressor(10, max_features=0.5, **settings)
    for k, weights in NEIGHBOURS:
        yield neighbors.KNeighborsRegressor(k, weights=weights)


def classifiers(n_features):
    for depth in (1, 2, 4, 7):
        yield ensemble.GradientBoostingClassifier(max_depth=depth, **BOOSTING)
    for C in np.logspace(-3, 1, 9):
        yield linear_model.LogisticRegression(C=C)
    for settings in TREES:
        yield tree.DecisionTreeClassifier(**settings)
        yield ensemble.ExtraTreesClassifier(20, **settings)
    for k, weights in NEIGHBOURS:
        yield neighbors.KNeighborsClassifier(k, weights=weights)


def columns(X, y, rows, is_regression):
    """Fit every member, and return its predictions with the members on axis 1."""
    method, parts = "predict" if is_regression else "predict_proba", []
    for model in (regressors if is_regression else classifiers)(X.shape[1]):
        staged = getattr(model.fit(X, y), f"staged_{method}", None)
        parts += (
            list(staged(rows))[STAGES] if staged else [getattr(model, method)(rows)]
        )
    return np.stack(parts, axis=1)


@CACHE.cache
def library(name, is_regression):
    """Return out-of-fold predictions and their target, then those of test rows."""
    X, y = suite.load(name)
    order = np.random.default_rng(0).permutation(len(y))
    X = StandardScaler().fit_transform(suite.encoder().fit_transform(X))[order]
    y = np.asarray(y)[order]
    y = (y - y.mean()) / y.std() if is_regression else np.unique_inverse(y)[1]
    n = min(len(y) // 2, MAX_TRAIN)
    folds = list((KFold if is_regression else StratifiedKFold)(5).split(X[:n], y[:n]))
    with warnings.catch_warnings(action="ignore"):
        parts = [columns(X[a], y[a], X[b], is_regression) for a, b in folds]
        fresh = columns(X[:n], y[:n], X[n:], is_regression)
    rows = np.concatenate([held_out for _, held_out in folds])
    return np.concatenate(parts)[rows.argsort()], y[:n], fresh, y[n:]


def rmse(y, candidates):
    return np.sqrt(np.mean((candidates - y[:, None]) ** 2, axis=0))


def log_loss(y, candidates):
    return -np.log(candidates[np.arange(len(y)), :, y].clip(1e-15)).mean(axis=0)


def auc_error(y, candidates):
    """Return 1 - AUC, averaged over each class against the rest."""
    ranks, counts = rankdata(candidates, axis=0), np.bincount(y)
    wins = np.array([ranks[y == k, :, k].mean(axis=0) for k in range(len(counts))]).T
    return 1 - np.mean((wins - (counts + 1) / 2) / (len(y) - counts), axis=1)


def hill_climb(P, y, error):
    """Return the weights of Caruana's selection with replacement, at its best step."""
    total, picks, errors = np.zeros_like(P[:, :1]), [], []
    for step in range(1, STEPS + 1):
        each = error(y, (total + P) / step)
        total = total + P[:, [each.argmin()]]
        picks.append(each.argmin())
        errors.append(each.min())
    picks = picks[: np.argmin(errors) + 1]
    return np.bincount(picks, minlength=P.shape[1]) / len(picks)


def regression(name):
    P, y, fresh, y_fresh = library(name, True)
    models = [DEBlendRegressor(constraint=c, random_state=0) for c in CONSTRAINTS]
    models.append(linear_model.RidgeCV(np.logspace(-3, 5, 17)))
    predictions = [model.fit(P, y).predict(fresh) for model in models]
    predictions.append(fresh @ hill_climb(P, y, rmse))
    errors = rmse(y_fresh, np.transpose(predictions))
    return errors / errors[-2:].min()


def classification(name):
    P, y, fresh, y_fresh = library(name, False)
    flat, flat_fresh = (
        A[:, :, 1] if A.shape[2] == 2 else A.reshape(len(A), -1) for A in (P, fresh)
    )
    ratios = []
    for loss, error in {"log_loss": log_loss, "roc_auc": auc_error}.items():
        blend = DEBlendClassifier(loss, random_state=0).fit(flat, y)
        predictions = [
            blend.predict_proba(flat_fresh),
            fresh[:, error(y, P).argmin()],
            hill_climb(P, y, error) @ fresh,
        ]
        ours, *peers = error(y_fresh, np.stack(predictions, axis=1))
        ratios += [ours / peer for peer in peers]
    return ratios


def compare(title, header, measure, tasks, role):
    # Some of its 32 classes have too few rows for five folds.
    names = [n for task in tasks for n in suite.names(task, role) if n != "leaves"]
    ratios = np.array([measure(name) for name in names])
    rows = [*zip(names, ratios, strict=True), ("**geometric mean**", gmean(ratios))]
    rows = [[name, *(f"{ratio:.3f}" for ratio in row)] for name, row in rows]
    counts = [f"{n} of {len(names)}" for n in (ratios <= 1.01).sum(axis=0)]
    rows.append(["**within 1%**", *counts])
    print_table(f"{title}: {role}", ["table", *header], rows)


def main(roles=("design", "check")):
    for role in roles:
        title = "RMSE, as a ratio to the better of RidgeCV and hill climbing"
        header = [*CONSTRAINTS, "RidgeCV", "hill climbing"]
        compare(title, header, regression, ["regression"], role)
        peers = "best member", "hill climbing"
        header = [f"{error}, {p}" for error in ("log loss", "1 - AUC") for p in peers]
        tasks = ["binary", "multiclass"]
        compare(
            "Our error, as a ratio to the peer's", header, classification, tasks, role
        )
