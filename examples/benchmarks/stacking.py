"""Held-out loss of the blend, against other ways to combine the same members."""

import warnings

import numpy as np
import tables
from common import autogluon_weights, mixed_classifiers, mixed_regressors
from report import print_table
from scipy.stats import gmean
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.utils.parallel import Parallel, delayed

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
)

MAX_ROWS = 4000
REPEATS = {"regression": 20, "classification": 10}


def member_predictions(name, repeat):
    """Fit the members once. Every method then sees the same predictions.

    scikit-learn's stack is its top layer on these, as the tests show.
    """
    X, y = tables.load(name, MAX_ROWS)
    is_classification = name in tables.CLASSIFICATION
    stack = DEStackingRegressor(mixed_regressors(), optimizer="exact")
    if is_classification:
        stack = DEStackingClassifier(mixed_classifiers(), optimizer="exact")
        y = np.unique(y, return_inverse=True)[1]
    X_train, X_test, y_train, y_test = train_test_split(
        X,
        y,
        test_size=0.3,
        random_state=repeat,
        stratify=y if is_classification else None,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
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


def classification_losses(oof, y, test, y_test, loss, _):
    n_classes = y.max() + 1
    is_binary = n_classes == 2

    def by_member(columns):
        if is_binary:
            return columns.T
        return columns.reshape(len(columns), -1, n_classes).swapaxes(0, 1)

    def metric(labels, p):
        if loss == "log_loss":
            return metrics.log_loss(labels, p.clip(0, 1), labels=range(n_classes))
        return 1 - metrics.roc_auc_score(labels, p, multi_class="ovr")

    members, test_members = by_member(oof), by_member(test)
    name = "roc_auc_ovr" if loss == "roc_auc" and not is_binary else loss
    greedy = autogluon_weights(
        members, y, name, "binary" if is_binary else "multiclass"
    )
    tops = {
        "convex": DEBlendClassifier(loss, random_state=0),
        "shrinkage=0.05": DEBlendClassifier(loss, shrinkage=0.05, random_state=0),
        "scikit-learn": LogisticRegression(max_iter=1000),
    }
    columns = 1 if is_binary else slice(None)
    predictions = {
        name: top.fit(oof, y).predict_proba(test)[:, columns]
        for name, top in tops.items()
    }
    predictions |= {
        "mean": test_members.mean(axis=0),
        "best member": test_members[np.argmin([metric(y, p) for p in members])],
        "AutoGluon": np.tensordot(greedy, test_members, 1),
    }
    return {name: metric(y_test, p) for name, p in predictions.items()}


def compare(title, held_out, losses, loss, metric=None):
    ratios = {}
    for name, repeats in held_out.items():
        runs = Parallel(-1)(delayed(losses)(*data, loss, metric) for data in repeats)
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
    held_out = held_out_predictions(names, REPEATS["regression"])
    rmse, mae = metrics.root_mean_squared_error, metrics.mean_absolute_error
    compare("RMSE", held_out, regression_losses, "squared_error", rmse)
    compare("MAE", held_out, regression_losses, "absolute_error", mae)
    held_out = held_out_predictions(tables.CLASSIFICATION, REPEATS["classification"])
    compare("log loss", held_out, classification_losses, "log_loss")
    # Two of its classes have two rows, too few for an AUC.
    del held_out["ecoli"]
    compare("1 - AUC", held_out, classification_losses, "roc_auc")
