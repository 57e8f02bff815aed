"""Accuracy and fit time of the Chebyshev defaults on twelve tables."""

import warnings

import numpy as np
import tables
from common import scaled
from report import print_table
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_validate
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from skde import DEChebyshevRegressor

MAX_ROWS = 4000


def models():
    ridge = RidgeCV(np.logspace(-4, 4, 17))
    network = scaled(MLPRegressor(max_iter=1000, random_state=0))
    return {
        "Chebyshev": DEChebyshevRegressor(random_state=0),
        "ridge": scaled(ridge),
        "splines": make_pipeline(SplineTransformer(), ridge),
        "degree 2": scaled(make_pipeline(PolynomialFeatures(2), ridge)),
        "MLP": TransformedTargetRegressor(network, transformer=StandardScaler()),
        "boosting": HistGradientBoostingRegressor(random_state=0),
    }


def measure(model, X, y):
    """Return the mean RMSE and the mean fit time over three folds."""
    folds = KFold(3, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer", ConvergenceWarning)
        result = cross_validate(
            model, X, y, cv=folds, scoring="neg_root_mean_squared_error"
        )
    return -result["test_score"].mean(), result["fit_time"].mean()


def compare(title, data):
    """Print the errors, and return each model's fit time on each table."""
    results = np.array(
        [[measure(model, *xy) for model in models().values()] for xy in data.values()]
    )
    ratios = results[..., 0] / results[:, -1:, 0]
    shown = [i for i, name in enumerate(models()) if name != "boosting"]
    rows = [
        [name, len(y), *(f"{r:.3f}" for r in row[shown])]
        for (name, (_, y)), row in zip(data.items(), ratios, strict=True)
    ]
    rows.append(["**geometric mean**", "", *(f"{r:.3f}" for r in gmean(ratios)[shown])])
    rows.append(["**wins**", "", *(ratios < 1).sum(axis=0)[shown]])
    names = list(models())
    print_table(title, ["table", "rows", *(names[i] for i in shown)], rows)
    return dict(zip(names, results[..., 1].T, strict=True))


def main():
    data = {name: tables.load(name, MAX_ROWS) for name in tables.REGRESSION}
    seconds = compare("RMSE as a ratio to gradient boosting's", data)
    rows = []
    for ours, peer in (("Chebyshev", "MLP"), ("Chebyshev", "boosting")):
        ratios = seconds[ours] / seconds[peer]
        total = seconds[ours].sum() / seconds[peer].sum()
        figures = (total, gmean(ratios), ratios.max())
        rows.append([ours, peer, *(f"{figure:.2f}" for figure in figures)])
    print_table(
        "Fit time as a ratio to the peer's",
        ["ours", "peer", "total", "geometric mean", "worst table"],
        rows,
    )
