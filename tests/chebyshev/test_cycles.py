"""The cycles that dates bring, and forecasts from them."""

import warnings
from datetime import timedelta
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import expit

from skde import DEChebyshevClassifier, DEChebyshevRegressor, Schema
from skde.chebyshev.selection._cycles import _LEAST_DEVIANCE, _seasonal_deviance

exact = partial(DEChebyshevRegressor, optimizer="exact")


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def hourly(n_days, zone=None):
    when = pd.date_range("2024-03-01", periods=24 * n_days, freq="h", tz=zone)
    shape = np.where(when.day_of_week > 4, 1, 3) * np.exp(
        np.cos((when.hour - 9) * np.pi / 12)
    )
    return pd.DataFrame({"when": when}), np.asarray(shape)


def serial_noise(rng, n_rows, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n_rows))


@pytest.mark.parametrize("zone", [None, "Europe/London", "Australia/Lord_Howe"])
def test_the_cycles_are_those_of_the_local_calendar(zone, rng):
    seconds = np.sort(rng.integers(-(10**8), 2 * 10**9, 3000))
    when = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    schema, _ = Schema.learn(X := pd.DataFrame({"when": when}), np.ones(3000, bool))
    schema.cycles = [(0, "hour"), (0, "weekday"), (0, "time of year")]
    _, hour, weekday, day = schema.transform(X).T
    assert_allclose(hour, when.hour + when.minute / 60 + when.second / 3600)
    assert_array_equal(schema.levels[2][weekday.astype(int)], when.day_name())
    assert np.abs((day - when.day_of_year + 0.5 + 180) % 365.25 - 180).max() < 2


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_hours_and_weekdays_are_forecast_across_a_change_of_clocks(zone, rng):
    X, signal = hourly(300, zone)
    model = exact().fit(X[:1000], rng.normal(signal[:1000], 0.3))
    assert model.cycle_names_ == ["when (hour)", "when (weekday)"]
    assert "when (hour) & when (weekday)" in model.effect_names_
    assert rmse(model.predict(X[1000:]), signal[1000:]) < 0.15
    assert model.term_degrees_.shape[1] == 3
    assert model.domain_.shape[1] == len(model.feature_importances_) == 1
    same = pl.from_pandas(X)
    assert_allclose(
        exact().fit(same[:1000], signal[:1000]).predict(same), signal, atol=0.02
    )


@pytest.mark.slow
def test_growing_seasonal_series_are_forecast():
    held = []
    for frequency, seed in product(["D", "W", "MS", "QS"], range(6)):
        end = "2019-12-31" if frequency in "DW" else "2041-12-31"
        when = pd.date_range("2012-01-01", end, freq=frequency)
        angles, t = 2 * np.pi * when.day_of_year / 365.25, np.linspace(0, 1, len(when))
        signal = np.exp(
            3 + t + 0.3 * np.sin(angles) + 0.1 * np.cos(2 * angles)
        ).to_numpy()
        y = signal * np.exp(
            0.03 * serial_noise(np.random.default_rng(seed), len(t), 0.4)
        )
        X, is_new = when.to_frame(False, "when"), t > 0.85
        model = exact().fit(X[~is_new], y[~is_new])
        assert model.cycle_names_ == ["when (time of year)"]
        assert rmse(model.predict(X[is_new]) / signal[is_new], 1) < 0.06
        low, high = model.predict_interval(X[is_new]).T
        held.append(np.mean((low < y[is_new]) & (y[is_new] < high)))
    # One series' errors go together, so coverage holds only over many.
    assert np.mean(held) > 0.85


@pytest.mark.slow
def test_without_evidence_a_date_is_only_a_number():
    n_kept = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        seconds = 1.6e9 + rng.integers(0, 10**8, 300)
        X = pd.DataFrame({"when": seconds, "x": rng.normal(size=300)})
        y = rng.normal(X.x + seconds / 5e7)
        dated = X.assign(when=pd.to_datetime(seconds, unit="s"))
        model = exact(link="identity").fit(dated, y)
        n_kept += len(model.cycle_names_)
        if seed < 3 and not model.cycle_names_:
            plain = exact(link="identity").fit(X, y)
            assert_allclose(model.predict(dated), plain.predict(X))
    assert n_kept <= 2


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0.8, 1])
def test_a_wandering_level_is_no_season(rho):
    X, n_kept = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=800)}), 0
    for seed in range(8):
        y = lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=800))
        with warnings.catch_warnings(action="ignore"):
            n_kept += len(exact(max_terms=100).fit(X, y).cycle_names_)
    assert n_kept <= 1


@pytest.mark.parametrize(
    ("make", "is_season"),
    [
        (lambda t, rng: 10 * (t > rng.uniform(0.3, 0.7) * t[-1]), False),
        (lambda t, rng: 10 * ((t + rng.random()) % 1 < 0.4), True),
        (lambda t, rng: 2 * np.sin(2 * np.pi * t) + 10 * (t > rng.random()), True),
    ],
    ids=["one step", "steps that recur", "a season and a step"],
)
@pytest.mark.parametrize("n_months", [18, 26])
def test_level_shifts_are_told_from_seasons(make, is_season, n_months):
    t, right = np.arange(30 * n_months) / 360, []
    for rng in map(np.random.default_rng, range(12)):
        means = rng.normal(make(t, rng)).reshape(-1, 30).mean(axis=1)
        gain = _seasonal_deviance(t[::30], means, np.ones(n_months))
        right.append((gain > _LEAST_DEVIANCE) == is_season)
    assert sum(right) >= 11


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_not_forecast_to_recur(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"when": pd.date_range("2021-01-01", periods=730)})
    level = 10 * (np.arange(730) > 550 * rng.uniform(0.3, 0.7))
    model = exact().fit(X[:550], rng.normal(level)[:550])
    assert not model.cycle_names_
    assert rmse(model.predict(X[550:]), 10) < 2.5


@pytest.mark.parametrize("seed", range(3))
def test_a_peak_of_one_week_is_forecast(seed):
    when = pd.date_range("2018-01-01", periods=312, freq="W")
    X, signal = when.to_frame(False, "when"), 100 + 60 * (when.isocalendar().week == 51)
    y = np.random.default_rng(seed).normal(signal.to_numpy(float), 3)
    assert exact().fit(X[:260], y[:260]).predict(X[260:]).max() > 150


def test_a_time_zone_that_comes_or_goes_draws_a_warning():
    X, signal = hourly(20, "Asia/Tokyo")
    naive = X.assign(when=X.when.dt.tz_localize(None))
    for old, new in ((X, naive), (naive, X)):
        with pytest.warns(UserWarning, match="'when' has (a|no) time zone"):
            exact().fit(old, signal).predict(new)


def test_a_column_of_the_users_own_takes_the_place_of_its_cycle(rng):
    X, signal = hourly(40)
    X["price"] = rng.normal(size=160).repeat(6)
    own = {"h": X.when.dt.hour, "name": X.when.dt.day_name()}
    for name, left in (("h", "weekday"), ("name", "hour")):
        model = exact().fit(X.assign(**{name: own[name]}), rng.normal(signal, 0.3))
        assert model.cycle_names_ == [f"when ({left})"]


def test_a_trend_that_has_turned_is_not_followed_far(rng):
    when = pd.date_range("2020-01-01", periods=900)
    level = np.interp(range(900), [0, 150, 300, 600], [0, 6, 0, 6]) + np.sin(
        np.arange(900) / 50
    ) * (np.arange(900) < 600)
    X, weekly = when.to_frame(False, "when"), 2.0 * (when.day_of_week == 0)
    model = exact(link="identity").fit(X[:600], rng.normal(level + weekly, 0.2)[:600])
    found = (model.predict(X) - weekly)[[599, 899]]
    assert abs(found[1] - found[0]) < 1


@pytest.mark.slow
def test_a_long_series_does_not_learn_its_weather(rng):
    when = pd.date_range("1950-01-01", periods=26_000)
    signal = 2 * np.cos(2 * np.pi * when.day_of_year.to_numpy() / 365.25)
    X, y = when.to_frame(False, "when"), signal + serial_noise(rng, 26_000, 0.7)
    assert rmse(exact().fit(X, y).predict(X), signal) < 0.08


def test_missing_dates_and_classes(rng):
    X, signal = hourly(60)
    X.loc[::10, "when"], signal[::10] = pd.NaT, 0
    y = rng.random(len(X)) < expit(signal - 3)
    model = DEChebyshevClassifier(random_state=0).fit(X, y)
    assert rmse(model.predict_proba(X)[:, 1], expit(signal - 3)) < 0.07


def test_gradients_and_sensitivities_are_those_of_the_date(rng):
    X, signal = hourly(30)
    X["x"] = rng.uniform(-3, 3, len(X))
    model = exact(link="identity").fit(X, rng.normal(signal + X.x, 0.1))
    new = X[5:700:7].assign(when=lambda X: X.when + timedelta(minutes=20))
    ends = [
        model.predict(new.assign(when=new.when + timedelta(seconds=s))) for s in (-1, 1)
    ]
    assert_allclose(model.gradient(new)[:, 0], np.diff(ends, axis=0)[0] / 2, 1e-4, 1e-9)
    shares = np.array([signal.var(), 3]) / (signal.var() + 3)
    assert_allclose(model.sobol_indices().first_order, shares, atol=0.02)


def test_settings_take_the_place_of_cycles(rng):
    X, signal = hourly(20)
    y = rng.normal(signal, 0.1)
    for settings in (
        {"periodic": {"when": None}},
        {"monotonic_cst": [1]},
        {"degree": 3},
    ):
        with warnings.catch_warnings(action="ignore"):
            assert not exact(max_terms=20, **settings).fit(X, y).cycle_names_
    model = exact(periodic={"when": timedelta(days=7)}).fit(X, y)
    assert model.effect_names_ == ["when"]
    assert_allclose(model.predict(X + timedelta(weeks=900)), model.predict(X))
    straight = exact({"when": 1}).fit(X, y)
    assert straight.cycle_names_
    assert straight.term_degrees_[:, 0].max() <= 1
    with pytest.raises(ValueError, match="cannot follow the cycles"):
        straight.to_polynomial()
