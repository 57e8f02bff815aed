"""Surrogates of seven simulators, and of a field, against the usual choices."""

import time
import warnings

import numpy as np
from joblib import Parallel, delayed
from report import print_table
from scipy.stats import gmean
from simulators import SIMULATORS, runs
from sklearn.decomposition import PCA
from surrogate_peers import SparseChaos, gaussian_process
from threadpoolctl import threadpool_limits

from skde import DEChebyshevRegressor

RUNS_PER_INPUT, SEEDS = (10, 30, 100), range(5)


def ours(domain):
    return DEChebyshevRegressor(domain=domain, random_state=0)


class ThroughPCA:
    def __init__(self, n_components):
        self.pca, self.model = PCA(n_components, random_state=0), ours((0, 1))

    def fit(self, X, Y):
        self.model.fit(X, self.pca.fit_transform(Y))

    def predict(self, X):
        return self.pca.inverse_transform(self.model.predict(X))


def assess(model, train, X, y):
    """Return the test RMSE over the target's spread, and the seconds of the fit."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        model.fit(*train)
        seconds = time.process_time() - start
    return np.sqrt(np.mean((model.predict(X) - y) ** 2) / y.var(axis=0).mean()), seconds


def measure(name, per_input, make):
    _, *domain = simulator = SIMULATORS[name]
    test, n_runs = runs(simulator, 5000, 99), per_input * len(domain[0])
    return gmean(
        [assess(make(domain), runs(simulator, n_runs, s), *test) for s in SEEDS]
    )


def compare_simulators():
    settings = [(name, size) for name in SIMULATORS for size in RUNS_PER_INPUT]
    models = ours, gaussian_process, SparseChaos
    jobs = (delayed(measure)(*each, make) for each in settings for make in models)
    errors, seconds = np.reshape(Parallel(n_jobs=-1)(jobs), (-1, 3, 2)).T
    ratios = np.vstack([errors[0] / errors[1:].min(axis=0), seconds[0] / seconds[1:]])
    rows = [
        [*each, *(f"{e:.1e}" for e in own), *(f"{r:.2g}" for r in ratio)]
        for each, own, ratio in zip(settings, errors.T, ratios.T, strict=True)
    ]
    for name, average in (("geometric mean", gmean), ("median", np.median)):
        rows.append([f"**{name}**", *[""] * 4, *(f"{average(r):.2g}" for r in ratios)])
    header = ["function", "runs per input", "ours", "GP", "chaos", "ours / the better"]
    header += ["time / GP", "time / chaos"]
    print_table("Test RMSE over the target's spread", header, rows)


def damped_wave(X):
    t, (height, decay, pitch, phase) = np.linspace(0, 1, 200), X.T[..., None]
    return (1 + height) * np.exp(-3 * decay * t) * np.sin((4 + 4 * pitch) * t + phase)


def compare_on_a_field():
    rng, rows = np.random.default_rng(0), []
    X, X_test = rng.random((200, 4)), rng.random((2000, 4))
    for noise in (0, 0.05):
        train, test = (
            (X, rng.normal(damped_wave(X), noise)),
            (X_test, damped_wave(X_test)),
        )
        own = np.array(assess(ours((0, 1)), train, *test))
        for count in (5, 10, 20):
            ratios = own / assess(ThroughPCA(count), train, *test)
            rows.append([noise, count, *(f"{r:.2f}" for r in ratios)])
    header = ["noise", "components", "RMSE", "time"]
    print_table("A field of 200 points, as a ratio to fits through PCA", header, rows)


def main():
    compare_simulators()
    compare_on_a_field()
