"""Under "max_error", a weight scales its row's error."""

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from sklearn.base import clone
from support import minimax_optimum, predictions, regressors

from skde import DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor
from skde._weights import Convex, Prober, Problem, choose_method
from skde._weights._sampling import SampledObjective
from skde.losses import MaxError

every_route = pytest.mark.parametrize(
    ("settings", "rel"),
    [({"optimizer": "exact"}, 1e-7), ({}, 1e-7), ({"polish": False}, 1e-3)],
    ids=["exact", "polished", "search"],
)


def optimum(A, y, weights, constraint="convex"):
    scales = weights / weights.max()
    return minimax_optimum(scales[:, None] * A, scales * y, constraint)


def worst(y_true, y_pred, sample_weight):
    return np.max(sample_weight * np.abs(y_true - y_pred))


def assert_reaches(best, model, X, y, weights, rel):
    model.fit(X, y, sample_weight=weights)
    reached = worst(y, model.predict(X), weights) / weights.max()
    assert reached == pytest.approx(best, rel=rel)
    assert model.loss_ == pytest.approx(reached, rel=1e-7)
    # The search gets there too, and reports the same loss.
    assert model.loss_curve_[-1] == pytest.approx(best, rel=1e-3)


@every_route
@pytest.mark.parametrize("constraint", ["convex", "free"])
def test_blend(constraint, settings, rel, rng):
    (P, y), weights = predictions(), rng.choice([0, 0.3, 2, 50], 300)
    A = P if constraint == "convex" else np.column_stack([np.ones(300), P])
    blend = DEBlendRegressor("max_error", constraint=constraint, random_state=0)
    best = optimum(A, y, weights, constraint)
    assert_reaches(best, blend.set_params(**settings), P, y, weights, rel)
    assert_allclose(blend.member_losses_, [worst(y, p, weights) / 50 for p in P.T])


@every_route
def test_chebyshev(settings, rel):
    x = np.linspace(-1, 1, 200)
    y, weights = np.exp(3 * x), np.where(x < 0, 100.0, 1.0)
    model = DEChebyshevRegressor(
        5, alpha=0, scaling="minmax", loss="max_error", random_state=0, **settings
    )
    best = optimum(chebvander(x, 5), y, weights, "free")
    assert_reaches(best, model, x[:, None], y, weights, rel)


def test_stack(regression, rng):
    (X, y), weights = regression, rng.lognormal(size=150)
    stack = DEStackingRegressor(regressors(), loss="max_error", random_state=0)
    stack.fit(X, y, sample_weight=weights)
    assert stack.loss_ == pytest.approx(optimum(stack.oof_predictions_, y, weights))


@pytest.mark.parametrize("constraint", ["convex", "free"])
def test_search_on_a_sample_of_many_rows(constraint, rng):
    (P, y), weights = predictions(12_000, 3), rng.uniform(0.1, 3, 12_000)
    A = P if constraint == "convex" else np.column_stack([np.ones(len(y)), P])
    blend = DEBlendRegressor("max_error", constraint=constraint, random_state=0)
    assert_reaches(optimum(A, y, weights, constraint), blend, P, y, weights, 1e-7)


def test_a_sample_that_favours_the_worst_rows_keeps_their_scale(rng):
    (P, y), weights = predictions(12_000, 3), rng.uniform(0.1, 3, 12_000)
    shares, w = weights / weights.sum(), np.full(3, 1 / 3)
    method = choose_method(MaxError(), Prober(y, shares))
    problem = method.prepare(Problem(P, y, shares, method.loss, Convex(False)))
    sampled = SampledObjective(problem, method, method.space(problem, rng))
    sampled.focus(w)
    expected = worst(y, P @ w, weights) / weights.max()
    assert_allclose(sampled.objective(2000)(w[None]), expected)


@pytest.mark.parametrize(
    "model",
    [DEBlendRegressor(), DEChebyshevRegressor(1, alpha=0)],
    ids=["blend", "chebyshev"],
)
def test_a_users_form_is_solved_and_keeps_its_units(model, rng):
    (P, y), weights = predictions(100), rng.uniform(1, 9, 100)
    named, own = (
        clone(model).set_params(loss=loss, optimizer="exact").fit(P, y, weights)
        for loss in ("max_error", worst)
    )
    assert_allclose(own.predict(P), named.predict(P))
    assert own.loss_ == pytest.approx(worst(y, own.predict(P), weights))


def test_no_share_of_tight_rows_makes_outliers_forgiven():
    y = np.linspace(-1, 1, 100)
    for n_tight in range(100):
        weights = np.where(np.arange(100) < n_tight, 100.0, 1.0)
        weights /= weights.sum()
        assert (
            not choose_method(MaxError(), Prober(y, weights))
            .robustness(y, weights)
            .is_robust
        )
