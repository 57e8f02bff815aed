"""Generated regression tables, awkward in the ways that real ones are.

A family takes a NumPy generator and returns a ``Case``. Its test rows come from
units that training has not seen.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import StandardScaler

from skde import DEChebyshevRegressor

N_TEST = 2000
FAMILIES = {}


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    fit_params: dict = field(default_factory=dict)


def family(name):
    def register(function):
        FAMILIES[name] = function
        return function

    return register


def normal(rng, n_train, n_columns):
    """Return enough standard normal rows to train and to test."""
    return rng.normal(size=(n_train + N_TEST, n_columns))


def trend(rng, X):
    """Return a random linear effect of the columns, with unit variance."""
    effect = (X / X.std(axis=0)) @ rng.normal(size=X.shape[1])
    return effect / effect.std()


def split(X, y, n_train, **fit_params):
    return Case(X[:n_train], y[:n_train], X[n_train:], y[n_train:], fit_params)


def linear(rng, X, n_train, noise=0.5, **fit_params):
    return split(X, rng.normal(trend(rng, X), noise), n_train, **fit_params)


def take(case, rows):
    return Case(case.X[rows], case.y[rows], case.X_test, case.y_test)


@family("five copies of each row")
def copies(rng):
    return take(linear(rng, normal(rng, 100, 5), 100, 1), np.arange(100).repeat(5))


@family("bootstrap resample")
def bootstrap(rng):
    return take(linear(rng, normal(rng, 200, 6), 200, 1), rng.integers(200, size=200))


@family("repeated measurements")
def repeated(rng):
    units = linear(rng, normal(rng, 80, 6), 80, 0.8)
    case = take(units, np.arange(80).repeat(rng.integers(2, 9, 80)))
    case.y = rng.normal(case.y, 0.3)
    case.y_test = rng.normal(case.y_test, 0.3)
    return case


@family("groups with jittered X")
def jittered_groups(rng):
    groups = np.r_[np.arange(60).repeat(8), 60 + np.arange(N_TEST)]
    X = normal(rng, 60, 5)[groups]
    X = rng.normal(X, 0.1)
    shared = rng.normal(0, 0.8, 60 + N_TEST)[groups]
    return split(X, rng.normal(trend(rng, X) + shared, 0.3), 480, groups=groups[:480])


@family("few large groups")
def large_groups(rng):
    """Six sites: three columns vary within a site, and two describe it."""
    groups = np.r_[np.arange(6).repeat(80), 6 + np.arange(N_TEST) // 10]
    sites = rng.normal(size=(groups.max() + 1, 3))[groups]
    within = rng.uniform(-2, 2, (len(groups), 3)) + 0.3 * sites[:, :1]
    y = np.sin(2 * within[:, 0]) + 0.5 * within[:, 1]
    y += 0.3 * sites[:, 0] + 0.5 * sites[:, 2]
    X = np.c_[within, sites[:, :2]]
    return split(X, rng.normal(y, 0.3), 480, groups=groups[:480])


@family("recency weights")
def recency(rng):
    weights = rng.uniform(0.95, 0.98) ** np.arange(600)[::-1]
    return linear(rng, normal(rng, 600, 5), 600, 1, sample_weight=weights)


@family("one dominant weight")
def dominant_weight(rng):
    weights = np.r_[100.0, np.ones(199)]
    return linear(rng, normal(rng, 200, 5), 200, sample_weight=weights)


@family("log-normal weights")
def survey_weights(rng):
    weights = rng.lognormal(0, 1.5, 300)
    return linear(rng, normal(rng, 300, 5), 300, 1, sample_weight=weights)


@family("precision weights")
def precision_weights(rng):
    noise = 0.5 * rng.lognormal(0, 0.8, 200 + N_TEST)
    weights = noise[:200] ** -2
    return linear(rng, normal(rng, 200, 5), 200, noise, sample_weight=weights)


@family("pure noise on 20 rows")
def pure_noise(rng):
    return split(normal(rng, 20, 5), rng.normal(size=20 + N_TEST), 20)


@family("weak signal on 30 rows")
def weak_signal(rng):
    return linear(rng, normal(rng, 30, 5), 30, 2)


@family("wide and sparse")
def wide_sparse(rng):
    X = normal(rng, 80, 300)
    return split(X, rng.normal(trend(rng, X[:, rng.permutation(300)[:5]]), 0.5), 80)


@family("wide with latent factors")
def wide_dense(rng):
    factors = normal(rng, 80, 6)
    X = rng.normal(factors @ rng.normal(size=(6, 200)), 2)
    return split(X, rng.normal(trend(rng, factors), 0.4), 80)


@family("spectra")
def spectra(rng):
    """Four broad bands on a skewed baseline. The target is one band's amount."""
    n_rows, wavelength = 140 + N_TEST, np.linspace(0, 1, 100)
    centres, widths = rng.uniform(0.1, 0.9, (4, 1)), rng.uniform(0.06, 0.2, (4, 1))
    bands = np.exp(-0.5 * ((wavelength - centres) / widths) ** 2)
    amounts = rng.gamma(3, 0.05, (n_rows, 4))
    baseline = rng.lognormal(0, 0.6, (n_rows, 1))
    tilt = rng.normal(0.3, 0.05, (n_rows, 1))
    X = rng.normal(amounts @ bands + baseline * (1 + tilt * wavelength), 0.001)
    return split(X, rng.normal(100 * amounts[:, 0], 2), 140)


@family("covariate shift on a trend")
def shift(rng):
    X = normal(rng, 200, 4)
    X[200:] += 2 * rng.choice([-1, 1], 4)
    return split(X, rng.normal(X @ rng.normal(0, 0.5, 4), 0.5), 200)


@family("1% of cells are 1e6")
def wild_cells(rng):
    X = normal(rng, 400, 5)
    y = rng.normal(trend(rng, X), 0.5)
    return split(np.where(rng.random(X.shape) < 0.01, 1e6, X), y, 400)


@family("one wild test value")
def wild_test_value(rng):
    case = linear(rng, normal(rng, 200, 5), 200)
    case.X_test[0, rng.integers(5)] = 9999
    return case


@family("log-normal columns, linear effect")
def lognormal_linear(rng):
    return linear(rng, np.exp(normal(rng, 200, 5)), 200)


@family("log-normal columns, log effect")
def lognormal_log(rng):
    logs = normal(rng, 200, 5)
    return split(np.exp(1.5 * logs), rng.normal(trend(rng, logs), 0.5), 200)


@family("heavy-tailed X")
def heavy_columns(rng):
    return linear(rng, rng.standard_t(2.5, (200 + N_TEST, 5)), 200)


@family("heavy-tailed noise")
def heavy_noise(rng):
    X = normal(rng, 200, 5)
    return split(X, trend(rng, X) + 0.5 * rng.standard_t(2.5, len(X)), 200)


@family("noise that grows with a feature")
def growing_noise(rng):
    X = normal(rng, 200, 5)
    return linear(rng, X, 200, 0.5 * np.exp(0.7 * X[:, 0]))


@family("zero-inflated columns")
def zero_inflated(rng):
    X = rng.exponential(size=(200 + N_TEST, 8))
    return linear(rng, X * (rng.random(X.shape) < rng.uniform(0.05, 0.4, 8)), 200)


@family("rare one-hot levels")
def rare_levels(rng):
    X = normal(rng, 200, 3)
    frequency = np.arange(1, 41) ** -1.3
    levels = rng.choice(40, len(X), p=frequency / frequency.sum())
    y = trend(rng, X) + rng.normal(0, 0.7, 40)[levels]
    one_hot = levels[:, None] == np.unique(levels[:200])
    return split(np.c_[X, one_hot], rng.normal(y, 0.5), 200)


@family("replicated factorial")
def factorial(rng):
    """Three runs of each corner and the centre; tested anywhere in the box."""
    runs = np.array([*product([-1, 1], repeat=4), [0] * 4]).repeat(3, axis=0)
    X = np.r_[runs, rng.uniform(-1, 1, (N_TEST, 4))]
    pairs = X[:, :2] * X[:, 1:3]
    y = X @ rng.normal(size=4) + pairs @ rng.normal(0, 0.7, 2)
    return split(X, rng.normal(y, 0.5), len(runs))


@family("Likert columns with copies")
def likert(rng):
    """Few possible answers, so that rows coincide; one question is there twice."""
    attitude = normal(rng, 300, 1)
    X = np.clip(np.round(3.4 + 0.9 * attitude + 0.6 * normal(rng, 300, 4)), 1, 5)
    return split(np.c_[X, X[:, 0]], rng.normal(attitude[:, 0], 0.8), 300)


@family("near-collinear columns")
def collinear(rng):
    X = normal(rng, 100, 3).repeat(3, axis=1)
    return linear(rng, rng.normal(X, 0.01), 100)


@family("skewed target")
def skewed_target(rng):
    X = normal(rng, 300, 5)
    return split(X, rng.lognormal(0.6 * trend(rng, X), 0.6), 300)


@family("small counts")
def counts(rng):
    X = normal(rng, 200, 6)
    return split(X, rng.poisson(np.exp(0.5 * trend(rng, X) - 0.5)).astype(float), 200)


@family("outliers in the training target")
def wild_targets(rng):
    case = linear(rng, normal(rng, 200, 5), 200)
    case.y[:4] += rng.normal(0, 10, 4)
    return case


@family("mixed units and a constant")
def mixed_units(rng):
    case = linear(rng, normal(rng, 100, 6), 100)
    scales, offsets = np.logspace(-6, 6, 6), [0, 1, 300, 2020, 0, 1.7e9]
    case.X, case.X_test = (
        np.c_[X * scales + offsets, np.ones(len(X))] for X in (case.X, case.X_test)
    )
    return case


@family("shares that add up to one")
def shares(rng):
    return linear(rng, rng.dirichlet(np.full(6, 0.5), 100 + N_TEST), 100)


@family("a fill value of -999")
def fill_value(rng):
    X = normal(rng, 400, 5)
    y = rng.normal(trend(rng, X), 0.5)
    X[rng.random(len(X)) < 0.1, 0] = -999
    return split(X, y, 400)


@family("a linear mean under gamma noise")
def gamma_noise(rng):
    X = np.exp(normal(rng, 150, 5))
    return split(X, (1 + X[:, :2] @ [2, 1]) * rng.gamma(10, 0.1, len(X)), 150)


@family("dates with correlated errors")
def serial_errors(rng):
    """The test rows have the same dates, and errors of their own."""
    days, mean = np.arange(200).astype("M8[D]")[:, None], np.linspace(0, 2, 200)
    errors = lfilter([0.6], [1, -0.8], rng.normal(size=(11, 250)))[:, 50:]
    return split(np.tile(days, (11, 1)), (mean + errors).ravel(), 200)


@family("years of one person, with groups")
def panel(rng):
    groups = np.r_[np.arange(150).repeat(4), 150 + np.arange(N_TEST)]
    X = normal(rng, 150, 5)[groups]
    X[:600, 0] += np.tile(np.arange(4) / 10, 150)
    y = rng.normal(0.5 * trend(rng, X) + rng.normal(size=150 + N_TEST)[groups], 0.7)
    return split(X, y, 600, groups=groups[:600])


@family("an additive truth in 20 columns")
def additive(rng):
    X = normal(rng, 400, 20)
    return split(X, rng.normal(trend(rng, np.tanh(X))), 400)


def ratio(name, seed):
    """Return our test RMSE over the better of scaled ridge's and the mean's."""
    case = FAMILIES[name](np.random.default_rng(seed))
    weights = case.fit_params.get("sample_weight")
    model = DEChebyshevRegressor(random_state=0).fit(case.X, case.y, **case.fit_params)
    X, X_test = case.X.astype(float), case.X_test.astype(float)
    scaler = StandardScaler().fit(X, sample_weight=weights)
    ridge = RidgeCV(np.logspace(-3, 5, 17))
    ridge.fit(scaler.transform(X), case.y, sample_weight=weights)
    ours, *peers = (
        root_mean_squared_error(case.y_test, predicted)
        for predicted in (
            model.predict(case.X_test),
            ridge.predict(scaler.transform(X_test)),
            np.full(len(case.y_test), np.average(case.y, weights=weights)),
        )
    )
    return ours / min(peers)
