"""Generated tables whose true effects are known, on the scale of their link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde.losses import Tweedie

FAMILIES = {}
N_POINTS, N_BACKGROUND = 40, 200
LOSSES = {
    "normal": "squared_error",
    "counts": "poisson",
    "amounts": "gamma",
    "claims": Tweedie(1.5),
}


@dataclass
class Case:
    #: "classes", or a key of ``LOSSES``.
    kind: str
    X: pd.DataFrame
    #: The linear predictor of a frame.
    truth: Callable
    y: np.ndarray
    weights: np.ndarray | None
    #: The names of the real interactions.
    interactions: tuple = ()

    def link(self, predictions):
        links = {"normal": np.asarray, "classes": logit}
        return links.get(self.kind, np.log)(predictions)


def family(name):
    def register(function):
        FAMILIES[name] = function
        return function

    return register


def draw(rng, kind, X, truth, noise=1.0, interactions=()):
    """``noise`` is a standard deviation, of y or of a claim's logarithm."""
    eta, weights = np.asarray(truth(X)), None
    if kind == "normal":
        y = rng.normal(eta, noise)
    elif kind == "classes":
        y = 1 * (rng.random(len(X)) < expit(eta))
    elif kind == "amounts":
        y = rng.gamma(noise**-2, noise**2 * np.exp(eta))
    else:
        weights = rng.uniform(0.05, 1, len(X))
        y = rng.poisson(weights * np.exp(eta))
        if kind == "claims":
            y = np.array([rng.lognormal(-(noise**2) / 2, noise, k).sum() for k in y])
        y = y / weights
    return Case(kind, X, truth, y, weights, interactions)


def normal(rng, n_rows, n_columns, correlation=0.0):
    """Columns a, b, c and so on. Neighbours have this correlation."""
    places = np.arange(n_columns)
    covariance = correlation ** np.abs(places[:, None] - places)
    values = rng.multivariate_normal(0 * places, covariance, n_rows, method="cholesky")
    return pd.DataFrame(values, columns=list("abcdefghijklmnopqrst"[:n_columns]))


def uniform(rng, n_rows, n_columns, correlation=0.0):
    return normal(rng, n_rows, n_columns, correlation).apply(ndtr)


def four_curves(X):
    """Those of Gu and Wahba (1991), of which the fourth is zero."""
    humps = 0.2 * X.c**11 * (10 * (1 - X.c)) ** 6 + 1e4 * X.c**3 * (1 - X.c) ** 10
    return 2 * np.sin(np.pi * X.a) + np.exp(2 * X.b) + humps


def gentle(X):
    return (
        np.tanh(1.5 * X.a) + 0.5 * X.b - 0.2 * X.c**2 + 0.3 * np.logaddexp(0, 2 * X.d)
    )


def policies(rng, n_rows):
    X = uniform(rng, n_rows, 4, 0.4)
    return pd.DataFrame(
        {
            "age": (18 + 65 * X.a).round(),
            "power": 40 + 160 * X.b,
            "car_age": (20 * X.c).round(),
            "area": rng.choice(list("ABCDE"), n_rows, p=[0.35, 0.3, 0.2, 0.1, 0.05]),
            "distance": np.exp(8 + 2 * X.d),
        }
    )


def tariff(X):
    by_age = 1.1 * np.exp((18 - X.age) / 8) + ((X.age - 50) / 45) ** 2
    by_area = X.area.map({"A": -0.2, "B": 0, "C": 0.1, "D": 0.3, "E": 0.5})
    return by_age + by_area + 0.004 * X.power + 0.2 * np.log(X.distance) - 4.3


@family("Gu and Wahba's curves")
def independent(rng):
    return draw(rng, "normal", uniform(rng, 400, 4), four_curves, 2)


@family("the same, correlated at 0.8")
def correlated(rng):
    return draw(rng, "normal", uniform(rng, 1000, 4, 0.8), four_curves, 2)


@family("four of twelve columns")
def sparse(rng):
    return draw(rng, "normal", normal(rng, 1000, 12, 0.5), gentle)


@family("columns correlated at 0.95")
def nearly_repeated(rng):
    return draw(rng, "normal", normal(rng, 2000, 5, 0.95), gentle, 0.5)


@family("skewed columns")
def skewed(rng):
    def truth(X):
        return np.log(X.a) + 0.3 * X.b - 2 * X.c / (1 + X.c)

    return draw(rng, "normal", np.exp(normal(rng, 1000, 5, 0.4)), truth)


@family("a step and a kink")
def rough(rng):
    def truth(X):
        return 1.0 * (X.a > 0.6) + 3 * np.abs(X.b - 0.4) + X.c

    return draw(rng, "normal", uniform(rng, 1500, 5, 0.3), truth, 0.7)


@family("one real interaction")
def interacting(rng):
    def truth(X):
        return gentle(X) + 0.5 * X.a * X.e

    return draw(rng, "normal", normal(rng, 1500, 6, 0.3), truth, 1, ("a & e",))


@family("counts")
def counts(rng):
    return draw(rng, "counts", normal(rng, 2000, 6, 0.5), lambda X: 0.5 * gentle(X))


@family("claim frequency")
def frequency(rng):
    return draw(rng, "counts", policies(rng, 10_000), tariff)


@family("claim amounts")
def severity(rng):
    return draw(rng, "amounts", policies(rng, 2000), lambda X: 9 + tariff(X))


@family("heavy-tailed claims")
def pure_premium(rng):
    return draw(rng, "claims", policies(rng, 10_000), tariff, 1.2)


@family("even classes")
def classes(rng):
    return draw(rng, "classes", normal(rng, 2000, 8, 0.5), gentle)


@family("a class of 3%")
def rare_class(rng):
    return draw(rng, "classes", normal(rng, 6000, 6, 0.5), lambda X: gentle(X) - 4.4)


def fit(case, **settings):
    if case.kind == "classes":
        model = DEChebyshevClassifier(random_state=0, **settings)
    else:
        model = DEChebyshevRegressor(loss=LOSSES[case.kind], random_state=0, **settings)
    return model.fit(case.X, case.y, sample_weight=case.weights)


def points(column):
    """Return values that split a column into parts of equal probability."""
    ranks = (np.arange(N_POINTS) + 0.5) / N_POINTS * len(column)
    return np.sort(column.to_numpy())[ranks.astype(int)]


def partial_dependence(function, X, name):
    rows = X[:N_BACKGROUND].iloc[np.tile(np.arange(N_BACKGROUND), N_POINTS)]
    rows = rows.assign(**{name: points(X[name]).repeat(N_BACKGROUND)})
    return np.reshape(np.asarray(function(rows)), (N_POINTS, -1)).mean(axis=1)


def shape_error(case, predict):
    """Return the root of the summed squared errors of the centred main effects."""

    def error(X):
        return case.link(predict(X)) - case.truth(X)

    return np.sqrt(sum(partial_dependence(error, case.X, c).var() for c in case.X))


def coverage(case, model):
    """Return the share of the true shapes within their 95% bands.

    Columns that have no true effect are left out, since they are easily covered.
    """
    X, hits = case.X, []
    for j, name in enumerate(X):
        truth = partial_dependence(case.truth, X, name)
        if np.ptp(truth) > 1e-9:
            rows = X[:N_POINTS].assign(**{name: points(X[name])})
            values = model.model_.schema.transform(rows)[:, [j]]
            effect, errors = model.inference_.effect((j,), values, 0)
            misses = effect - truth
            hits.append(np.abs(misses - misses.mean()) <= 1.96 * errors)
    return np.mean(hits)


def measure(name, seed, **settings):
    """Return the shapes' error, the false interactions, and the bands' coverage."""
    case = FAMILIES[name](np.random.default_rng(seed))
    model = fit(case, **settings)

    def predict(X):
        is_classes = case.kind == "classes"
        return model.predict_proba(X)[:, 1] if is_classes else model.predict(X)

    found = {each for each in model.effect_names_ if " & " in each}
    n_false = len(found - set(case.interactions))
    return shape_error(case, predict), n_false, coverage(case, model)
