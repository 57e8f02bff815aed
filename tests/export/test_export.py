"""ONNX graphs, run by onnxruntime, against the estimators' own methods."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnx_graphs import check, needs_skl2onnx, run, skl2onnx
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    default_regressors,
)
from skde.export import to_onnx
from skde.losses import Cost

EXACT = {"optimizer": "exact"}


def table(rng, n_rows=90):
    X = rng.lognormal(0, 0.8, (n_rows, 3))
    y = 2 + np.sin(np.log(X[:, 0])) + np.sqrt(X[:, 1] * X[:, 2])
    return X, y * rng.uniform(0.9, 1.1, n_rows)


def classes(y, n_classes):
    cuts = np.quantile(y, np.arange(1, n_classes) / n_classes)
    return np.array(["low", "middle", "high"])[cuts.searchsorted(y)]


@pytest.mark.parametrize("extrapolation", ["linear", "constant", "continue"])
@pytest.mark.parametrize(
    ("scaling", "link"),
    [("minmax", "identity"), ("smooth", "log"), ("quantile", "sqrt")],
)
def test_the_network_near_and_far(scaling, link, extrapolation, rng):
    model = DEChebyshevRegressor(3, max_interaction=3, scaling=scaling, link=link)
    model.set_params(extrapolation=extrapolation, monotonic_cst=[0, 0, 1], **EXACT)
    model.fit(*table(rng))
    model.margin_[1], model.reach_[:] = 1, 2
    far = rng.uniform(-1, 2, (200, 3)) * (3 if extrapolation == "continue" else 30)
    check(model, np.vstack([table(rng)[0], far]))


def test_barred_rows_give_nan(rng):
    X, y = table(rng)
    model = DEChebyshevRegressor(2, extrapolation="error", **EXACT).fit(X, y)
    (found,) = run(to_onnx(model, X), np.vstack([X[:1], -X[:1], 100 + X[:1]]))
    assert_allclose(found.ravel(), [model.predict(X)[0], np.nan, np.nan])


@pytest.mark.parametrize("function", [lambda x: np.sin(25 * x), np.zeros_like])
def test_curves_of_high_degree_and_of_none(function):
    x = np.linspace(1e6, 1e6 + 8, 400)
    model = DEChebyshevRegressor(**EXACT).fit(x[:, None], function(x - 1e6))
    check(model, x[:, None] + 0.7)


def test_missing_values_levels_and_several_targets(rng):
    def rows(n_levels):
        X = np.c_[table(rng)[0], rng.choice(n_levels, 90) * 10, rng.choice([3, 7], 90)]
        return X, np.where(rng.random(X.shape) < [0.1, 0, 0, 0.1, 0], np.nan, X)

    whole, X = rows(4)
    Y = np.c_[whole[:, 0] * whole[:, 3], np.isnan(X[:, 0]) + whole[:, 4] * whole[:, 1]]
    model = DEChebyshevRegressor(categorical_features=[3, 4], **EXACT).fit(X, Y)
    new = rows(5)[1] * [3, 3, 3, 1, 1]
    new[:5, 1], new[3:8, 4] = np.nan, 5
    check(model, new)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["f1", Cost])
@needs_skl2onnx
def test_classifiers_keep_their_decisions(n_classes, loss, rng):
    X, y = table(rng)
    labels = classes(rng.normal(y, 0.5), n_classes)
    if loss is Cost:
        loss = Cost((1 - np.eye(n_classes)) * np.c_[1 : 4 * n_classes : 4])
    network = DEChebyshevClassifier(2, loss=loss, random_state=0)
    check(network.fit(X, labels), 2 * X)
    members = [("network", network), ("bayes", GaussianNB())]
    check(DEStackingClassifier(members, cv=2, loss=loss).fit(X, labels), 2 * X)


def test_blends(rng):
    y = rng.poisson(2, 90) + 0.1
    P = y[:, None] + rng.normal(size=(90, 4))
    check(DEBlendRegressor("poisson").fit(P, y), P - 1)
    check(DEBlendRegressor(constraint="free").fit(P, np.c_[y, 2 * y]), P)
    chances = 1 / (1 + np.exp(2 - P))
    check(DEBlendClassifier(calibrate=False).fit(chances, 7 * (y > 2)), chances)


@pytest.mark.parametrize(
    "settings",
    [{}, {"refit": False}, {"final_estimator": Ridge(), "passthrough": True}],
)
@needs_skl2onnx
def test_regression_stacks(settings, rng):
    X, y = table(rng)
    members = [
        *default_regressors(),
        ("network", make_pipeline(StandardScaler(), DEChebyshevRegressor(2))),
        ("frozen", FrozenEstimator(Ridge().fit(X, y))),
        ("inner", DEStackingRegressor(cv=2)),
        ("knn", KNeighborsRegressor()),
    ]
    shrunk = {} if "final_estimator" in settings else {"shrinkage": 0.5}
    check(DEStackingRegressor(members, cv=2, **settings, **shrunk).fit(X, y), 2 * X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@needs_skl2onnx
def test_default_members_and_those_of_single_precision(dtype, rng):
    X, y = table(rng)
    X = X.astype(dtype)
    members = [
        ("forest", RandomForestRegressor(5, random_state=0)),
        ("svr", SVR()),
        ("ada", AdaBoostRegressor(n_estimators=3, random_state=0)),
    ]
    check(DEStackingRegressor(members, shrinkage=0.5).fit(X, y), 1.1 * X, 1e-5)
    for n_classes in (2, 3):
        stack = DEStackingClassifier(cv=2).fit(X, classes(y, n_classes))
        check(stack, 1.1 * X, 1e-5)


def test_default_members_fill_missing_values(rng):
    X, y = table(rng)
    X[::7, 0] = np.nan
    check(DEStackingRegressor().fit(X, y), X[:, ::-1].copy())


# skl2onnx reads attributes of SVC that scikit-learn has deprecated.
@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"refit": False},
        {"final_estimator": LogisticRegression()},
        {"final_estimator": LogisticRegression(), "stack_method": "predict"},
    ],
)
@needs_skl2onnx
def test_members_without_probabilities(n_classes, settings, rng):
    X, y = table(rng)
    members = [
        ("ridge", RidgeClassifier()),
        ("linear", make_pipeline(StandardScaler(), LinearSVC(random_state=0))),
        ("svc", SVC()),
    ]
    stack = DEStackingClassifier(members, cv=3, **settings)
    check(stack.fit(X, classes(y, n_classes)), 1.1 * X, 1e-5)


@needs_skl2onnx
def test_frames_and_pipelines(rng):
    X, y = table(rng)
    frame = pd.DataFrame(X, columns=["a b", "c", "d"])
    scaled = make_pipeline(StandardScaler(), DEChebyshevRegressor(2))
    check(scaled.fit(frame + 1e4, y), frame + 1e4)
    frame["kind"] = rng.choice(list("xyz"), len(X))
    encoder = make_column_transformer(
        (OneHotEncoder(), ["kind"]), (StandardScaler(), ["a b", "c", "d"])
    )
    check(make_pipeline(encoder, DEStackingRegressor()).fit(frame, y), frame)
    members = [("ridge", make_pipeline(encoder, Ridge()))]
    check(DEStackingRegressor(members).fit(frame, y), frame)


@needs_skl2onnx
def test_skl2onnx_converts_them_itself(rng):
    X, y = table(rng)
    model = make_pipeline(StandardScaler(), DEChebyshevClassifier(2))
    model.fit(X, classes(y, 2))
    _, maps = run(skl2onnx.to_onnx(model, X, target_opset=15), X)
    assert_allclose(pd.DataFrame(maps), model.predict_proba(X), atol=1e-6)


def test_what_cannot_be_exported_says_why(rng):
    X, y = table(rng)
    with pytest.raises(NotFittedError):
        to_onnx(DEChebyshevRegressor(), X)
    with pytest.raises(ValueError, match="2 features"):
        to_onnx(DEChebyshevRegressor(1).fit(X, y), X[:, :2])
    frame = pd.DataFrame({"a": X[:, 0], "kind": rng.choice(["1", "2"], len(y))})
    with pytest.raises(ValueError, match=r"hold text: \['kind'\]"):
        to_onnx(make_pipeline(StandardScaler(), Ridge()).fit(frame, y), frame)

    class Unknown(DummyRegressor):
        pass

    stack = DEStackingRegressor([("mine", Unknown())]).fit(X, y)
    with pytest.raises(ValueError, match="Member 'mine' cannot be exported"):
        to_onnx(stack, X)


@needs_skl2onnx
def test_a_converter_that_errs_is_caught(rng):
    from skl2onnx.common.shape_calculator import (
        calculate_linear_regressor_output_shapes,
    )
    from skl2onnx.operator_converters.linear_regressor import (
        convert_sklearn_linear_regressor,
    )

    class Shifted(Ridge):
        def predict(self, X):
            return super().predict(X) + 0.1

    skl2onnx.update_registered_converter(
        Shifted,
        "Shifted",
        calculate_linear_regressor_output_shapes,
        convert_sklearn_linear_regressor,
    )
    X, y = table(rng)
    with pytest.raises(ValueError, match=r"differs from the model by up to 0\.1"):
        to_onnx(DEStackingRegressor([("shifted", Shifted())]).fit(X, y), X)


def test_extras_are_imported_only_when_used():
    code = "import sys, skde; print({'onnx', 'skl2onnx', 'sympy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_module_imports_without_its_extras():
    names = "'onnx', 'onnxruntime', 'skl2onnx'"
    code = f"import sys; sys.modules |= dict.fromkeys([{names}]); import skde.export"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_fill_values_are_missing_in_the_graph_too(rng):
    X, y = table(rng, 200)
    X[:20, 0], X[10:30, 2], X[30:40, 2] = -999, 9999, -9999
    model = DEChebyshevRegressor(**EXACT).fit(X, y)
    assert list(model.model_.schema.fill_values) == [0, 2]
    check(model, X)


def test_intervals_may_be_spelt_as_pandas_does_beside_a_missing_value(rng):
    X = pd.DataFrame({"band": pd.cut(rng.uniform(0, 10, 90), [0, 3, 6, 9])})
    model = DEChebyshevRegressor(**EXACT).fit(X, rng.normal(X.band.cat.codes, 0.1))
    spelt = X.assign(
        band=["" if v != v else f"({v.left:.1f}, {v.right:.1f}]" for v in X.band]
    )
    assert_allclose(run(to_onnx(model, X), spelt)[0][:, 0], model.predict(X), 1e-9)


def test_a_scale_of_nearly_one_is_not_dropped(rng):
    x = (1 + 2e-8) * StandardScaler().fit_transform(rng.normal(size=(50, 1)))
    check(make_pipeline(StandardScaler(), Ridge()).fit(x, 1e3 * x[:, 0]), x)
