"""The benchmark's awkward families on a few seeds, and awkward inputs."""

import tracemalloc

import awkward_curves as curves
import awkward_tables
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gmean
from support import fits_noise

from skde import DEChebyshevRegressor
from skde.losses import Quantile, Trimmed

SEEDS = range(3)
WEAK = {"pure noise on 20 rows", "weak signal on 30 rows"}
GENERATED = [name for name in curves.NOISY if name not in curves.REAL]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[fits_noise] * (n in WEAK))
        for n in awkward_tables.FAMILIES
    ],
)
def test_tables_are_not_far_behind_ridge_or_the_mean(name):
    assert max(awkward_tables.ratio(name, seed) for seed in SEEDS) <= 1.15


@pytest.mark.slow
@pytest.mark.parametrize("name", curves.NOISELESS)
def test_noiseless_curves_beat_linear_interpolation(name):
    assert max(curves.noiseless_ratio(name, seed) for seed in SEEDS) <= 1


@pytest.mark.slow
def test_noisy_curves_are_ahead_of_a_smoothing_spline():
    ratios = {n: [curves.noisy_ratio(n, seed) for seed in SEEDS] for n in curves.NOISY}
    assert gmean(list(ratios.values()), axis=None) < 1
    # That family misses the aim on some seeds, as docs/awkward-data.md reports.
    assert max(ratios.pop("one wild x")) < 1.75
    assert max(map(max, ratios.values())) < 1.5


@pytest.mark.slow
def test_standard_errors_cover_true_curves():
    shares = [curves.coverage(name, seed) for name in GENERATED for seed in SEEDS]
    assert 0.9 <= np.mean(shares) <= 0.98


def missed(y_true, y_pred):
    return np.mean(np.abs(y_true - y_pred) > 1)


@pytest.mark.parametrize(
    "loss", ["absolute_error", "huber", "max_error", "trimmed", Quantile(0.9), missed]
)
@pytest.mark.parametrize("name", ["thermistor", "logarithm over decades", "Runge"])
@pytest.mark.slow
def test_noiseless_curves_under_every_loss(name, loss):
    squared = curves.noiseless_ratio(name, 0)
    assert curves.noiseless_ratio(name, 0, loss) <= max(10 * squared, 1e-6)


def absorption_spectrum(rng):
    x = np.linspace(-1, 1, 800)
    continuum = 1 + 0.3 * x - 0.25 * x**2
    centres, widths = rng.uniform(-1, 1, 20), rng.uniform(0.003, 0.01, 20)
    depth = np.exp(-0.5 * ((x[:, None] - centres) / widths) ** 2) @ rng.random(20)
    return x[:, None], rng.normal(continuum * np.exp(-depth), 0.01), continuum


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("loss", "sign"), [(Trimmed(0.45), 1), (Quantile(0.9), 1), (Quantile(0.1), -1)]
)
def test_lines_do_not_pull_a_continuum(loss, sign, seed):
    X, y, continuum = absorption_spectrum(np.random.default_rng(seed))
    model = DEChebyshevRegressor(loss=loss, random_state=0).fit(X, sign * y)
    assert_allclose(model.predict(X), sign * continuum, atol=0.03)


def test_a_shifted_run_is_trimmed_from_a_noiseless_curve():
    x = np.linspace(-1, 1, 100)
    y = np.sin(2 * x) + 3 * (np.abs(x - 0.2) < 0.15)
    model = DEChebyshevRegressor(loss="trimmed", random_state=0).fit(x[:, None], y)
    assert_allclose(model.predict(x[:, None]), np.sin(2 * x), atol=0.01)


def test_a_noisy_trend_goes_on_for_many_ranges():
    for rng in map(np.random.default_rng, range(5)):
        x = rng.random((60, 1))
        model = DEChebyshevRegressor().fit(x, rng.normal(2 * x[:, 0], 0.2))
        near, far = model.predict([[2], [10]])
        assert (far - near) / 8 == pytest.approx(2, abs=0.6)


def test_one_wild_new_value_does_little_harm(regression):
    X, y = regression
    model, wild = DEChebyshevRegressor(optimizer="exact").fit(X, y), X[:5].copy()
    np.fill_diagonal(wild, 1e6)
    prediction, std = model.predict(wild, return_std=True)
    assert_allclose(prediction, y.mean(), atol=np.ptp(y))
    assert (std > np.ptp(y)).all()


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_beside_numbers_in_any_unit(unit, rng):
    days, load = np.arange(120.0), rng.random(120)
    y = np.sin(days / 20) + load + 0.05 * rng.normal(size=120)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=120), "load": load})
    model = DEChebyshevRegressor(optimizer="exact")
    expected = model.fit(np.c_[days, load], y).predict(np.c_[days, load])
    model.fit(X.astype({"day": f"datetime64[{unit}]"}), y)
    assert_allclose(model.predict(X), expected, atol=1e-8)
    with pytest.raises(ValueError, match="fitted on dates"):
        model.predict(X.assign(day=days))


def test_a_domain_of_dates():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=9), "n": np.arange(9) % 3})
    domain = [pd.Timestamp("1970-01-02"), 0], [np.datetime64("2033-05-18"), 5]
    model = DEChebyshevRegressor(1, domain=domain).fit(X, np.arange(9))
    assert model.domain_.tolist() == [[86_400, 0], [23_148 * 86_400, 5]]


def test_score_refuses_a_mask(regression):
    X, y = regression
    with pytest.raises(ValueError, match="mask"):
        DEChebyshevRegressor(1).fit(X, y).score(X, np.ma.masked_greater(y, 20))


@pytest.mark.slow
def test_memory_grows_with_a_wide_input(rng):
    X = rng.normal(size=(100, 50_000))
    tracemalloc.start()
    model = DEChebyshevRegressor(optimizer="exact").fit(X, X[:, 7])
    model.predict_interval(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes
    assert model.term_degrees_[np.abs(model.coef_).argmax()].argmax() == 7
