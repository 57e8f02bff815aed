"""The penalised GLM, against refitting, the textbook and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, TweedieRegressor

from skde._weights import (
    GAUSSIAN,
    Constraint,
    Design,
    PenalizedGLM,
    Prober,
    Problem,
    choose_method,
    family_of,
    family_of_classes,
    under_link,
)
from skde.losses import LogLoss, Tweedie

TIGHT = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.mark.parametrize("power", [None, 1, 1.5, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_problem_with_a_link_is_a_generalised_linear_model(power, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(200, 3)), rng.dirichlet(np.ones(200))
    mean = np.exp(X @ [1, -0.5, 0])
    if power is None:
        loss, family, y = LogLoss(), family_of_classes(2), 1 * (rng.poisson(mean) > 0)
        peer = LogisticRegression(**TIGHT)
    else:
        loss, family = Tweedie(power), family_of(Tweedie.link, power)
        y = rng.gamma(2, mean) if power == 2 else 1.0 * rng.poisson(mean)
        peer = TweedieRegressor(power=power, alpha=0, **TIGHT)
    design = np.column_stack([np.ones(200), X])
    method = choose_method(loss, Prober(y, weights))
    method = under_link(method, family)
    w = method.solve(method.prepare(Problem(design, y, weights, loss, Constraint())))
    # Such weights leave the default penalty no say.
    peer.fit(X, y, 1e20 * weights)
    assert_allclose(w, np.append(peer.intercept_, peer.coef_), atol=1e-7)


def rows(rng, n_rows):
    X = rng.uniform(-1, 1, (n_rows, 2))
    return np.c_[np.ones(n_rows), X, X.prod(axis=1)], rng.normal(size=n_rows)


@pytest.mark.parametrize("alpha", [0.01, 1e-12], ids=["Cholesky", "QR"])
@pytest.mark.parametrize("n_units", [3, 20, 60])
def test_left_out_errors_are_those_of_refitting(n_units, alpha, rng):
    (A, y), penalties = rows(rng, 60), alpha * np.arange(4)
    weights, units = rng.dirichlet(np.ones(60)), np.arange(60) % n_units
    expected = np.empty(60)
    for out in units == np.c_[:n_units]:
        weighted = A[~out].T * weights[~out]
        w = np.linalg.solve(weighted @ A[~out] + np.diag(penalties), weighted @ y[~out])
        expected[out] = y[out] - A[out] @ w
    glm = PenalizedGLM(GAUSSIAN, Design.of(A), y, weights).fit(penalties)
    assert_allclose((glm.score + glm.optimism(units))[0], expected)


def test_a_ridge_has_the_textbook_coefficients_covariance_and_leverages(rng):
    (A, y), penalties = rows(rng, 50), 0.1 * np.arange(4)
    glm = PenalizedGLM(GAUSSIAN, Design.of(A), y, np.full(50, 0.02)).fit(penalties)
    covariance = np.linalg.inv(A.T @ A / 50 + np.diag(penalties))
    hat = A @ covariance @ A.T / 50
    assert_allclose(glm.roots[0] @ glm.roots[0].T, covariance)
    assert_allclose(glm.coef[0], covariance @ A.T @ y / 50)
    assert_allclose(glm.leverages(glm.whitened()), hat.diagonal())
    assert 1 + glm.edf.sum() == pytest.approx(hat.trace())


def test_left_out_log_odds_are_near_those_of_refitting(rng):
    A, noise = rows(rng, 200)
    y, weights = 1.0 * (2 * A[:, 1] > noise), np.full(200, 0.005)
    glm = PenalizedGLM(family_of_classes(2), Design.of(A), y, weights).fit(np.zeros(4))
    peer, changes = LogisticRegression(fit_intercept=False, **TIGHT), []
    for i in range(20):
        # Such weights leave the peer's penalty no say.
        peer.fit(A, y, sample_weight=1e12 * (np.arange(200) != i))
        changes.append(glm.eta[0, i] - peer.coef_[0] @ A[i])
    assert_allclose(glm.optimism(np.arange(200))[0, :20], changes, rtol=0.1)


@pytest.mark.parametrize("twins", [1.0, 1e-4], ids=["apart", "nearly repeated"])
def test_a_large_hessian_is_rounded_only_where_that_is_harmless(rng, twins):
    A = np.c_[np.ones(2000), rng.normal(size=(2000, 80))]
    A[:, 2] = A[:, 1] + twins * A[:, 2]
    y, penalties = A @ rng.normal(size=81) + rng.normal(size=2000), np.full(81, 1e-6)
    glm = PenalizedGLM(GAUSSIAN, Design.of(A), y, np.full(2000, 1 / 2000))
    glm.fit(penalties)
    solver = np.linalg.solve(A.T @ A + np.diag(2000 * penalties), A.T)
    assert glm.is_single == (twins == 1)
    assert_allclose(glm.eta[0], A @ solver @ y, atol=1e-4)
    assert_allclose(glm.leverages(glm.whitened()), np.vecdot(A, solver.T), 1e-4)
