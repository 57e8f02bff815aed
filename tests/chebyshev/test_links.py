"""Links: counts and exposure, skewed targets, and the choice between them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_poisson_deviance

from skde import DEChebyshevRegressor
from skde.losses import Quantile, Tweedie


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


def counts(rng, n_rows):
    X = rng.uniform(-1, 1, (n_rows, 4))
    mean = np.exp(1 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2])
    return X, rng.poisson(mean), mean


@pytest.mark.parametrize("settings", [{"optimizer": "exact"}, {"polish": False}])
@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
def test_a_linear_model_is_the_glm(power, settings, rng):
    X, weights = rng.uniform(-1, 1, (300, 3)), rng.uniform(0.1, 2, 300)
    y = rng.gamma(3, np.exp(X @ [1, -0.5, 0]))
    loss = Tweedie(power) if power else "squared_error"
    model = DEChebyshevRegressor(1, alpha=0, loss=loss, link="log", random_state=0)
    model.set_params(scaling="minmax", **settings).fit(X, y, weights)
    peer = TweedieRegressor(power=power, link="log", alpha=0, tol=1e-12, max_iter=999)
    assert_allclose(model.predict(X), peer.fit(X, y, weights).predict(X), rtol=1e-5)


def test_poisson_under_the_root_is_its_optimum(rng):
    x = rng.uniform(0, 1, 300)
    y = rng.poisson((1 + 3 * x) ** 2)
    best = minimize(lambda w: mean_poisson_deviance(y, (w[0] + w[1] * x) ** 2), [1, 3])
    model = exact(1, alpha=0, loss="poisson", link="sqrt").fit(x[:, None], y)
    assert model.loss_ == pytest.approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_claims_per_exposure(seed):
    rng = np.random.default_rng(seed)
    X, _, rate = counts(rng, 6000)
    rate, years = rate / 10, rng.uniform(0.01, 2, 6000)
    y = rng.poisson(rate * years) / years
    model = exact(loss="poisson").fit(X[:3000], y[:3000], years[:3000])
    assert model.link_ == "log"
    assert years[:3000] @ model.predict(X[:3000]) == pytest.approx(
        (years * y)[:3000].sum()
    )
    assert np.std(np.log(model.predict(X[3000:]) / rate[3000:])) < 0.2


def test_a_deviance_is_the_same_in_any_form_and_unit(rng):
    X, y, _ = counts(rng, 200)
    expected = exact(loss="poisson").fit(X, y).predict(X)
    assert_allclose(exact(loss=mean_poisson_deviance).fit(X, y).predict(X), expected)
    scaled = exact(loss="poisson").fit(X, 1e-6 * y).predict(X)
    assert_allclose(1e6 * scaled, expected, rtol=1e-5)


@pytest.mark.parametrize("link", ["identity", "sqrt", "log"])
@pytest.mark.slow
def test_auto_finds_the_scale_on_which_effects_add_up(link):
    found = []
    for rng in map(np.random.default_rng, range(4)):
        X = rng.uniform(-1, 1, (300, 5))
        sums = rng.normal(np.sin(2 * X).sum(axis=1) / 2 + 3, 0.01)
        y = {"identity": sums, "sqrt": sums**2, "log": np.exp(sums)}[link]
        found.append(exact().fit(X, y).link_)
    assert found == [link] * 4


@pytest.mark.parametrize("settings", [{"degree": 3}, {"alpha": 0.1}, {"loss": "huber"}])
def test_auto_is_the_identity_otherwise(settings, rng):
    X = rng.uniform(-1, 1, (100, 3))
    assert exact(**settings).fit(X, np.exp(2 * X.sum(axis=1))).link_ == "identity"


def test_a_chosen_link_predicts_the_mean_and_covers_new_rows(rng):
    X = rng.uniform(-1, 1, (22_000, 4))
    mean = np.exp(X.sum(axis=1))
    y = mean * rng.lognormal(-0.08, 0.4, len(X))
    model = exact().fit(X[:2000], y[:2000])
    X, y, mean = X[2000:], y[2000:], mean[2000:]
    prediction, std = model.predict(X, return_std=True)
    assert model.link_ == "log"
    assert np.mean(prediction / mean) == pytest.approx(1, abs=0.03)
    assert np.mean(np.abs(prediction - mean) < 1.96 * std) > 0.8
    low, high = model.predict_interval(X).T
    for part in (mean < 0.5, mean > 2):
        assert np.mean(((low <= y) & (y <= high))[part]) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("link", ["auto", "log"])
@pytest.mark.slow
def test_a_long_tail_does_not_hide_the_link(link):
    for rng in map(np.random.default_rng, range(4)):
        X = rng.normal(size=(3000, 4))
        mean = np.exp(X[:, 0] + X[:, 1] / 2)
        model = exact(link=link).fit(
            X[:600], (mean * rng.lognormal(-0.045, 0.3, 3000))[:600]
        )
        assert np.median(np.abs(model.predict(X) / mean - 1)) < 0.05


def test_even_noise_keeps_even_weights_under_a_named_link(rng):
    X = rng.uniform(-1, 1, (400, 2))
    mean = np.exp(3 + 3 * X[:, 0] + X[:, 1])
    model = exact(link="log").fit(X, np.abs(rng.normal(mean, 2)))
    assert np.std(model.predict(X) - mean) < 0.7


def test_far_rows_do_not_explode(rng):
    X, y, _ = counts(rng, 300)
    model = exact(loss="poisson").fit(X, y)
    far = model.predict(np.vstack([size * X for size in (3, 30, 1e6)]))
    assert 0 < far.min() < far.max() < 1e4 * y.max()


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "poisson"},
        {"link": "sqrt"},
        {"link": "log"},
        {"link": "log", "loss": "huber"},
    ],
)
def test_monotone_under_every_link(settings, rng):
    X, y, mean = counts(rng, 300)
    model = DEChebyshevRegressor(
        monotonic_cst=[1, 0, 0, 0], max_terms=20, random_state=0
    )
    model.set_params(**settings).fit(X, y)
    sweep = np.c_[np.linspace(-3, 3, 5000), np.tile(X[0, 1:], (5000, 1))]
    assert np.diff(model.predict(sweep)).min() > -1e-12
    assert model.score(X, mean) > 0.85


def test_a_quantile_under_the_log_link(rng):
    X = rng.uniform(-1, 1, (10_600, 2))
    y = rng.lognormal(2 * X[:, 0] + X[:, 1] ** 2, 0.3)
    model = DEChebyshevRegressor(loss=Quantile(0.9), link="log", random_state=0)
    below = y[600:] <= model.fit(X[:600], y[:600]).predict(X[600:])
    for part in (X[600:, 0] < 0, X[600:, 0] > 0):
        assert below[part].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.slow
def test_groups_under_a_link():
    gains = []
    for rng in map(np.random.default_rng, range(3)):
        groups = np.r_[np.arange(50).repeat(8), 50:2050]
        X = rng.normal(rng.normal(size=(2050, 4))[groups], 0.05)
        y = rng.poisson(np.exp(2 + X[:, 0] / 2 + rng.normal(0, 0.6, 2050)[groups]))
        models = (
            exact(loss="poisson").fit(X[:400], y[:400], groups=g)
            for g in (groups[:400], None)
        )
        grouped, blind = (
            mean_poisson_deviance(y[400:], m.predict(X[400:])) for m in models
        )
        gains.append(grouped / blind)
    assert max(gains) < 0.9


def test_a_curve_under_a_link_as_a_series():
    x = np.linspace(0, 2, 40)
    model = exact(link="log").fit(x[:, None], np.exp(1 + x))
    assert_allclose(model.to_polynomial()(x), np.exp(1 + x), rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "shift", "cause"),
    [
        ({"loss": "poisson", "link": "identity"}, 0, "needs positive predictions"),
        ({"link": "log"}, -100, "mean of y"),
        ({"loss": "gamma"}, 0, "positive"),
        ({"loss": "huber", "link": "log"}, 1, "has none under the log link"),
    ],
)
def test_what_cannot_take_effect_is_refused(settings, shift, cause, rng):
    X, y, _ = counts(rng, 60)
    with pytest.raises(ValueError, match=cause):
        exact(**settings).fit(X, y + shift)
