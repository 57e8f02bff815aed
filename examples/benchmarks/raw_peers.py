"""The peers of the Chebyshev models, each set up to take a raw frame on one thread."""

import numpy as np
import suite
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler


def text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def fill_text(X):
    return X.fillna(dict.fromkeys(text_columns(X), "missing"))


class CatBoost(BaseEstimator):
    """CatBoost's defaults. It must be told of text columns, and refuses NaN there."""

    def __init__(self, kind="Regressor"):
        self.kind = kind

    def fit(self, X, y):
        import catboost

        self.model_ = getattr(catboost, f"CatBoost{self.kind}")(
            thread_count=1, verbose=False, allow_writing_files=False, random_seed=0
        )
        self.model_.fit(fill_text(X), y, cat_features=text_columns(X))
        return self

    def predict(self, X):
        return self.model_.predict(fill_text(X))

    def predict_proba(self, X):
        return self.model_.predict_proba(fill_text(X))


def ebm(kind="Regressor"):
    from interpret import glassbox

    model = getattr(glassbox, f"ExplainableBoosting{kind}")
    return model(outer_bags=4, n_jobs=1, random_state=0)


def as_categories(X):
    return X.astype(dict.fromkeys(text_columns(X), "category"))


def boosting(loss="squared_error"):
    model = HistGradientBoostingRegressor(loss=loss, random_state=0)
    return make_pipeline(FunctionTransformer(as_categories), model)


def poisson_glm():
    model = PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
    return make_pipeline(suite.encoder(), StandardScaler(), model)


def logistic():
    model = LogisticRegressionCV(
        Cs=np.logspace(-3, 3, 13),
        l1_ratios=(0,),
        cv=3,
        scoring="neg_log_loss",
        max_iter=1000,
        use_legacy_attributes=False,
    )
    return make_pipeline(suite.encoder(), StandardScaler(), model)
