"""The estimators work with the tools around them."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import HalvingGridSearchCV, KFold, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from support import classifiers, predictions, probabilities, regressors, shop

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
)
from skde.losses import Quantile
from skde.optimize import DE


@pytest.fixture(params=[DEChebyshevRegressor, DEStackingRegressor])
def model(request):
    return request.param(random_state=0)


@pytest.fixture
def linear(rng):
    X = rng.normal(size=(120, 3))
    return X, 3 * X[:, 0] + X[:, 1] + 0.01 * rng.normal(size=120)


def test_cross_validate(model, linear):
    assert cross_validate(model, *linear, n_jobs=2)["test_score"].min() > 0.999


def test_halving_search(model, linear):
    grid = {
        "loss": [Quantile(0.001), "squared_error"],
        "optimizer__population_size": [20, 30],
    }
    search = HalvingGridSearchCV(model, grid, cv=3, random_state=0).fit(*linear)
    assert search.best_params_["loss"] == "squared_error"


def test_transformed_target(model, linear):
    X, y = linear
    wrapped = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)
    assert_allclose(wrapped.fit(X, np.exp(y)).predict(X), np.exp(y), rtol=0.05)


def test_multi_output_with_weights(model, linear):
    X, y = linear
    Y, weights = np.column_stack([y, -y]), np.arange(120) % 2
    wrapped = MultiOutputRegressor(model).fit(
        X, Y * weights[:, None], sample_weight=weights
    )
    assert_allclose(wrapped.predict(X), Y, atol=0.05)


def test_inspection(model, linear):
    X, y = linear
    model.fit(X, y)
    importances = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importances.argsort().tolist() == [2, 1, 0]
    effect = partial_dependence(model, X, [0], grid_resolution=5)
    assert_allclose(
        np.diff(effect.average[0]) / np.diff(effect.grid_values[0]), 3, 0.01
    )


def test_calibration(classification):
    X, y = classification
    model = CalibratedClassifierCV(DEStackingClassifier(classifiers()), cv=3).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.8 * np.log(len(set(y)))


# LightGBM makes up feature names when it is given an array.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosting_libraries_as_members(regression, classification):
    lightgbm, xgboost = map(pytest.importorskip, ["lightgbm", "xgboost"])
    small = {"n_estimators": 20, "n_jobs": 1}
    for stack, kind, (X, y) in [
        (DEStackingRegressor, "Regressor", regression),
        (DEStackingClassifier, "Classifier", classification),
    ]:
        members = [
            ("light", getattr(lightgbm, f"LGBM{kind}")(verbose=-1, **small)),
            ("extreme", getattr(xgboost, f"XGB{kind}")(**small)),
        ]
        assert stack(members).fit(X, y, sample_weight=np.ones(150)).score(X, y) > 0.75


def test_chebyshev_as_a_member(regression):
    members = [("line", LinearRegression()), ("curve", DEChebyshevRegressor())]
    assert DEStackingRegressor(members).fit(*regression).weights_[1] > 0.8


SHOP, SIGNAL = shop(np.random.default_rng(0), 40)


@pytest.mark.parametrize("tool", ["pickle", "joblib", "skops"])
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (DEChebyshevRegressor(loss=Quantile(0.6), optimizer=DE()), predictions(50)),
        (DEChebyshevClassifier(), (SHOP, SIGNAL > 1)),
        (DEBlendRegressor(), predictions(50)),
        (DEStackingRegressor(refit=False), predictions(50)),
        (DEBlendClassifier(), probabilities(3, 50)),
        (DEStackingClassifier(cv=2), probabilities(3, 50)),
    ],
)
def test_round_trips(tool, model, data, tmp_path):
    model, path = clone(model).fit(*data), tmp_path / "model"
    if tool == "skops":
        io = pytest.importorskip("skops.io")
        io.dump(model, path)
        loaded = io.load(path, trusted=io.get_untrusted_types(file=path))
    elif tool == "joblib":
        loaded = joblib.load(*joblib.dump(model, path))
    else:
        loaded = pickle.loads(pickle.dumps(model))
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(loaded.predict(data[0]), model.predict(data[0]))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_dask_cluster(regression):
    distributed = pytest.importorskip("distributed")
    stack = DEStackingRegressor(regressors(), n_jobs=-1, random_state=0)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with joblib.parallel_config("dask"):
            stack.fit(*regression)
        n_run = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_run.values()) > 0
    serial = clone(stack).set_params(n_jobs=1).fit(*regression)
    assert_array_equal(stack.predict(regression[0]), serial.predict(regression[0]))


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("labels", [[0, 1, 2], ["ant", "bee", "cat"]])
def test_xgboost_on_a_fold_that_lacks_the_first_class(labels, refit):
    xgboost = pytest.importorskip("xgboost")
    numbers = np.r_[np.zeros(20, int), np.arange(80) % 2 + 1]
    X, y = 1.0 * numbers[:, None], np.array(labels)[numbers]
    members = [("extreme", xgboost.XGBClassifier(n_estimators=20, n_jobs=1))]
    stack = DEStackingClassifier(members, cv=KFold(), refit=refit).fit(X, y)
    assert (stack.oof_predictions_[:20, 0] == 0).all()
    assert (stack.oof_predictions_[20:].argmax(axis=1) == numbers[20:]).all()
    assert (stack.predict(X) == y).all()
