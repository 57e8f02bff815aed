"""Ordinary input gives the clean form's result; bad input changes nothing."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_tables import CLASSIFICATION, REGRESSION, TIME_ORDERED
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils import get_tags
from support import classifiers, probabilities, regressors

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    StandardizedClassifier,
    StandardizedRegressor,
)
from skde.losses import get_loss


@pytest.fixture(params=[DEChebyshevRegressor, DEBlendRegressor, DEStackingRegressor])
def model(request):
    return request.param(random_state=0)


@pytest.fixture
def data(rng):
    """Whole numbers, which every form below holds exactly."""
    X = rng.integers(0, 30, (60, 3))
    X[:, 2] %= 2
    return X * 1.0, X[:, 0] + X[:, 1] // 2 + rng.integers(0, 5, 60) * 1.0, 1.0 + X[:, 2]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def to_pandas(array, **options):
    if array.ndim == 1:
        return pd.Series(array, **options)
    return pd.DataFrame(array, columns=list("abc"), **options)


FORMS = {
    "list": np.ndarray.tolist,
    "int": lambda a: a.astype(int),
    "uint8": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "object": lambda a: a.astype(object),
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "nullable": lambda a: to_pandas(a).convert_dtypes(),
    "boolean": lambda a: to_pandas(a).astype({"c": "boolean"}) if a.ndim == 2 else a,
    "shuffled index": lambda a: to_pandas(a, index=np.arange(60) * 7 % 60),
    "polars": lambda a: pl.DataFrame(a, orient="row") if a.ndim == 2 else pl.Series(a),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_ordinary_forms(model, data, form):
    expected = clone(model).fit(*data).predict(data[0])
    X, y, weights = map(form, data)
    assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_one_column_target(model, data):
    X, y, _ = data
    expected = clone(model).fit(X, y).predict(X)
    assert_array_equal(model.fit(X, pd.DataFrame({"y": y})).predict(X), expected)


@pytest.mark.parametrize("dtype", ["category", "string", object, "boolean", "Int64"])
def test_label_forms(dtype):
    P = np.linspace(0.01, 0.99, 40)[:, None]
    labels = P[:, 0] > 0.5
    if dtype not in ("boolean", "Int64"):
        labels = np.where(labels, "yes", "no")
    y = pd.Series(labels).astype(dtype)
    for model in (DEBlendClassifier(), DEStackingClassifier(cv=2)):
        assert model.fit(P, y).predict(P[[0, -1]]).tolist() == y.iloc[[0, -1]].tolist()


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "trimmed"]
)
def test_constant_target(model, data, loss):
    X, y = data[0], np.full(60, 7.3)
    X[:, 1] = 7.3
    assert_allclose(model.set_params(loss=loss).fit(X, y).predict(X), 7.3)


def test_one_row():
    assert DEChebyshevRegressor().fit([[1, 2]], [5]).predict([[3, 4]]) == 5
    assert_allclose(DEBlendRegressor().fit([[4, 8]], [5]).coef_, [0.75, 0.25])
    with pytest.raises(ValueError, match="n_samples=1"):
        DEStackingRegressor().fit([[1, 2]], [5])


def spoil(array, value):
    array = array.copy()
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y, w: (spoil(X, np.nan), y, w), "X contains NaN"),
        (lambda X, y, w: (spoil(X, np.inf), y, w), "X contains infinity"),
        (lambda X, y, w: (X, spoil(y, np.nan), w), "y contains NaN"),
        (lambda X, y, w: (X, spoil(y.astype(object), None), w), "y contains NaN"),
        (lambda X, y, w: (X[:0], y[:0], None), "0 sample"),
        (lambda X, y, w: (X[:, 0], y, w), "2D array"),
        (lambda X, y, w: (X, y[1:], None), "inconsistent numbers"),
        (lambda X, y, w: (X, y, w[1:]), "sample_weight"),
        (lambda X, y, w: (X, y, -w), "sample_weight"),
        (lambda X, y, w: (X, y, 0 * w), "sample_weight"),
        (lambda X, y, w: (X, y, spoil(w, np.nan)), "sample_weight"),
    ],
)
def test_bad_data_changes_nothing(model, data, change, cause):
    if cause == "X contains NaN" and get_tags(model).input_tags.allow_nan:
        pytest.skip("its members fill in missing values")
    expected = model.fit(*data).predict(data[0])
    arguments = change(*data)
    before = pickle.dumps(arguments)
    with pytest.raises(ValueError, match=cause):
        model.fit(*arguments)
    assert pickle.dumps(arguments) == before
    assert_array_equal(model.predict(data[0]), expected)


def masked(array):
    return np.ma.array(array, mask=spoil(np.zeros(array.shape, bool), True))


every_mask = pytest.mark.parametrize(
    "mask",
    [
        masked,
        lambda a: tuple(masked(a)),
        lambda a: [list(row) if a.ndim == 2 else row for row in masked(a)],
    ],
    ids=["array", "rows", "entries"],
)
every_estimator = pytest.mark.parametrize(
    "estimator",
    [
        DEChebyshevRegressor(random_state=0),
        DEBlendRegressor(random_state=0),
        DEBlendClassifier(random_state=0),
        DEStackingRegressor(regressors(), random_state=0),
        DEStackingClassifier(classifiers(), random_state=0),
        StandardizedRegressor(Ridge()),
        StandardizedClassifier(LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


@pytest.fixture
def arguments():
    X, y = probabilities(2, 40)
    return {"X": X, "y": y, "sample_weight": 1.0 + np.arange(40) % 3}


@every_estimator
@every_mask
def test_a_mask_is_never_dropped(estimator, mask, arguments):
    model = clone(estimator).fit(**arguments)
    for method in ("fit", "cross_fitted_loss"):
        for name, values in arguments.items() if hasattr(model, method) else ():
            with pytest.raises(ValueError, match=f"^{name} .*mask"):
                getattr(model, method)(**arguments | {name: mask(values)})
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(model, method):
            with pytest.raises(ValueError, match=r"^X .*mask"):
                getattr(model, method)(mask(arguments["X"]))


@every_estimator
def test_an_empty_mask_is_ordinary_input(estimator, arguments):
    unmasked = {name: np.ma.array(a, mask=False) for name, a in arguments.items()}
    expected = clone(estimator).fit(**arguments).predict(arguments["X"])
    actual = clone(estimator).fit(**unmasked).predict(unmasked["X"])
    assert type(actual) is np.ndarray
    assert_allclose(actual, expected)


@pytest.mark.parametrize(
    "estimator",
    [
        DEChebyshevRegressor(),
        DEStackingRegressor(cv=GroupKFold()),
        DEStackingClassifier(cv=GroupKFold()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@every_mask
def test_masked_groups(estimator, mask, arguments):
    with pytest.raises(ValueError, match=r"^groups .*mask"):
        estimator.fit(**arguments, groups=mask(np.arange(40) // 4))


@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
@pytest.mark.parametrize("name", ["y_true", "y_pred", "sample_weight"])
@every_mask
def test_masks_in_a_call_of_a_loss(loss, name, mask):
    P, y = probabilities(2, 40)
    given = {"y_true": y, "y_pred": P[:, 0], "sample_weight": P[:, 1]}
    with pytest.raises(ValueError, match=f"^{name} .*mask"):
        get_loss(loss)(**given | {name: mask(given[name])})


BAD_SETTINGS = {
    "optimizer": ["nelder", 3],
    "loss": ["l2", None],
    "max_iter": [0, 2.5],
    "tol": [-1, np.nan],
    "polish": ["yes"],
    "verbose": [-1],
    "random_state": ["seed", -1],
    "degree": [0, 2.5, "high", True, {0: 0}, {"a": 2}, {9: 2}],
    "max_interaction": [0, "all"],
    "max_effects": [0, 1.5, "few"],
    "max_terms": [0, 2.5, "many", 4001],
    "link": ["probit", "logit", None],
    "categorical_features": ["auto", ["z"], [3], [True]],
    "alpha": [-1, np.inf, "big"],
    "scaling": ["standard"],
    "domain": [(1, 0), (0, np.inf), 5, ([0, 0], [1, 1])],
    "extrapolation": ["periodic"],
    "monotonic_cst": [[1], [2, 0, 0], {"a": 1}],
    "interaction_cst": ["pairs", [0, 1], [["a"]], [[9]], 3],
    "periodic": [360, {0: 0}, {0: "day"}, {"a": 1}],
    "constraint": ["positive"],
    "shrinkage": [2, "half"],
    "estimators": [[], [("a", 1)], "ridge"],
    "final_estimator": ["ridge"],
    "cv": [1, "loo"],
    "n_jobs": [0, "all"],
    "passthrough": ["no"],
    "refit": ["no"],
    "early_stopping": ["no", True],
    "store_cv_predictions": ["no"],
    "calibrate": ["no"],
    "on_error": ["ignore"],
    "max_members": [0, 1.5],
    "memory": [3],
}


def test_bad_settings_are_named(model, data):
    for name in model.get_params(deep=False):
        for value in BAD_SETTINGS[name]:
            spoiled = clone(model).set_params(**{name: value})
            with pytest.raises((ValueError, TypeError), match=name):
                spoiled.fit(*data)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_interrupted_fit_leaves_nothing_behind(model, data, error):
    calls = iter(range(100))

    def loss(y_true, y_pred):
        if next(calls, None) is None:
            raise error
        return np.abs(y_true - y_pred).mean()

    with pytest.raises(error):
        model.set_params(loss=loss).fit(*data[:2])
    with pytest.raises(NotFittedError):
        model.predict(data[0])


def test_threads_do_not_disturb_each_other(model, data):
    model.set_params(optimizer__restart=True)

    def history(seed):
        copy = type(model)(optimizer=model.optimizer, random_state=seed)
        return copy.fit(*data).loss_curve_.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(history, range(8))) == list(map(history, range(8)))


def test_global_random_state_is_untouched(data):
    X, y, _ = data
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    DEChebyshevRegressor(loss="trimmed").fit(X, y)
    DEStackingRegressor(cv=KFold(shuffle=True)).fit(X, y)
    DEStackingClassifier(cv=2).fit(X, y > 20)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("name", REGRESSION + TIME_ORDERED + CLASSIFICATION)
@pytest.mark.slow
def test_defaults_never_warn_on_real_tables(load, name):
    X, y = load(name, 1500)
    models = [DEStackingRegressor(), DEChebyshevRegressor()]
    for model in [DEStackingClassifier()] if name in CLASSIFICATION else models:
        assert model.fit(X, y).score(X, y) > 0.3
