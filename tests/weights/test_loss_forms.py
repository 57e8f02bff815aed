"""One loss gives one model, whatever form it comes in."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber
from sklearn import metrics
from support import predictions, probabilities

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevRegressor,
    DEStackingRegressor,
)
from skde.losses import Huber, Quantile, RowLoss, Trimmed, Tweedie


def error_scorer(function, **settings):
    return metrics.make_scorer(function, greater_is_better=False, **settings)


def sum_of_squares(y_true, y_pred):
    return np.sum((y_true - y_pred) ** 2)


def shortage_cost(y_true, y_pred):
    return np.mean(np.maximum(9 * (y_true - y_pred), y_pred - y_true))


def trimmed(y_true, y_pred):
    return np.sort((y_true - y_pred) ** 2)[: len(y_true) * 3 // 4].mean()


class Squares(RowLoss):
    def row_losses(self, y, predictions):
        return (y - predictions) ** 2


FORMS = [
    ("squared_error", sum_of_squares),
    ("squared_error", metrics.root_mean_squared_error),
    ("squared_error", metrics.get_scorer("r2")),
    ("squared_error", Squares()),
    ("absolute_error", lambda y, p: np.abs(y - p).mean()),
    ("max_error", metrics.max_error),
    ("mape", error_scorer(metrics.mean_absolute_percentage_error)),
    (Quantile(0.9), shortage_cost),
    (Quantile(0.5), metrics.mean_pinball_loss),
    (Quantile(0.2), partial(metrics.mean_pinball_loss, alpha=0.2)),
    (Quantile(0.9), error_scorer(metrics.mean_pinball_loss, alpha=0.9)),
    (Huber(2, scale=0.15), lambda y, p: huber(0.3, y - p).mean()),
    ("huber", error_scorer(Huber())),
    (Trimmed(0.25), trimmed),
]
POSITIVE_FORMS = [
    ("poisson", lambda y, p: np.mean(p - y * np.log(p))),
    (Tweedie(1.3), partial(metrics.mean_tweedie_deviance, power=1.3)),
    (Tweedie(2), error_scorer(metrics.mean_gamma_deviance)),
]


def assert_same(estimator, named, form, X, y, sample_weight=None):
    first, second = (
        estimator(loss=loss, random_state=0).fit(X, y, sample_weight)
        for loss in (named, form)
    )
    assert_allclose(second.coef_, first.coef_, atol=1e-6 * np.abs(first.coef_).max())
    assert second.intercept_ == pytest.approx(first.intercept_, rel=1e-6)
    return second


@pytest.mark.parametrize(("named", "form"), FORMS + POSITIVE_FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_blends(named, form, seed):
    assert_same(DEBlendRegressor, named, form, *predictions(100, seed=seed))


@pytest.mark.parametrize(("named", "form"), FORMS)
def test_chebyshev(named, form, rng):
    X = rng.uniform(size=(120, 2))
    y = np.exp(2 * X[:, 0]) + (0.1 + X[:, 1]) * rng.exponential(size=120)
    assert_same(DEChebyshevRegressor, named, form, X, y)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_weights_and_units(unit, rng):
    (P, y), weights = predictions(100), rng.integers(0, 4, 100)
    form = partial(metrics.mean_pinball_loss, alpha=0.9)
    assert_same(DEBlendRegressor, Quantile(0.9), form, unit * P, unit * y, weights)


@pytest.mark.parametrize(
    ("named", "form", "n_classes"),
    [
        ("log_loss", metrics.log_loss, 2),
        ("log_loss", metrics.get_scorer("neg_log_loss"), 3),
        ("brier", metrics.brier_score_loss, 2),
        ("roc_auc", metrics.get_scorer("roc_auc"), 2),
        ("accuracy", metrics.get_scorer("accuracy"), 3),
        ("balanced_accuracy", "recall_macro", 3),
        ("f1", metrics.make_scorer(metrics.f1_score), 2),
        ("f1", metrics.get_scorer("f1_macro"), 3),
    ],
)
def test_classifiers(named, form, n_classes):
    assert_same(DEBlendClassifier, named, form, *probabilities(n_classes, 101))


def test_values_are_in_the_users_units():
    P, y = predictions()
    function = metrics.root_mean_squared_error
    blend = DEBlendRegressor(function, optimizer="exact").fit(P, y)
    assert blend.loss_ == pytest.approx(function(y, blend.predict(P)), rel=1e-14)
    assert blend.loss_curve_[-1] == pytest.approx(blend.loss_)
    assert_allclose(blend.member_losses_, [function(y, p) for p in P.T])


@pytest.mark.parametrize(
    "function",
    [
        lambda y, p: np.mean((y - p) ** 2) + 5 * np.mean(y - p) ** 2,
        lambda y, p: np.mean((y - p) ** 2) + 10 * (p.max() > y.max()),
        lambda y, p: np.mean((y - p.clip(0)) ** 2),
        lambda y, p: np.mean((y - p.round(1)) ** 2),
        lambda y, p: np.mean(np.abs(y - p) ** 2.01),
        lambda y, p: np.mean(np.maximum(np.abs(y - p) - 0.01, 0)),
        lambda y, p: np.average(np.abs(y - p), weights=1 + (y > 23)),
        lambda y, p: np.var(y - p),
    ],
)
def test_near_misses_are_not_taken_for_built_ins(function):
    with pytest.raises(ValueError, match="needs a loss with a solver"):
        DEBlendRegressor(function, optimizer="exact").fit(*predictions())


@pytest.mark.parametrize("seed", range(3))
def test_a_function_that_minds_large_errors_sees_all_the_targets(seed):
    def uneven(y_true, y_pred):
        errors = y_true - y_pred
        return np.sqrt(np.mean(np.where(errors > 0, 1.2, 1) * errors**2))

    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(1500, 2))
    y = np.maximum(20 * X[:, 0] - 17, 0) ** 2 * (1 + 0.1 * rng.normal(size=1500))
    named, own = (
        DEChebyshevRegressor(loss=loss, random_state=0).fit(X[:500], y[:500])
        for loss in ("squared_error", uneven)
    )
    errors = [uneven(y[500:], model.predict(X[500:])) for model in (own, named)]
    assert errors[0] < 1.15 * errors[1]


def test_a_function_that_forgives_large_errors_withstands_outliers(rng):
    def cauchy(y_true, y_pred):
        return np.mean(np.log1p(((y_true - y_pred) / 0.1) ** 2))

    x = np.linspace(-1, 1, 300)
    y = np.sin(3 * x) + 0.05 * rng.normal(size=300) + 1e6 * (np.arange(300) % 10 == 5)
    model = DEChebyshevRegressor(loss=cauchy, random_state=0).fit(x[:, None], y)
    assert np.std(model.predict(x[:, None]) - np.sin(3 * x)) < 0.03


def fails_near_the_optimum(y_true, y_pred, error):
    value = np.mean(np.abs(y_true - y_pred) ** 1.5)
    if 0.4 < value < 0.8:
        raise error("a bug in the metric")
    return value


@pytest.mark.parametrize("error", [ValueError, KeyError])
@pytest.mark.parametrize("form", [partial, error_scorer])
@pytest.mark.parametrize(
    "estimator", [DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor]
)
def test_an_error_in_a_users_metric_surfaces(estimator, form, error):
    model = estimator(loss=form(fails_near_the_optimum, error=error), random_state=0)
    with pytest.raises(error, match="a bug in the metric"):
        model.fit(*predictions())


@pytest.mark.parametrize("form", [lambda f: f, partial, error_scorer])
def test_only_scikit_learns_own_metrics_may_refuse_a_candidate(form, monkeypatch):
    # Or it would be fitted as the built-in, which is never given such a candidate.
    monkeypatch.setattr("skde._weights.methods.recognise", lambda *_: None)

    def wrapped(y_true, y_pred):
        return metrics.mean_squared_log_error(y_true, y_pred)

    P, y = predictions(50, 2)
    P[0, 1] = -1000
    blend = DEBlendRegressor(form(metrics.mean_squared_log_error), random_state=0)
    assert blend.fit(P, y).member_losses_[1] == np.inf
    with pytest.raises(ValueError, match="Logarithmic Error cannot be used"):
        blend.set_params(loss=form(wrapped)).fit(P, y)


def test_a_function_may_refuse_what_the_fit_never_tries():
    def strict(y_true, y_pred):
        assert y_pred.min() > 0
        return np.mean((y_true - y_pred) ** 2)

    assert_same(DEBlendRegressor, "squared_error", strict, *predictions())

    def precision(y_true, y_pred):
        sure = y_pred > 0.97
        return -int(y_true[sure].sum()) / int(sure.sum())

    P, y = probabilities(2)
    P[1] = 0.99
    assert DEBlendClassifier(precision, random_state=0).fit(P, y).loss_ == -1


def test_an_error_that_comes_only_once_surfaces():
    calls = iter(range(10**6))

    def flaky(y_true, y_pred):
        if next(calls) == 50:
            raise OSError("a passing fault")
        return np.mean((y_true - y_pred) ** 2)

    with pytest.raises(OSError, match="a passing fault"):
        DEBlendRegressor(flaky).fit(*predictions())


@pytest.mark.parametrize("seed", range(3))
def test_a_metric_that_differs_only_where_a_member_goes(seed):
    def clipped(y_true, y_pred):
        return np.sqrt(np.mean((y_true - y_pred.clip(0)) ** 2))

    rng = np.random.default_rng(seed)
    y = rng.uniform(420, 495, 500)
    P = y[:, None] + rng.normal(size=(500, 2)) * [1, 30]
    P[0, 0] = -9999
    blend = DEBlendRegressor(clipped, random_state=0).fit(P, y)
    assert blend.loss_ <= clipped(y, P[:, 0])
