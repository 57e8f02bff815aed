"""The effects that the Chebyshev defaults recover, against EBM and a spline GAM."""

import warnings

import known_shapes
import numpy as np
import pygam
from arena import CACHE
from interpret.glassbox import ExplainableBoostingClassifier as EBMClassifier
from interpret.glassbox import ExplainableBoostingRegressor as EBMRegressor
from joblib import Parallel, delayed
from pygam.distributions import Distribution
from report import print_table
from scipy.stats import gmean

N_SEEDS = 20
#: Its default interactions made its shapes no better overall, in ten times the time.
EBM = {"interactions": 0, "n_jobs": 1, "random_state": 0}
OBJECTIVES = {
    "normal": "rmse",
    "counts": "poisson_deviance",
    "amounts": "gamma_deviance",
    "claims": "tweedie_deviance:variance_power=1.5",
}


class TweedieDistribution(Distribution):
    """That of power 1.5, which pyGAM lacks."""

    def __init__(self):
        super().__init__(name="tweedie", scale=None)

    def V(self, mu, weights=1):
        return mu**1.5 / weights

    def deviance(self, y, mu, scaled=True, weights=1):
        deviance = 4 * weights * (np.sqrt(y) - np.sqrt(mu)) ** 2 / np.sqrt(mu)
        return deviance / self.scale if scaled else deviance

    def log_pdf(self, y, mu, weights=1):
        return -self.deviance(y, mu, weights=weights) / 2

    def sample(self, mu):
        raise NotImplementedError


def ebm(case):
    if case.kind == "classes":
        model = EBMClassifier(**EBM).fit(case.X, case.y)
        return lambda X: model.predict_proba(X)[:, 1]
    model = EBMRegressor(objective=OBJECTIVES[case.kind], **EBM)
    return model.fit(case.X, case.y, sample_weight=case.weights).predict


def gam(case):
    """A spline or a factor for each column, with the penalty from a grid search."""
    levels = {c: np.unique(case.X[c]) for c in case.X.select_dtypes(exclude="number")}

    def coded(X):
        codes = {c: known.searchsorted(X[c]) for c, known in levels.items()}
        return X.assign(**codes).to_numpy(float)

    terms = pygam.terms.TermList(
        *((pygam.f if c in levels else pygam.s)(j) for j, c in enumerate(case.X))
    )
    distribution, link = {
        "normal": ("normal", "identity"),
        "classes": ("binomial", "logit"),
        "counts": ("poisson", "log"),
        "amounts": ("gamma", "log"),
        "claims": (TweedieDistribution(), "log"),
    }[case.kind]
    model = pygam.GAM(terms, distribution=distribution, link=link)
    grid = {"lam": np.logspace(-2, 5, 8), "progress": False}
    model.gridsearch(coded(case.X), case.y, weights=case.weights, **grid)
    return lambda X: model.predict_mu(coded(X))


@CACHE.cache
def measure_peer(peer, name, seed):
    case = known_shapes.FAMILIES[name](np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):
        return known_shapes.shape_error(case, {"EBM": ebm, "GAM": gam}[peer](case))


def over_seeds(function, *arguments):
    jobs = (delayed(function)(*arguments, seed) for seed in range(N_SEEDS))
    return np.array(Parallel(n_jobs=-1)(jobs))


def main():
    figures = []
    for name in known_shapes.FAMILIES:
        errors, n_false, covered = over_seeds(known_shapes.measure, name).T
        peers = [over_seeds(measure_peer, peer, name) for peer in ("EBM", "GAM")]
        ratios = [gmean(errors / each) for each in peers]
        figures.append([*ratios, max(ratios), n_false.mean(), covered.mean()])
    figures = np.array(figures)
    overall = [*gmean(figures[:, :3]), *figures[:, 3:].mean(axis=0)]
    rows = [
        [name, *(f"{value:.2f}" for value in values[:4]), f"{values[4]:.1%}"]
        for name, values in zip(
            [*known_shapes.FAMILIES, "**all**"], [*figures, overall], strict=True
        )
    ]
    header = ["family", "EBM", "GAM", "the better", "false interactions", "coverage"]
    print_table("The error of the shapes, as a ratio to each peer's", header, rows)
