"""Models of every kind, and what a user sees of them.

Run as a script under the code of an older format, it stores both in the folder given.
So it must keep to what that code offers.
"""

import inspect
import pickle
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import classifiers, predictions, probabilities, regressors, shop

import skde
from skde.losses import F1, Huber, Quantile, Trimmed
from skde.optimize import DE, LSHADE, MDE, PSO

REPORTS, ROWS = ("sobol_indices",), ("explain", "gradient")
OUTPUTS = ("predict", "predict_proba", "decision_function", "transform")


def cubic_error(y_true, y_pred):
    return np.mean(np.abs(y_true - y_pred) ** 3)


def cases(version):
    """Return, by name, an unfitted model and the arguments of its ``fit``."""
    return first_cases() | (raw_cases() if version >= 7 else {})


def first_cases():
    rng = np.random.default_rng(0)
    X, y = table = make_friedman1(80, 5, noise=1, random_state=0)
    frame, weights = pd.DataFrame(X, columns=list("abcde")), rng.integers(0, 4, 80)
    curve = X[:, :1], np.sin(5 * X[:, 0]) + 0.1 * rng.normal(size=80)
    counts = X, rng.poisson(np.maximum(8 * X[:, 0] - 2, 0.02))
    Z, numbers = make_classification(
        80, 6, n_informative=4, n_classes=3, random_state=0
    )
    three = Z, np.array(["ant", "bee", "cat"])[numbers]
    two = Z, np.where(numbers, "yes", "no")
    multilabel = Z, (Z[:, :3] > 0).astype(int)

    cheb, blend = skde.DEChebyshevRegressor, skde.DEBlendRegressor
    stack, vote = skde.DEStackingRegressor, skde.DEStackingClassifier
    scorer = make_scorer(cubic_error, greater_is_better=False)
    scores = [*classifiers(), ("ridge", RidgeClassifier())]
    near = [("near", KNeighborsClassifier()), ("ridge", RidgeClassifier())]
    glms = [("ridge", Ridge(0.01)), ("glm", PoissonRegressor(alpha=0))]
    kernel = [("kernel", KernelRidge(kernel="precomputed"))]
    nested = [("inner", stack(regressors(), cv=2)), ("curve", cheb(2))]

    def frozen(members, X, y):
        return [(n, FrozenEstimator(clone(m).fit(X[:40], y[:40]))) for n, m in members]

    return {
        "curve": (cheb(), curve),
        "curve, monotonic": (cheb(monotonic_cst=[-1], extrapolation="constant"), curve),
        "curve, Huber, PSO": (cheb(4, loss=Huber(2.0), optimizer=PSO()), curve),
        "curve, Quantile, DE": (cheb(4, loss=Quantile(0.8), optimizer=DE()), curve),
        "curve, Trimmed, MDE": (cheb(4, loss=Trimmed(0.2), optimizer=MDE(30)), curve),
        "curve, function": (cheb(3, loss=cubic_error, optimizer=LSHADE()), curve),
        "table": (cheb(), (frame, y, weights)),
        "table, warped": (cheb(2, scaling="quantile", optimizer="exact"), table),
        "table, two targets": (cheb(2), (X, np.column_stack([y, X[:, 0]]))),
        "blend": (blend(), predictions(80)),
        "blend, free": (blend("huber", constraint="free"), (*predictions(80), weights)),
        "blend, scorer": (blend(scorer), predictions(80)),
        "blend, Poisson": (blend("poisson"), (X - 0.3 * (X < 0.1), counts[1])),
        "blend, F1": (skde.DEBlendClassifier(F1()), probabilities(2, 80)),
        "blend, three classes": (skde.DEBlendClassifier(), probabilities(3, 80)),
        "stack": (stack(), (frame, y, weights)),
        "stack, no refit": (stack(regressors(), refit=False), (frame, y)),
        "stack, kernel": (stack(kernel, refit=False), (X @ X.T, y)),
        "stack, time series": (stack(regressors(), cv=TimeSeriesSplit(3)), table),
        "stack, Quantile": (stack(regressors(), loss=Quantile(0.8)), table),
        "stack, function": (stack(regressors(), loss=cubic_error), table),
        "stack, scorer": (stack(regressors(), loss=scorer), table),
        "stack, Poisson": (stack(glms, loss="poisson"), counts),
        "stack, final estimator": (stack(regressors(), Ridge()), table),
        "stack, given blend": (stack(regressors(), blend(constraint="auto")), table),
        "stack, passthrough": (stack(regressors(), Ridge(), passthrough=True), table),
        "stack, prefit": (stack(frozen(regressors(), *table), cv="prefit"), table),
        "stack, dropped": (stack([("gone", "drop"), *regressors()]), table),
        "stack in a stack": (stack(nested, cv=2), table),
        "stack in a pipeline": (make_pipeline(StandardScaler(), stack(cv=2)), table),
        "stack in a search": (
            GridSearchCV(stack(regressors(), cv=2), {"shrinkage": [0, 0.5]}, cv=2),
            table,
        ),
        "classifier": (vote(cv=2), two),
        "classifier, F1": (vote(classifiers(), loss=F1()), two),
        "classifier, calibrated": (vote(scores), (*two, weights)),
        "classifier, calibrated, no refit": (vote(scores, refit=False), three),
        "classifier, prefit": (vote(frozen(scores, *three), cv="prefit"), three),
        "classifier, final estimator": (vote(scores, LogisticRegression()), three),
        "classifier, multilabel": (vote(near, KNeighborsClassifier()), multilabel),
        "standardized regressor": (skde.StandardizedRegressor(Ridge()), (frame, y)),
        "standardized classifier": (
            skde.StandardizedClassifier(LogisticRegression()),
            (*three, weights),
        ),
    }


def raw_cases():
    """Return the models that format 7 added: raw frames, links, classes and more."""
    rng = np.random.default_rng(0)
    X, signal = shop(rng, 120)
    y, weights = rng.normal(signal, 0.2), rng.integers(0, 4, 120)
    raw, groups = (X, y), np.arange(120) // 3
    grades = np.array(["low", "mid", "high"])[np.digitize(y, [0.3, 1.5])]
    amounts, counts = rng.gamma(20, np.exp(signal / 2)), rng.poisson(np.exp(signal))
    text = X.assign(
        age=X.age.map(repr).replace("nan", "?"),
        day=X.day.dt.strftime("%Y-%m-%d"),
        code=rng.choice(["0", "1", "true", "7", None], 120),
        month=X.day.dt.strftime("%Y-%m-01"),
        name=[f"n{i % 110}" for i in range(120)],
    )
    text_y = y + (text.code == "7") + X.day.dt.month / 3
    codes = X.assign(region=pd.Categorical(groups % 5), wait=X.day - X.day.min())
    numbers = X[["price", "age"]].assign(floor=pd.Categorical(groups % 4))
    days = (np.datetime64("2024-01-01") + np.arange(120).astype("m8[D]"))[:, None]
    Z = rng.random((60, 3))
    t, (a, b, c) = np.linspace(0, 1, 16), Z.T[..., None]
    field = rng.normal(a * np.sin(np.pi * t) + b * c * t**2, 0.02)
    decades = np.geomspace(1, 1e4, 40)[:, None]

    cheb = partial(skde.DEChebyshevRegressor, max_terms=40)
    odds = partial(skde.DEChebyshevClassifier, max_terms=30)
    stack, vote = skde.DEStackingRegressor, skde.DEStackingClassifier
    scaled, cost = skde.StandardizedRegressor, skde.losses.Cost(1 - np.tri(3, k=0) / 2)
    return {
        "raw": (cheb(), (*raw, weights, groups)),
        "raw, text read as numbers": (cheb(), (text, text_y)),
        "raw, codes": (cheb(), (codes, y + groups % 5)),
        "raw, listed codes": (
            cheb(categorical_features=[1]),
            (np.c_[y, groups % 4], y),
        ),
        "raw, no levels": (cheb(categorical_features=None), (numbers, y)),
        "raw, monotonic": (cheb(monotonic_cst={"price": 1}), raw),
        "raw, two targets": (cheb(), (X, np.c_[y, amounts])),
        "raw, Quantile": (cheb(loss=Quantile(0.8)), raw),
        "link, log": (cheb(link="log"), (X, amounts)),
        "link, sqrt": (cheb(link="sqrt"), (X, amounts)),
        "link, Poisson": (cheb(loss="poisson"), (X, counts, weights)),
        "warped curve": (cheb(), (decades, rng.normal(np.log(decades[:, 0]), 0.1))),
        "surrogate": (cheb(), (Z, np.sin(Z[:, 0]) * Z[:, 1])),
        "saturated": (cheb(3, alpha=0), (Z[:4, :1], y[:4])),
        "components": (skde.DEChebyshevRegressor(), (Z, field)),
        "two classes": (odds(loss="f1"), (X, y > 1)),
        "three classes": (odds(), (X, grades)),
        "three classes, costs": (odds(loss=cost), (X, grades)),
        "blend, two targets": (skde.DEBlendRegressor(), (field[:, :4], field[:, 4:6])),
        "raw stack": (stack(), raw),
        "raw stack, text": (stack([("ridge", scaled(Ridge()))]), (text, text_y)),
        "raw stack, passthrough": (stack(None, scaled(Ridge()), passthrough=True), raw),
        "raw stack, codes": (
            stack(None, scaled(Ridge()), passthrough=True),
            (numbers, y),
        ),
        "raw stack, network": (stack([("net", cheb(2)), ("line", cheb(1))], cv=2), raw),
        "raw stack, classes": (vote(cv=2), (X, grades)),
        "standardized dates": (scaled(Ridge()), (days, np.arange(120.0))),
    }


def new_rows(X):
    """Return rows beyond the range of these, with levels and gaps that they lack."""
    if not isinstance(X, pd.DataFrame):
        return X + np.timedelta64(30, "D") if X.dtype.kind == "M" else 1.2 * X - 0.1
    X = X.copy()
    for name in X.select_dtypes("float"):
        X[name] = 1.2 * X[name] - 0.1
    if "price" in X:
        X.loc[::9, "price"] = np.nan
    if "region" in X and X.region.dtype != "category":
        X.loc[::5, "region"], X.loc[::7, "region"] = "moon", "NORTH"
    return X


def seeded(model):
    names = [name for name in model.get_params() if name.endswith("random_state")]
    return model.set_params(**dict.fromkeys(names, 0))


def innermost(model):
    """Return the estimator of ours that a pipeline or a search holds."""
    model = getattr(model, "best_estimator_", model)
    return model[-1] if hasattr(model, "steps") else model


def documented_attributes(model):
    headings = re.findall(r"^(\w+_(?:, \w+_)*)(?: :.*)?$", inspect.getdoc(model), re.M)
    names = {"n_features_in_", *", ".join(headings).split(", ")}
    return sorted(name for name in names if hasattr(model, name))


def plain(value):
    """Reduce a value to arrays, text and containers, which any version can read."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind in "OU" else value
    return value if np.isscalar(value) else type(value).__name__


def observe(model, X, attributes, version):
    """Return all that a fitted model tells; ``X`` is stretched beyond its range."""
    ours = innermost(model)
    if not isinstance(ours, skde.DEBlendClassifier):
        X = new_rows(X)
    seen = {name: getattr(model, name)(X) for name in OUTPUTS if hasattr(model, name)}
    seen |= {name: getattr(ours, name) for name in attributes}
    if hasattr(ours, "get_feature_names_out"):
        seen["names"] = ours.get_feature_names_out()
    if hasattr(ours, "weights_") or (version >= 7 and hasattr(ours, "explain")):
        seen["summary"] = ours.summary()
    if version >= 7:
        seen |= {name: getattr(ours, name)() for name in REPORTS if hasattr(ours, name)}
        seen |= {name: getattr(model, name)(X) for name in ROWS if hasattr(model, name)}
        # Some models refuse these.
        with suppress(AttributeError, ValueError):
            seen["interval"] = model.predict_interval(X, 0.8)
        with suppress(TypeError, ValueError):
            seen["std"] = model.predict(X, return_std=True)[1]
        if isinstance(seen.get("transform"), pd.DataFrame):
            seen["transform"] = seen["transform"].select_dtypes("float").to_numpy()
    return plain(seen)


def store(folder, version):
    for name, (model, data) in cases(version).items():
        unfitted = pickle.dumps(seeded(model))
        model.fit(*data)
        attributes = documented_attributes(innermost(model))
        record = {
            "unfitted": unfitted,
            "fitted": pickle.dumps(model),
            "attributes": attributes,
            "seen": observe(model, data[0], attributes, version),
            "source": skde.__file__,
        }
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(record))
        joblib.dump(model, folder / f"{name}.joblib")


if __name__ == "__main__":
    # By its own name, so that pickles find its functions in any program.
    import stored_models

    stored_models.store(Path(sys.argv[1]), int(sys.argv[2]))
