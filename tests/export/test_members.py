"""Other libraries' models in ONNX, on rounded rows that the export has not seen."""

import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from onnx_graphs import check, needs_skl2onnx, run, skl2onnx
from sklearn import ensemble, linear_model
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.utils import get_tags
from xgboost import XGBClassifier, XGBRegressor

from skde import DEChebyshevRegressor, DEStackingClassifier, DEStackingRegressor
from skde.export import _sklearn, to_onnx

FOREST = ensemble.RandomForestRegressor(5, random_state=0)
VOTERS = ensemble.ExtraTreesClassifier(5, random_state=0)
QUIET = {"verbosity": -1, "n_jobs": 1}
BOOSTING = ensemble.HistGradientBoostingClassifier(max_iter=5)


@pytest.fixture
def _no_skl2onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "skde.export._foreign", None)


without_skl2onnx = pytest.mark.usefixtures("_no_skl2onnx")


def fit(model, seed, has_missing=False, dtype=np.float64):
    """Return it with the training rows and new ones. Odd seeds have three classes."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(2, 300, 3)).round(1).astype(dtype)
    y = np.exp(0.3 * (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=300)))
    if has_missing:
        # A split on missingness alone has an infinite threshold.
        X[::7, 0], y[::7] = np.nan, y[::7] + 3
        new[rng.random(new.shape) < 0.1] = np.nan
    if is_classifier(model):
        y = np.digitize(y, [1, 1.4][: 1 + seed % 2])
    if not get_tags(model).target_tags.single_output:
        y = np.c_[y, X[:, 1]]
    return clone(model).fit(X, y), X, new


def check_new_rows(model, seed, tolerance=1e-9, **data):
    model, X, new = fit(model, seed, **data)
    check(model, new, tolerance, exported_with=X)


# The solvers' warnings, of convergence and of new defaults, are not at issue.
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@without_skl2onnx
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", _sklearn.READERS)
def test_each_of_scikit_learns_models(kind, seed):
    model = kind()
    settings = {"random_state": seed, "n_estimators": 8}
    model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})
    check_new_rows(model, seed, has_missing=get_tags(model).input_tags.allow_nan)


@pytest.mark.filterwarnings("ignore:The solver 'liblinear':FutureWarning")
@without_skl2onnx
@pytest.mark.parametrize(
    ("model", "seed"),
    [
        (linear_model.TweedieRegressor(power=1.5), 0),
        (linear_model.TweedieRegressor(power=0, link="log"), 0),
        (linear_model.LogisticRegression(solver="liblinear"), 0),
        (linear_model.SGDClassifier("log_loss", random_state=0), 0),
        (linear_model.SGDClassifier("log_loss", random_state=0), 1),
        (ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5), 0),
        (ensemble.GradientBoostingClassifier(init="zero", n_estimators=5), 1),
        (ensemble.GradientBoostingRegressor(init="zero", n_estimators=5), 0),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5), 0),
        (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=5), 0),
        (ensemble.HistGradientBoostingRegressor(min_samples_leaf=300), 0),
        (ensemble.RandomForestRegressor(3, min_samples_leaf=300), 0),
        (GridSearchCV(FOREST, {"max_depth": [2, 4]}, cv=2), 0),
    ],
)
def test_links_and_trees_of_one_leaf(model, seed):
    check_new_rows(model, seed)


@without_skl2onnx
def test_several_targets_in_a_forest(rng):
    X = rng.normal(size=(100, 3))
    check(clone(FOREST).fit(X, X[:, :2] ** 2), 2 * X)


@without_skl2onnx
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-6)]
)
def test_steps_round_as_they_do_before_trees(dtype, tolerance, seed):
    steps = SimpleImputer(add_indicator=True), "passthrough", StandardScaler()
    model = make_pipeline(make_pipeline(*steps), FOREST)
    check_new_rows(model, seed, tolerance, has_missing=True, dtype=dtype)


@without_skl2onnx
@pytest.mark.parametrize("seed", range(4))
def test_the_default_stacks_and_a_pipeline_before_a_network(seed):
    for kind in (DEStackingClassifier, DEStackingRegressor):
        check_new_rows(
            kind(cv=2, shrinkage=0.5, random_state=0), seed, has_missing=True
        )
    check_new_rows(make_pipeline(StandardScaler(), DEChebyshevRegressor(2)), seed)


@without_skl2onnx
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(),
        LGBMRegressor(objective="poisson"),
        LGBMRegressor(min_child_samples=300),
        LGBMClassifier(sigmoid=2),
        LGBMClassifier(boosting_type="rf", subsample=0.5, subsample_freq=1),
        XGBRegressor(),
        XGBRegressor(objective="reg:gamma"),
        XGBRegressor(tree_method="exact", gamma=0.5),
        XGBClassifier(num_parallel_tree=2, subsample=0.5),
    ],
)
# LightGBM makes up names for the columns of an array.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_and_xgboost(model, seed):
    # XGBoost applies its links in float32.
    is_single = type(model).__name__.startswith("XGB")
    model = clone(model).set_params(n_estimators=10, n_jobs=1, verbosity=is_single - 1)
    check_new_rows(model, seed, 1e-5 if is_single else 1e-9, has_missing=True)


@without_skl2onnx
def test_xgboost_rounds_alike_far_from_zero(rng):
    X = rng.normal(size=(200, 3))
    check(XGBRegressor(n_jobs=1).fit(X, 101325 + X[:, 0]), 2 * X)


@without_skl2onnx
def test_a_booster_that_stopped_early(rng):
    X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    model = XGBRegressor(early_stopping_rounds=5, n_jobs=1)
    model.fit(X[:100], y[:100], eval_set=[(X[100:], y[100:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    check(model, X, 1e-5)


@needs_skl2onnx
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [
        ensemble.AdaBoostRegressor(n_estimators=3, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=3, random_state=0),
        ensemble.BaggingRegressor(FOREST, 2, max_features=2, random_state=0),
        ensemble.BaggingClassifier(VOTERS, 3, random_state=0),
        ensemble.VotingRegressor([("a", make_pipeline(StandardScaler(), FOREST))]),
        CalibratedClassifierCV(BOOSTING, cv=2),
    ],
)
def test_trees_within_what_skl2onnx_converts(model, seed):
    has_missing = not type(model).__name__.startswith("AdaBoost")
    check_new_rows(model, seed, 1e-6, has_missing=has_missing)


@needs_skl2onnx
def test_a_step_whose_nodes_call_a_function(rng):
    X = rng.normal(size=(60, 3)).astype(np.float32)
    y, X[::7, 0] = X.sum(axis=1), np.nan
    model = make_pipeline(KNNImputer(), DEChebyshevRegressor(1)).fit(X, y)
    assert_allclose(run(to_onnx(model, X), X)[0][:, 0], model.predict(X), atol=1e-5)


@needs_skl2onnx
def test_an_imputer_within_a_column_transformer(rng):
    X = pd.DataFrame({"a": rng.normal(size=200).round(1)})
    X["member/a"] = rng.choice(list("xyz"), 200)
    y = X.a + (X["member/a"] == "x")
    X.loc[::7, "a"] = np.nan
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["a"]), (OneHotEncoder(), ["member/a"]))
    check(make_pipeline(columns, clone(FOREST)).fit(X, y), X.assign(a=X.a + 0.1))


@needs_skl2onnx
def test_text_labels_and_trees_at_opset_13(rng):
    X = rng.normal(size=(90, 2)).round(1)
    y = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = DEStackingClassifier(cv=2, shrinkage=0.5).fit(X, y)
    options = {id(model): {"zipmap": False}}
    graph = skl2onnx.to_onnx(model, X, target_opset=13, options=options)
    assert {each.domain: each.version for each in graph.opset_import}[""] == 13
    labels, chances = run(graph, X + 0.1)
    assert_array_equal(labels, model.predict(X + 0.1))
    assert_allclose(chances, model.predict_proba(X + 0.1), atol=1e-9)


@needs_skl2onnx
def test_rounding_in_single_precision_is_not_refused(rng):
    X = rng.normal(size=(200, 2))
    y = 101325 + 3 * X[:, 0]
    check(DEStackingRegressor([("svr", SVR())]).fit(X, y), X, 1e-6)
    check(DEStackingRegressor().fit(X, y), X.astype(np.float32), 1e-6)


@without_skl2onnx
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (SVR(), "SVR needs skl2onnx, but importing"),
        (ensemble.HistGradientBoostingRegressor(categorical_features=[0]), "categor"),
        (LGBMRegressor(zero_as_missing=True, **QUIET), "zero_as_missing"),
        (LGBMRegressor(linear_tree=True, **QUIET), "leaves are linear"),
        (LGBMRegressor(reg_sqrt=True, **QUIET), "objective is regression sqrt"),
        (XGBRegressor(missing=0), "missing is not NaN"),
        (XGBRegressor(objective="reg:logistic"), "objective is reg:logistic"),
    ],
)
def test_a_refusal_names_the_member_and_the_cause(member, reason, rng):
    X = rng.integers(0, 5, (200, 2)).astype(float)
    stack = DEStackingRegressor([("mine", member)], cv=2).fit(X, X[:, 0] % 2)
    with pytest.raises(ValueError, match=f"Member 'mine' cannot be .*{reason}"):
        to_onnx(stack, X)
