"""A stored covariance is small, and gives the standard errors of the whole one."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import fits_noise

from skde import DEChebyshevRegressor
from skde.chebyshev.inference import Covariance, Inference


def independent(rng):
    X = rng.uniform(-1, 1, (1500, 6))
    return X, rng.normal(np.sin(X.sum(axis=1)), 0.1), {"degree": 5}


def collinear(rng):
    X = rng.normal(size=(1500, 1)) + 1e-3 * rng.normal(size=(1500, 6))
    return X, rng.normal(X[:, 0] ** 2, 0.1), {"degree": 5, "alpha": 1e-14}


def noiseless_curve(rng):
    X = rng.uniform(-1, 1, (1500, 1))
    return X, 1 / (1 + 2500 * X[:, 0] ** 2), {"degree": 300, "alpha": 0}


def fit_whole_and_stored(make, rng, monkeypatch):
    X, y, settings = make(rng)
    whole, store = [], Covariance.stored

    def keep(self, *arguments):
        whole.append(self)
        return store(self, *arguments)

    monkeypatch.setattr(Covariance, "stored", keep)
    model = DEChebyshevRegressor(max_interaction=5, optimizer="exact", **settings)
    model.fit(X, y)
    return X, whole[0], model


@pytest.mark.parametrize("make", [independent, collinear, noiseless_curve])
@fits_noise
def test_standard_errors_are_those_of_the_whole_matrix(make, rng, monkeypatch):
    X, whole, model = fit_whole_and_stored(make, rng, monkeypatch)
    assert len(whole.root) > 300
    stored = Covariance.load(model.inference_.covariances[0])
    for rows in (X[1::7], rng.uniform(-1, 1, (200, X.shape[1])), 5 * X[:200]):
        design = whole.expansion(model.model_).design(rows)
        expected = np.linalg.norm(design @ whole.root, axis=1)
        errors = np.sqrt(stored.variances_of(design)) / expected - 1
        assert np.sqrt(np.mean(errors**2)) < 0.05


def test_a_pickle_grows_with_the_terms_and_not_their_square(rng):
    X, y, _ = independent(rng)
    for degree in (5, 6):
        model = DEChebyshevRegressor(degree, max_interaction=6, optimizer="exact")
        size = len(pickle.dumps(model.fit(X, y)))
        assert size < 60_000 + 400 * len(model.coef_)


@fits_noise
def test_a_diagonal_counts_as_its_columns_of_the_root_would(rng):
    X, y = rng.normal(size=(200, 2)), rng.normal(size=200)
    model = DEChebyshevRegressor(3, max_interaction=2, optimizer="exact").fit(X, y)
    part = Covariance.load(model.inference_.covariances[0])
    diagonal = rng.random(10) * (np.arange(10) > 3)
    root = rng.normal(size=(10, 4)) * (diagonal == 0)[:, None]
    found = []
    for each in (
        part._replace(root=root, diagonal=diagonal),
        part._replace(root=np.c_[root, np.diag(np.sqrt(diagonal))]),
    ):
        fields = model._inference | {"covariances": [each.stored(model.model_, X)]}
        inference = Inference(model.model_, **fields)
        errors = inference.standard_errors(X)[:, 0], inference.effect((0, 1), X, 0)[1]
        found.append(np.r_[*errors, each.coef_variances])
    assert_allclose(*found, rtol=1e-6)
