"""
Pipelines and grid searches
===========================

One search compares both estimators, their settings and the optimiser's, which
matter once the polish is off. The plot compares the four optimisers.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline

from skde import DEChebyshevRegressor, DEStackingRegressor, default_regressors
from skde.plot import ConvergenceDisplay

X, y = load_diabetes(return_X_y=True)
members = [*default_regressors(), ("knn", KNeighborsRegressor(15))]
pipeline = Pipeline([("impute", SimpleImputer()), ("model", DEChebyshevRegressor())])

with TemporaryDirectory() as cache:
    # With memory, a member is fitted once per fold however long the grid is.
    stack = DEStackingRegressor(members, memory=cache, random_state=0)
    grid = [
        {"model__degree": [1, "auto"], "model__random_state": [0]},
        {"model": [stack], "model__shrinkage": [0, 0.5]},
        {
            "model": [stack],
            "model__polish": [False],
            "model__optimizer__mutation": [0.5, 0.9],
        },
    ]
    results = GridSearchCV(pipeline, grid, cv=3, refit=False).fit(X, y).cv_results_
    searches = {
        name: DEStackingRegressor(
            members, optimizer=name, memory=cache, random_state=0
        ).fit(X, y)
        for name in ("de", "pso", "mde", "lshade")
    }

for params, score in zip(results["params"], results["mean_test_score"], strict=True):
    model = type(params.pop("model", pipeline["model"])).__name__
    print(f"R² {score:.3f}  {model} {params}")

# %%
ConvergenceDisplay.from_estimator(searches, gap=True)
plt.show()
