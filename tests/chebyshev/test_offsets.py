"""Offsets and the logit link, against statsmodels and against equivalent fits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit, logit, softmax
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import log_loss, mean_poisson_deviance, r2_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skde import DEChebyshevClassifier, DEChebyshevRegressor

exact = partial(DEChebyshevRegressor, optimizer="exact")
links = sm.families.links


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.mark.parametrize(
    ("settings", "family"),
    [
        ({}, sm.families.Gaussian()),
        ({"loss": "poisson"}, sm.families.Poisson()),
        ({"loss": "gamma"}, sm.families.Gamma(links.Log())),
        ({"link": "log"}, sm.families.Gaussian(links.Log())),
        ({"link": "logit"}, sm.families.Gaussian(links.Logit(), check_link=False)),
        ({"loss": "poisson", "link": "sqrt"}, sm.families.Poisson(links.Sqrt(), False)),
        (None, sm.families.Binomial()),
    ],
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
def test_coefficients_match_statsmodels(settings, family, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(-1, 1, (400, 3)), rng.uniform(0.5, 2, 400)
    offset = rng.uniform(-1, 1, 400) + X[:, 0] / 2
    eta, shared = X @ [0.5, -0.4, 0] + offset, {"alpha": 0, "domain": (-1, 1)}
    if settings is None:
        model, y = (
            DEChebyshevClassifier(1, **shared),
            1 * (rng.random(400) < expit(eta)),
        )
    else:
        model = DEChebyshevRegressor(1, **shared, **settings)
        y = rng.gamma(9, family.link.inverse(eta + 3) / 9)
        y = expit(rng.normal(eta)) if model.link == "logit" else y
    model.set_params(random_state=seed).fit(X, y, weights, offset=offset)
    peer = sm.GLM(y, sm.add_constant(X), family, offset, var_weights=weights)
    peer = peer.fit(tol=1e-13)
    assert_allclose(np.r_[model.intercept_, model.coef_], peer.params, atol=1e-6)
    found = getattr(model, "predict_proba", model.predict)(X, offset=offset)
    assert_allclose(found.reshape(400, -1)[:, -1], peer.mu, rtol=1e-6)


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "max_error"]
)
@pytest.mark.filterwarnings("ignore:The model predicts no better")
def test_without_a_link_an_offset_is_taken_off_the_target(loss, rng):
    X, offset = rng.uniform(-1, 1, (150, 2)), rng.normal(0, 10, 150)
    y, weights = np.sin(3 * X[:, 0]) + rng.normal(0, 0.1, 150), rng.uniform(1, 2, 150)
    model = exact(loss=loss).fit(X, y + offset, weights, offset=offset)
    plain = exact(loss=loss, link="identity").fit(X, y, weights)
    assert_allclose(model.predict(X, offset=0), plain.predict(X), atol=1e-5)
    assert_allclose(
        model.predict(X, offset=offset), model.predict(X, offset=0) + offset
    )
    assert_allclose([model.loss_, model.cv_loss_], [plain.loss_, plain.cv_loss_], 1e-4)


def test_a_relative_loss_is_relative_to_the_whole_target(rng):
    X, offset = rng.uniform(-1, 1, (100, 2)), rng.lognormal(2, 1, 100) + 5
    y = (offset + X @ [2, -1]) * rng.lognormal(0, 0.1, 100)
    A, eye = np.c_[np.ones(100), X], np.eye(100)
    bounds = [(None, None)] * 3 + [(0, None)] * 200
    costs = np.r_[np.zeros(3), 1 / y, 1 / y] / 100
    best = linprog(costs, A_eq=np.c_[A, eye, -eye], b_eq=y - offset, bounds=bounds).fun

    def own(y_true, y_pred):
        return np.mean(np.abs(1 - y_pred / y_true) ** 1.0001)

    for loss, tolerance in (("mape", 1e-8), (own, 1e-3)):
        model = DEChebyshevRegressor(1, alpha=0, loss=loss, random_state=0)
        assert model.fit(X, y, offset=offset).loss_ == pytest.approx(best, tolerance)


@pytest.mark.parametrize("seed", range(3))
def test_an_exposure_as_an_offset_does_as_well_as_a_weight(seed):
    rng = np.random.default_rng(seed)
    X, exposure = rng.uniform(-1, 1, (6000, 4)), rng.lognormal(2, 1, 6000)
    rate = np.exp(np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] - 1)
    y, (old, new) = rng.poisson(exposure * rate), np.split(np.arange(6000), [1500])
    model = exact(loss="poisson").fit(X[old], y[old], offset=np.log(exposure[old]))
    peer = exact(loss="poisson").fit(X[old], (y / exposure)[old], exposure[old])
    errors = [
        rmse(np.log(m.predict(X[new], offset=0)), np.log(rate[new]))
        for m in (model, peer)
    ]
    assert errors[0] < 1.25 * errors[1]
    offset = np.log(exposure[new])
    found, std = model.predict(X[new], True, offset)
    assert_allclose(
        [found, std], exposure[new] * np.array(model.predict(X[new], True, 0))
    )
    assert model.cv_loss_ == pytest.approx(mean_poisson_deviance(y[new], found), 0.12)
    low, high = model.predict_interval(X[new], offset=offset).T
    assert 0.86 < np.mean((low <= y[new]) & (y[new] <= high)) < 0.96
    assert_allclose(
        np.exp(model.explain(X[new]).sum(1) + model.baseline_ + offset), found
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_a_classifier_learns_only_what_the_offset_lacks(n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (4000, 3))
    known = rng.normal(0, 1, (4000, n_classes)) + np.outer(
        3 * X[:, 0], range(n_classes)
    )
    chances = softmax(known + np.outer(2 * X[:, 1] ** 2, range(n_classes)), axis=1)
    y = (rng.random((4000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    offset = known if n_classes > 2 else known[:, 1] - known[:, 0]
    model = DEChebyshevClassifier(random_state=0).fit(X, y, offset=offset)
    found = model.predict_proba(X, offset)
    # Pearson's statistic is about the number of coefficients that a fit has spent.
    assert np.sum((found - chances) ** 2 / chances) < 20 * (n_classes - 1)
    assert model.effect_names_[0] == "x1"
    assert model.loss_ == pytest.approx(log_loss(y, found))
    assert model.cv_loss_ == pytest.approx(model.loss_, 0.02)
    assert_array_equal(model.predict(X, offset), found.argmax(axis=1))
    assert model.score(X, y, offset=offset) == np.mean(found.argmax(axis=1) == y)


def test_each_target_may_have_its_own(rng):
    X, offset = rng.uniform(-1, 1, (60, 2)), rng.normal(size=(60, 12))
    Y = X @ rng.normal(size=(2, 12))
    assert_allclose(
        exact().fit(X, Y + offset, offset=offset).predict(X, offset=0), Y, atol=1e-7
    )
    shared = exact(1).fit(X, Y + offset[:, :1], offset=offset[:, 0])
    assert_allclose(
        shared.predict(X, offset=offset[:, 1]), Y + offset[:, [1]], atol=1e-7
    )


def test_it_is_routed_like_other_metadata(rng):
    X, offset = rng.normal(size=(90, 2)), rng.normal(0, 5, 90)
    y, model = X[:, 0] + offset + rng.normal(0, 0.1, 90), exact(1)
    expected = [
        r2_score(y[b], model.fit(X[a], (y - offset)[a]).predict(X[b]) + offset[b])
        for a, b in KFold(3).split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(StandardScaler(), model).fit(X, y, offset=offset)
        model.set_fit_request(offset=True).set_score_request(offset=True)
        found = cross_val_score(model, X, y, cv=3, params={"offset": offset})
        pipeline = make_pipeline(
            StandardScaler(), model.set_predict_request(offset=True)
        )
        assert (
            rmse(pipeline.fit(X, y, offset=offset).predict(X, offset=offset), y) < 0.15
        )
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    "offset", [np.ones(5), np.full(30, np.nan), np.ones((30, 2)), np.inf]
)
def test_a_bad_one_is_named(offset, rng):
    X, y = rng.normal(size=(30, 2)), np.arange(30) % 3
    for model in (exact(1), DEChebyshevClassifier(1)):
        with pytest.raises(ValueError, match="offset"):
            model.fit(X, y, offset=offset)
    with pytest.raises(ValueError, match="offset"):
        exact(1).fit(X, X[:, 0]).predict(X, offset=offset)


def test_one_that_is_forgotten_draws_a_warning(rng):
    X, offset = rng.normal(size=(60, 2)), rng.normal(size=60)
    with pytest.warns(UserWarning, match="fitted with an offset"):
        cross_val_predict(exact(1), X, X[:, 0] + offset, params={"offset": offset})


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_glm_on_skewed_columns_and_an_empty_level(seed):
    rng = np.random.default_rng(seed)
    codes, x = rng.choice([0, 1, 3, 4], 800), rng.lognormal(size=800)
    X = pd.DataFrame(
        {"x": x, "band": pd.Categorical.from_codes(codes, list("abcde"), True)}
    )
    offset = rng.normal(size=800)
    y = rng.poisson(np.exp(offset + np.log(x) / 2 + codes / 2))
    model = DEChebyshevRegressor(1, alpha=0, loss="poisson", random_state=seed)
    peer = sm.GLM(
        y, np.c_[x, codes[:, None] == [0, 1, 3, 4]], sm.families.Poisson(), offset
    )
    found = model.fit(X, y, offset=offset).predict(X, offset=offset)
    assert_allclose(found, peer.fit(tol=1e-13).mu, 1e-7)
    rates = model.predict(pd.DataFrame({"x": 1.0, "band": list("bcd")}), offset=0)
    assert rates[0] < rates[1] < rates[2]


@pytest.mark.parametrize("seed", range(5))
def test_shares_get_the_logit_and_stay_within_bounds(seed):
    rng = np.random.default_rng(seed)
    X, trials = rng.normal(size=(2400, 3)), rng.integers(5, 60, 2400)
    truth = expit(2.5 * X[:, 0] + X[:, 1])
    y = rng.binomial(trials, truth) / trials
    model = exact().fit(X[:400], y[:400], trials[:400])
    assert model.link_ == "logit"
    assert rmse(model.predict(X[400:]), truth[400:]) < 0.016
    assert_allclose(
        expit(model.explain(X).sum(axis=1) + model.baseline_), model.predict(X)
    )
    bounds = model.predict_interval(X[400:], sample_weight=trials[400:])
    assert 0.86 < np.mean((bounds[:, 0] <= y[400:]) & (y[400:] <= bounds[:, 1])) < 0.97
    far = np.r_[model.predict(100 * X), model.predict_interval(100 * X).ravel()]
    assert 0 <= far.min() <= far.max() <= 1


def test_a_median_share_is_the_logistic_of_the_median_logit(rng):
    X = rng.normal(size=(300, 2))
    y = expit(X @ [1, -1] + 0.3 * rng.standard_t(2, 300).clip(-30, 30))
    model = DEChebyshevRegressor(link="logit", loss="absolute_error", random_state=0)
    assert rmse(logit(model.fit(X, y).predict(X)), X @ [1, -1]) < 0.15
    with pytest.raises(ValueError, match=r"within \[0, 1\]"):
        model.fit(X, 100 * y)
