"""Blends of many members: ridge weights, the prior, pruning and the summary."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, mean_squared_error
from support import predictions, probabilities, regressors

from skde import DEBlendClassifier, DEBlendRegressor, DEStackingRegressor
from skde.losses import Quantile


def shared_errors(seed, n_rows, n_members):
    """Return near twins, whose common error only negative weights can cancel."""
    rng = np.random.default_rng(seed)
    truth, common = rng.normal(size=(2, n_rows, 1))
    own = 0.1 * rng.normal(size=(n_rows, n_members))
    P = truth + common * rng.uniform(0.5, 1, n_members) + own
    return P, truth[:, 0] + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", [{}, {"polish": False}, {"optimizer": "exact"}])
def test_ridge_is_scikit_learns_around_the_convex_weights(seed, settings):
    P, y = shared_errors(seed, 200, 30)
    blend = DEBlendRegressor(constraint="ridge", random_state=0, **settings).fit(P, y)
    convex = DEBlendRegressor().fit(P, y).predict(P)
    scaled = P / (P - y[:, None]).std(axis=0)
    expected = convex + Ridge(blend.alpha_).fit(scaled, y - convex).predict(scaled)
    assert_allclose(blend.predict(P), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_ridge_needs_its_search():
    P, y = shared_errors(0, 200, 30)
    blend = DEBlendRegressor(constraint="ridge", polish=False, random_state=0)
    assert 1.2 * blend.fit(P, y).loss_ < blend.set_params(max_iter=1).fit(P, y).loss_


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "poisson", Quantile(0.8)])
def test_ridge_under_other_losses_ignores_units(loss):
    P, y = (10 + part for part in shared_errors(0, 200, 10))
    blend = DEBlendRegressor(loss, constraint="ridge", random_state=0)
    coef = blend.fit(P, y).coef_
    assert blend.cv_loss_ < 0.9 * DEBlendRegressor(loss).fit(P, y).cv_loss_
    # Under a penalty, the interior-point solver settles weights to about 1e-6.
    assert_allclose(blend.fit(1e6 * P, 1e6 * y).coef_, coef, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_auto_takes_ridge_when_members_outnumber_rows(seed):
    P, y = shared_errors(seed, 2080, 120)
    blend = DEBlendRegressor(constraint="auto", random_state=0).fit(P[:80], y[:80])
    assert blend.constraint_ == "ridge"
    # The noise alone gives 0.09, and convex weights over 0.3.
    assert mean_squared_error(y[80:], blend.predict(P[80:])) < 0.15


@pytest.mark.parametrize("odd", [lambda y: y, np.ones_like, lambda y: 1e12 * y[::-1]])
def test_ridge_with_a_perfect_constant_or_absurd_member(odd):
    P, y = predictions()
    blend = DEBlendRegressor(constraint="ridge", random_state=0)
    assert blend.fit(np.c_[P, odd(y)], y).loss_ < 1.02 * blend.fit(P, y).loss_


def test_a_classifier_refuses_ridge():
    with pytest.raises(ValueError, match="'ridge' would not give probabilities"):
        DEBlendClassifier(constraint="ridge").fit(*probabilities(2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["log_loss", "f1", "roc_auc"])
def test_weak_members_do_not_dilute_a_good_one(seed, loss):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 6000, 1))
    P = expit(np.c_[1.5 * a + 2 * b, a + 0.1 * rng.normal(size=(6000, 99))])
    y = rng.random(6000) < P[:, 0]
    blend = DEBlendClassifier(loss, random_state=0).fit(P[:1000], y[:1000])
    ours = log_loss(y[1000:], blend.predict_proba(P[1000:]))
    assert ours < 1.02 * log_loss(y[1000:], P[1000:, 0])
    assert blend.coef_[0] > 0.85


def test_the_prior_has_no_cliff_and_lets_a_member_go():
    P, y = probabilities(2, n_rows=10_001)
    P = np.c_[P, P[:, 0] ** 1.01, 1 - P[:, 0]]
    blend = DEBlendClassifier(optimizer="exact")
    fewer = blend.fit(P[:-1], y[:-1]).coef_
    assert_allclose(blend.fit(P, y).coef_, fewer, atol=5e-3)
    assert fewer[-1] == 0


@pytest.mark.parametrize(
    "constraint", ["convex", "nonnegative", "ridge", "free", "auto"]
)
@pytest.mark.parametrize("shrinkage", [None, 0.5, "auto"])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_max_members(constraint, shrinkage, n_targets):
    parts = [predictions(100, 8), shared_errors(0, 100, 8)][:n_targets]
    P = np.stack([P[:, [0, 0, *range(8)]] for P, _ in parts], axis=2).reshape(100, -1)
    Y = np.transpose([y for _, y in parts]).squeeze()
    settings = {"constraint": constraint, "shrinkage": shrinkage, "optimizer": "exact"}
    blend = DEBlendRegressor(max_members=3, **settings).fit(P, Y)
    coef = np.atleast_2d(blend.coef_)
    assert coef.shape == (n_targets, 10)
    assert 1 <= coef.any(axis=0).sum() <= 3
    assert len(blend.summary()) == 12


@pytest.mark.parametrize("loss", ["log_loss", "roc_auc", "accuracy"])
def test_max_members_of_a_classifier(loss):
    blend = DEBlendClassifier(loss, max_members=2, random_state=0)
    coef = blend.fit(*probabilities(3, n_members=6)).coef_
    assert (len(coef), np.count_nonzero(coef), coef.sum()) == (6, 2, pytest.approx(1))


def test_max_members_finds_the_true_ones(rng):
    P = rng.normal(size=(300, 40))
    y = P[:, [3, 17]] @ [0.4, 0.6] + 0.2 * rng.normal(size=300)
    blend = DEBlendRegressor(max_members=2).fit(P, y)
    assert_array_equal(np.flatnonzero(blend.coef_), [3, 17])


@pytest.mark.parametrize("n_rows", [200, 2000, 8000])
def test_cv_loss_has_the_optimism_of_least_squares(n_rows):
    gaps = []
    for rng in map(np.random.default_rng, range(10)):
        P, y = rng.normal(size=(n_rows, 19)), rng.normal(size=n_rows)
        blend = DEBlendRegressor(constraint="free", optimizer="exact").fit(P, y)
        gaps.append(blend.cv_loss_ - blend.loss_)
    # Mallows's C_p.
    assert np.mean(gaps) == pytest.approx(2 * 20 / n_rows, rel=0.25)


def test_summary_is_the_stacks(regression):
    stack = DEStackingRegressor(regressors(), random_state=0).fit(*regression)
    frame = pd.DataFrame(stack.oof_predictions_, columns=list(stack.named_estimators))
    ours, theirs = (
        pd.DataFrame(model.summary()).assign(fit_time=0)
        for model in (DEBlendRegressor().fit(frame, regression[1]), stack)
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_summary_names_members_of_several_columns():
    P, y = probabilities(3)
    columns = [f"{name}_{k}" for name in ("knn", "svm", "tree") for k in range(3)]
    summary = DEBlendClassifier().fit(pd.DataFrame(P, columns=columns), y).summary()
    assert [row["name"] for row in summary] == ["knn", "svm", "tree", "mean", "blend"]
