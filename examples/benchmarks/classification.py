"""The classification blend against other top layers, on the same predictions."""

import warnings

import numpy as np
import suite
import tables
from common import autogluon_weights, mixed_classifiers
from report import print_table
from scipy.stats import gmean
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV
from sklearn.utils.parallel import Parallel, delayed

from skde import DEBlendClassifier, DEStackingClassifier
from skde.losses import F1, Cost

MAX_ROWS = 3000
HEADER = [
    "table",
    "classes",
    "log loss",
    "AutoGluon's",
    "1 - AUC",
    "AutoGluon's",
    "cost",
    "F1",
    "balanced accuracy",
]


def load(name):
    if name in tables.CLASSIFICATION:
        X, y = tables.load(name, MAX_ROWS)
    else:
        X, y = suite.load(name)
        X = suite.encoder().fit_transform(X)
    return X, np.unique(y, return_inverse=True)[1]


def probability_losses(oof, y, test, y_test):
    """Return log loss and 1 - AUC: ours, scikit-learn's and AutoGluon's of each."""
    n_classes = y.max() + 1

    def by_member(columns):
        if n_classes == 2:
            return columns.T
        return columns.reshape(len(columns), -1, n_classes).swapaxes(0, 1)

    def greedy(loss):
        kind = "binary" if n_classes == 2 else "multiclass"
        name = "roc_auc_ovr" if (loss, kind) == ("roc_auc", "multiclass") else loss
        weights = autogluon_weights(by_member(oof), y, name, kind)
        mixed = np.tensordot(weights, by_member(test), 1).clip(0, 1)
        return np.c_[1 - mixed, mixed] if n_classes == 2 else mixed

    def rate(loss, p):
        if loss == "log_loss":
            return metrics.log_loss(y_test, p, labels=range(n_classes))
        areas = [metrics.roc_auc_score(y_test == k, p[:, k]) for k in np.unique(y_test)]
        return 1 - np.mean(areas)

    theirs = LogisticRegression(max_iter=1000).fit(oof, y).predict_proba(test)
    for loss in ("log_loss", "roc_auc"):
        ours = DEBlendClassifier(loss, random_state=0).fit(oof, y).predict_proba(test)
        yield from (rate(loss, p) for p in (ours, theirs, greedy(loss)))


def label_metrics(oof, y, test, y_test):
    """Return cost, F1 and balanced accuracy: ours and scikit-learn's of each."""
    n_classes, rarest = y.max() + 1, np.bincount(y).argmin()
    costs = 1 - np.eye(n_classes)
    costs[rarest] *= 10
    f1 = {"pos_label": rarest} if n_classes == 2 else {"average": "macro"}
    for loss, scorer in (
        (Cost(costs), metrics.make_scorer(lambda y, y_pred: -costs[y, y_pred].mean())),
        (F1(f1.get("pos_label")), metrics.make_scorer(metrics.f1_score, **f1)),
        ("balanced_accuracy", metrics.get_scorer("balanced_accuracy")),
    ):
        theirs = LogisticRegression(max_iter=1000)
        if n_classes == 2:
            theirs = TunedThresholdClassifierCV(theirs, scoring=scorer)
        for top in (DEBlendClassifier(loss, random_state=0), theirs):
            yield scorer(top.fit(oof, y), test, y_test)


def measure(name):
    X, y = load(name)
    folds = []
    with warnings.catch_warnings():
        # Classes of two rows draw warnings from splitters and metrics alike.
        warnings.simplefilter("ignore", UserWarning)
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            stack = DEStackingClassifier(mixed_classifiers(), optimizer="exact")
            stack.fit(X[train], y[train])
            data = stack.oof_predictions_, y[train], stack.transform(X[test]), y[test]
            folds.append([*probability_losses(*data), *label_metrics(*data)])
    means = np.mean(folds, axis=0)
    ratios = means[[0, 2, 3, 5, 6]] / means[[1, 1, 4, 4, 7]]
    return y.max() + 1, ratios, means[[8, 10]] - means[[9, 11]]


def row(name, n_classes, ratios, gains):
    return [
        name,
        n_classes,
        *(f"{r:.3f}" for r in ratios),
        *(f"{g:+.3f}" for g in gains),
    ]


def main():
    for role in ("design", "check"):
        names = suite.names("binary", role) + suite.names("multiclass", role)
        names = [*tables.CLASSIFICATION, *names] if role == "design" else names
        results = Parallel(-1)(delayed(measure)(name) for name in names)
        rows = [row(name, *result) for name, result in zip(names, results, strict=True)]
        _, ratios, gains = zip(*results, strict=True)
        rows.append(row("**mean**", "", gmean(ratios), np.mean(gains, axis=0)))
        print_table(
            f"The {role} tables, against scikit-learn's top layer", HEADER, rows
        )
