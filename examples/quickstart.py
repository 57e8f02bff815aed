"""Tune both estimators inside a Pipeline, on data that ships with scikit-learn."""

from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline

from skde import DEChebyshevRegressor, DEStackingRegressor, default_regressors

X, y = load_diabetes(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

members = [*default_regressors(), ("knn", KNeighborsRegressor(15))]
candidates = [
    (
        DEChebyshevRegressor(random_state=0),
        {"model__degree": [1, 3, "auto"], "model__max_interaction": [1, "auto"]},
    ),
    (
        DEStackingRegressor(members, loss="absolute_error", random_state=0),
        {"model__optimizer": ["de", "pso"], "model__shrinkage": [0, 0.5]},
    ),
]
for model, grid in candidates:
    pipeline = Pipeline([("impute", SimpleImputer()), ("model", model)])
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_mean_absolute_error")
    search.fit(X_train, y_train)
    error = mean_absolute_error(y_test, search.predict(X_test))
    print(f"{type(model).__name__}: test MAE {error:.1f} with {search.best_params_}")

print("\nThe stack's members, on rows that they were not fitted on:")
print(search.best_estimator_["model"].summary())
