"""Blends reach the optimum that an independent solver finds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, minimize
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.metrics import mean_poisson_deviance
from sklearn.preprocessing import scale
from support import (
    minimax_optimum,
    pinball_optimum,
    predictions,
    probabilities,
    simplex_least_squares,
)

from skde import DEBlendClassifier, DEBlendRegressor, DEStackingRegressor
from skde.losses import Huber, Quantile, Trimmed, Tweedie, get_loss

both_losses = pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
every_constraint = pytest.mark.parametrize(
    "constraint", ["convex", "nonnegative", "free"]
)


def optimum(P, y, loss):
    if loss == "absolute_error":
        return pinball_optimum(P, y, 1, 1)
    return np.mean((P @ simplex_least_squares(P, y) - y) ** 2)


@pytest.fixture(scope="module", params=["synthetic", "boston", "wine_red"])
def ten_members(request):
    if request.param == "synthetic":
        return predictions(500, 10)
    X, y = request.getfixturevalue("load")(request.param, 500)
    models = [
        linear_model.Ridge(),
        neighbors.KNeighborsRegressor(),
        tree.DecisionTreeRegressor(max_depth=5, random_state=0),
        linear_model.HuberRegressor(max_iter=1000),
        linear_model.LinearRegression(),
        neighbors.KNeighborsRegressor(20),
        ensemble.ExtraTreesRegressor(15, random_state=0),
        ensemble.RandomForestRegressor(10, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=40, random_state=0),
        svm.SVR(),
    ]
    members = [(f"m{i}", model) for i, model in enumerate(models)]
    return DEStackingRegressor(members).fit(scale(X), y).oof_predictions_, y


@both_losses
@pytest.mark.parametrize("n_members", [3, 10])
@pytest.mark.parametrize("optimizer", ["de", "pso"])
@pytest.mark.slow
def test_search_alone_on_every_seed(ten_members, optimizer, n_members, loss):
    P, y = ten_members[0][:, :n_members], ten_members[1]
    assert np.count_nonzero(simplex_least_squares(P, y)) > 1
    blend = DEBlendRegressor(loss, optimizer=optimizer, polish=False)
    worst = max(blend.set_params(random_state=s).fit(P, y).loss_ for s in range(20))
    is_hard = (optimizer, n_members, loss) == ("pso", 10, "absolute_error")
    assert worst == pytest.approx(optimum(P, y, loss), rel=1e-4 if is_hard else 1e-5)


@both_losses
@pytest.mark.parametrize("optimizer", ["de", "pso", "exact"])
@pytest.mark.parametrize("shape", [(400, 3), (400, 50), (400, 200), (30, 50)])
def test_polish(loss, optimizer, shape):
    P, y = predictions(*shape)
    P += 0.5
    blend = DEBlendRegressor(loss, optimizer=optimizer, random_state=0).fit(P, y)
    assert blend.loss_ == pytest.approx(optimum(P, y, loss), rel=1e-9)


def test_search_is_real():
    P, y = predictions(300, 10)
    blend = DEBlendRegressor(max_iter=30, tol=0, random_state=0).fit(P, y)
    assert blend.loss_curve_[0] > blend.loss_curve_[-1] > blend.loss_ * (1 + 1e-9)


@every_constraint
@pytest.mark.parametrize("settings", [{"optimizer": "exact"}, {"polish": False}])
@pytest.mark.parametrize("loss", ["absolute_error", "mape", Quantile(0.9), "max_error"])
def test_linear_programmes(constraint, settings, loss):
    P, y = predictions()
    P[:, 3] = 2 * P[:, 0] - y  # Only a negative weight can use this member.
    intercept = constraint != "convex" or isinstance(loss, Quantile)
    if loss == "max_error":
        P[:, 3] += P[:, 1] - P[:, 2]
        best = minimax_optimum(P, y, constraint, intercept)
    else:
        P[:, 3] += np.sin(np.arange(300))
        slopes = {"absolute_error": (1, 1), "mape": (1 / y, 1 / y)}.get(
            loss, (0.9, 0.1)
        )
        best = pinball_optimum(P, y, *slopes, constraint, intercept)
    blend = DEBlendRegressor(loss, constraint=constraint, random_state=0, **settings)
    blend.fit(P, y)
    assert blend.loss_ == pytest.approx(
        best, rel=1e-5 if "polish" in settings else 1e-9
    )
    assert blend.loss_curve_[-1] == pytest.approx(blend.loss_, rel=1e-10)


@pytest.mark.parametrize("constraint", ["convex", "free"])
@pytest.mark.slow
def test_working_sets_are_exact(constraint):
    P, y = predictions(10_500, 3)
    arguments = constraint, constraint == "free"
    for loss, best in [
        ("absolute_error", pinball_optimum(P, y, 1, 1, *arguments)),
        ("max_error", minimax_optimum(P, y, *arguments)),
    ]:
        blend = DEBlendRegressor(loss, constraint=constraint, random_state=0).fit(P, y)
        assert blend.loss_ == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize(("constraint", "low"), [("nonnegative", 0), ("free", -np.inf)])
@pytest.mark.parametrize("polish", [True, False])
def test_least_squares_with_intercept(constraint, low, polish):
    P, y = predictions(5000)
    P[:, 3] = 2 * P[:, 0] - y + P[:, 3] / 10
    design = np.column_stack([np.ones(len(y)), P])
    best = lsq_linear(design, y, ([-np.inf, *[low] * 4], np.inf), method="bvls").x
    blend = DEBlendRegressor(constraint=constraint, polish=polish, random_state=0)
    blend.fit(P, y)
    assert_allclose(
        [blend.intercept_, *blend.coef_], best, atol=1e-9 if polish else 1e-2
    )
    assert (best[-1] < 0) == (constraint == "free")


def local_simplex_optimum(objective, n):
    return minimize(
        objective,
        np.full(n, 1 / n),
        method="SLSQP",
        bounds=[(0, 1)] * n,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    ).fun


@pytest.mark.parametrize("loss", [Huber(1, 0.3), "poisson", Tweedie(1.5), Tweedie(3)])
def test_smooth_losses(loss):
    P, y = predictions()
    P[:, 3] = 2 * P[:, 0] - y
    best = local_simplex_optimum(lambda w: 1e4 * get_loss(loss)(y, P @ w), 4) / 1e4
    blend = DEBlendRegressor(loss, optimizer="exact").fit(P, y)
    assert blend.loss_ == pytest.approx(best, rel=1e-6)
    assert blend.loss_ <= best * (1 + 1e-10)
    assert blend.coef_[3] == 0


def test_poisson_when_a_good_member_goes_negative(rng):
    x = rng.normal(size=500)
    y = rng.poisson(np.exp(x - 1))
    P = np.column_stack([0.6 + 0.6 * x, np.full(500, y.mean())])
    # Without a floor, the best weight is that at which the lowest prediction is zero.
    edge = (1 - 1e-9) * y.mean() / (y.mean() - P[:, 0].min())
    blend = DEBlendRegressor("poisson").fit(P, y)
    assert blend.loss_ < 0.9 * get_loss("poisson")(y, P @ [edge, 1 - edge])
    assert blend.loss_ == pytest.approx(get_loss("poisson")(y, blend.predict(P)))
    floor = blend.predict([[-1, -1]])[0]
    raised = np.maximum(P, [floor, 0])
    best = local_simplex_optimum(lambda w: mean_poisson_deviance(y, raised @ w), 2)
    assert blend.loss_ == pytest.approx(best, rel=1e-6)
    for optimizer in ("de", "exact"):
        with pytest.raises(ValueError, match="positive predictions"):
            DEBlendRegressor("poisson", optimizer=optimizer).fit(P - 9, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["log_loss", "brier"])
@pytest.mark.parametrize("settings", [{"optimizer": "exact"}, {"polish": False}])
def test_probability_losses(n_classes, loss, settings):
    P, y = probabilities(n_classes)
    by_member = P.reshape(300, 3, -1).swapaxes(1, 2).squeeze()
    best = local_simplex_optimum(lambda w: get_loss(loss)(y, by_member @ w), 3)
    blend = DEBlendClassifier(loss, calibrate=False, random_state=0, **settings).fit(
        P, y
    )
    assert blend.loss_ == pytest.approx(best, rel=1e-7)


def test_log_loss_keeps_a_member_that_few_rows_need():
    y = np.arange(20_000) % 2
    sure = y.astype(float)
    sure[0] = 1
    blend = DEBlendClassifier(optimizer="exact", calibrate=False)
    blend.fit(np.column_stack([sure, np.full(len(y), 0.5)]), y)
    assert blend.coef_[1] == pytest.approx(2 / len(y), rel=1e-6)


@pytest.mark.parametrize("loss", ["roc_auc", "average_precision"])
def test_rank_losses_match_a_fine_grid(loss):
    P, y = probabilities(2, n_members=2)
    best = min(get_loss(loss)(y, P @ [w, 1 - w]) for w in np.linspace(0, 1, 101))
    assert DEBlendClassifier(loss, shrinkage=0, random_state=0).fit(P, y).loss_ <= best


def test_trimmed_ignores_shifted_rows():
    P, _ = predictions()
    P[:, 3] += 30
    y = P @ [0.5, 0.3, 0.2, 0] + 30 * (np.arange(300) < 100)
    blend = DEBlendRegressor(Trimmed(0.4), random_state=0).fit(P, y)
    assert_allclose(blend.coef_, [0.5, 0.3, 0.2, 0], atol=1e-9)
