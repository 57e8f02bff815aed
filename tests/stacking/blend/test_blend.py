import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from support import classifiers, predictions, probabilities, regressors

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
)
from skde.losses import Huber, Quantile

every_loss = pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "max_error", "mape", "poisson"]
)


@every_loss
@pytest.mark.parametrize("optimizer", ["de", "exact"])
def test_useless_and_perfect_members(loss, optimizer):
    P, y = predictions()
    blend = DEBlendRegressor(loss, optimizer=optimizer, random_state=0)
    P[:, 0] = y + 3 * (P[:, 1] - y)
    assert blend.fit(P[:, :2], y).coef_.tolist() == [0, 1]
    P[:, 2] = y
    assert blend.fit(P, y).coef_.tolist() == [0, 0, 1, 0]


@every_loss
def test_duplicates_share_their_weight(loss):
    P, y = predictions(n_members=3)
    a, b, c = DEBlendRegressor(loss, random_state=0).fit(P, y).coef_
    for seed in range(3):
        blend = DEBlendRegressor(loss, random_state=seed).fit(P[:, [0, 1, 0, 2]], y)
        assert_allclose(blend.coef_, [a / 2, b, a / 2, c], atol=1e-8)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", Huber(scale=0.5)])
@pytest.mark.parametrize("polish", [True, False])
def test_one_absurd_member_does_no_harm(loss, polish, rng):
    P, y = predictions()
    best = DEBlendRegressor(loss).fit(P, y).loss_
    P = np.column_stack([P, 1e12 * rng.normal(size=300)])
    blend = DEBlendRegressor(loss, polish=polish, random_state=0).fit(P, y)
    assert blend.loss_ <= best * (1 + 1e-6)


@pytest.mark.parametrize("constraint", ["nonnegative", "free"])
def test_one_wild_prediction_does_not_stall_newton(constraint):
    P, y = predictions()
    blend = DEBlendRegressor(Huber(scale=0.5), optimizer="exact", constraint=constraint)
    best = blend.fit(P, y).loss_
    assert blend.fit(np.c_[P, np.r_[1e12, y[1:]]], y).loss_ <= best * (1 + 1e-6)


def test_fixed_shrinkage():
    P, y = predictions()
    plain = DEBlendRegressor().fit(P, y).coef_
    assert_allclose(
        DEBlendRegressor(shrinkage=0.3).fit(P, y).coef_, 0.7 * plain + 0.075
    )
    mean = DEBlendRegressor(shrinkage=1, constraint="free").fit(P, y)
    assert_allclose(mean.predict(P), P.mean(axis=1) + np.mean(y - P.mean(axis=1)))


def test_auto_shrinkage_follows_the_evidence(rng):
    truth = rng.normal(size=100)
    similar = truth[:, None] + 0.3 * rng.normal(size=(100, 20))
    blend = DEBlendRegressor(shrinkage="auto")
    assert blend.fit(similar, truth + rng.normal(size=100)).shrinkage_ >= 0.7
    similar[:, 1:] += 5
    assert blend.fit(similar, truth).shrinkage_ == 0


def test_auto_constraint_leaves_convex_only_on_evidence():
    P, y = predictions(1000)
    blend = DEBlendRegressor(constraint="auto")
    assert (
        blend.fit(P, P.mean(axis=1) + np.sin(np.arange(1000))).constraint_ == "convex"
    )
    assert blend.fit(P / 2, y).constraint_ == "nonnegative"
    P[:, 3] = 2 * P[:, 0] - y
    assert blend.fit(P, y).constraint_ == "ridge"


@pytest.mark.parametrize("shrinkage", [0, 0.5, "auto"])
def test_quantile_blend_covers(shrinkage):
    P, y = predictions(6000)
    blend = DEBlendRegressor(Quantile(0.9), shrinkage=shrinkage).fit(P[:3000], y[:3000])
    assert np.mean(y[3000:] <= blend.predict(P[3000:])) == pytest.approx(0.9, abs=0.02)
    assert blend.coef_.sum() == pytest.approx(1)


def test_blends_serve_scikit_learns_stacks(regression, classification):
    theirs = StackingRegressor(regressors(), DEBlendRegressor()).fit(*regression)
    ours = DEStackingRegressor(regressors()).fit(*regression)
    assert_allclose(theirs.final_estimator_.coef_, ours.weights_)
    theirs = StackingClassifier(classifiers(), DEBlendClassifier()).fit(*classification)
    ours = DEStackingClassifier(classifiers()).fit(*classification)
    X = classification[0]
    assert_allclose(theirs.predict_proba(X), ours.predict_proba(X))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda P: P - 0.5, "must hold probabilities"),
        (lambda P: P / 2, "sum to one"),
        (lambda P: P[:, 1:], "8 columns"),
    ],
)
def test_only_probabilities_are_blended(spoil, cause):
    P, y = probabilities(3)
    with pytest.raises(ValueError, match=cause):
        DEBlendClassifier().fit(spoil(P), y)


def test_classifier_weights_must_be_convex():
    with pytest.raises(ValueError, match="would not give probabilities"):
        DEBlendClassifier(constraint="free").fit(*probabilities(2))


def test_classes_that_y_lacks():
    P, y = probabilities(3)
    blend = DEBlendClassifier(calibrate=False).fit(
        P[y != 1], y[y != 1], classes=[0, 1, 2]
    )
    assert_array_equal(blend.classes_, [0, 1, 2])
    mixed = np.tensordot(P.reshape(300, 3, 3), blend.coef_, (1, 0))
    assert_allclose(blend.predict_proba(P), mixed)


def test_warning_only_when_nothing_finishes_the_search():
    P, y = predictions(300, 10)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        short = DEBlendRegressor(max_iter=5, polish=False, random_state=0).fit(P, y)
    assert short.loss_ == pytest.approx(short.loss_curve_[-1])
    assert DEBlendRegressor(max_iter=5).fit(P, y).loss_ < short.loss_


def test_both_columns_of_binary_probabilities_draw_a_warning():
    P, y = probabilities(2)
    with pytest.warns(UserWarning, match="sum to one in pairs"):
        DEBlendClassifier().fit(np.stack([1 - P, P], axis=2).reshape(300, -1), y)


@pytest.mark.parametrize("calibrate", [False, True])
def test_step_losses_are_guarded_by_default(calibrate):
    P, y = probabilities(2, n_rows=27)
    blend = DEBlendClassifier("roc_auc", calibrate=calibrate, random_state=0)
    guarded = blend.fit(P, y).coef_
    plain = blend.set_params(shrinkage=0).fit(P, y).coef_
    smooth = DEBlendClassifier(optimizer="exact", calibrate=calibrate).fit(P, y).coef_
    assert_allclose(guarded, (plain + smooth) / 2)


def test_step_loss_on_many_rows_stops_at_its_noise():
    P, y = probabilities(2, n_rows=12_000, n_members=8)
    blend = DEBlendClassifier("roc_auc", shrinkage=0, random_state=0).fit(P, y)
    smooth = DEBlendClassifier().fit(P, y).predict_proba(P)[:, 1]
    assert blend.n_iter_ < 30
    assert -blend.loss_ >= roc_auc_score(y, smooth) - 1e-12
