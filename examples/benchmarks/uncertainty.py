"""Accuracy, interval coverage and the honesty of ``cv_loss_`` on real tables."""

import numpy as np
import suite
from common import scaled
from joblib import Parallel, delayed
from report import print_table
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from skde import DEChebyshevRegressor, DEStackingRegressor


def measure(name):
    """Return RMSE over ridge's, 90% coverage, and RMSE over the claimed RMSE.

    Squared errors and claims are averaged over three folds before the root.
    """
    X, y = suite.load(name)
    folds = []
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        model = DEChebyshevRegressor(random_state=0).fit(X.iloc[train], y[train])
        ridge = make_pipeline(suite.encoder(), scaled(RidgeCV(np.logspace(-3, 5, 17))))
        ridge.fit(X.iloc[train], y[train])
        low, high = model.predict_interval(X.iloc[test], level=0.9).T
        inside = (low <= y[test]) & (y[test] <= high)
        errors = [
            mean_squared_error(y[test], m.predict(X.iloc[test])) for m in (model, ridge)
        ]
        folds.append([*errors, model.cv_loss_, inside.mean()])
    ours, theirs, claimed, covered = np.mean(folds, axis=0)
    return np.sqrt(ours / theirs), covered, np.sqrt(ours / claimed)


def by_fifth(name):
    """Return the default stack's 90% coverage in each fifth of its predictions."""
    X, y = suite.load(name)
    folds, found = KFold(3, shuffle=True, random_state=0), np.empty((len(y), 3))
    for train, test in folds.split(X):
        known, new = X.iloc[train], X.iloc[test]
        model = DEStackingRegressor(cv=KFold(shuffle=True), random_state=0)
        model.fit(known, y[train])
        found[test] = np.c_[model.predict(new), model.predict_interval(new)]
    inside = (found[:, 1] <= y) & (y <= found[:, 2])
    return [inside[rows].mean() for rows in np.array_split(found[:, 0].argsort(), 5)]


def stacks():
    rows = []
    for role in ("design", "check"):
        jobs = map(delayed(by_fifth), suite.names("regression", role))
        found = np.array(Parallel(n_jobs=-1)(jobs))
        shares = [f"{share:.1%}" for share in (*found.mean(axis=0), found.min())]
        rows.append([role, *shares, f"{np.sum(found >= 0.83)} of {found.size}"])
    header = ["tables", "lowest fifth", "2", "3", "4", "highest"]
    header += ["worst fifth of a table", "at least 83%"]
    print_table("Coverage of a stack's 90% intervals", header, rows)


def row(name, to_ridge, covered, to_claim):
    return [name, f"{to_ridge:.3f}", f"{covered:.1%}", f"{to_claim:.3f}"]


def main():
    for role in ("design", "check"):
        names = suite.names("regression", role)
        results = Parallel(n_jobs=-1)(delayed(measure)(name) for name in names)
        rows = [row(name, *r) for name, r in zip(names, results, strict=True)]
        to_ridge, covered, to_claim = np.transpose(results)
        rows.append(row("**mean**", gmean(to_ridge), covered.mean(), gmean(to_claim)))
        rows.append(row("**worst**", to_ridge.max(), covered.min(), to_claim.max()))
        print_table(
            f"The {role} tables (means of ratios are geometric)",
            ["table", "RMSE / ridge's", "90% coverage", "RMSE / sqrt(cv_loss_)"],
            rows,
        )
    stacks()
