"""A metric that only resembles a built-in is fitted as what it is."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, make_scorer, mean_squared_error, roc_auc_score

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde.losses import AbsoluteError, Loss, SquaredError


def spread(y_true, y_pred):
    """Squared error, and a price on flat predictions."""
    flatness = max(0, 0.5 - y_pred.std() / y_true.std())
    return np.mean((y_true - y_pred) ** 2) + 10 * flatness


def quota(y_true, y_pred):
    return np.mean(y_true == y_pred) if y_pred.mean() >= 0.05 else 0.0


class Spread(Loss):
    def evaluate(self, y, predictions, weights):
        return np.array([spread(y, prediction) for prediction in predictions])


class SpreadSquares(SquaredError):
    evaluate = Spread.evaluate


def weak_signal(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, 10 + 0.35 * X[:, 0] + rng.normal(size=n_rows)


def rare_class(seed, n_rows=1000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, 1 * (rng.random(n_rows) < expit(0.7 * X[:, 0] - 2.5))


def stretched(X, y):
    """Return the loss of least squares, stretched until it is not too flat."""
    line = np.polyval(np.polyfit(X[:, 0], y, 1), X[:, 0]) - y.mean()
    return spread(y, y.mean() + line * max(1, 0.5 * y.std() / line.std()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings",
    [
        {"loss": spread},
        {"loss": spread, "degree": "auto"},
        {"loss": spread, "link": "log"},
        {"loss": make_scorer(spread, greater_is_better=False)},
        {"loss": Spread()},
        {"loss": SpreadSquares()},
    ],
)
def test_a_price_on_flat_predictions(settings, seed):
    X, y = weak_signal(seed)
    model = DEChebyshevRegressor(**{"degree": 1} | settings, random_state=0).fit(X, y)
    assert model.loss_ == pytest.approx(spread(y, model.predict(X)))
    assert model.loss_ < 1.02 * stretched(X, y)


@pytest.mark.parametrize("n_targets", [2, 12])
def test_one_weak_target_among_several(n_targets):
    X, y = weak_signal(0, 200)
    Y = np.column_stack([y + 3 * k * X[:, 0] for k in range(n_targets)][::-1])
    model = DEChebyshevRegressor(1, loss=spread, random_state=0).fit(X, Y)
    assert spread(y, model.predict(X)[:, -1]) < 1.02 * stretched(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("degree", [1, "auto"])
def test_a_quota_on_a_rare_class(degree, seed):
    X, y = rare_class(seed)
    model = DEChebyshevClassifier(degree, loss=make_scorer(quota), random_state=0)
    by_hand = quota(y, X[:, 0] > np.quantile(X[:, 0], 0.94))
    assert quota(y, model.fit(X, y).predict(X)) > by_hand - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [60_000, 110_000])
def test_a_quota_is_met_on_all_rows_and_not_on_a_sample(n_rows):
    X, y = rare_class(0, n_rows)
    model = DEChebyshevClassifier(loss=make_scorer(quota), random_state=0).fit(X, y)
    assert quota(y, model.predict(X)) > 0.87


@pytest.mark.parametrize(
    "metric",
    [
        lambda y, p: -np.mean(y * np.log(p) + (1 - y) * np.log1p(-p)),
        lambda y, p: np.mean(y != (p > 0.5)),
        lambda y, p: -p.argsort().argsort()[y == 1].mean() / len(y),
    ],
    ids=["log loss", "labels", "ranks"],
)
def test_a_price_on_flat_probabilities(metric):
    def loss(y_true, y_pred):
        return metric(y_true, y_pred) + 10 * max(0, 0.09 - y_pred.std())

    X, y = rare_class(0)
    plain = DEChebyshevClassifier(1, random_state=0).fit(X, y).predict_proba(X)[:, 1]
    model = DEChebyshevClassifier(1, loss=loss, random_state=0).fit(X, y)
    assert model.loss_ < metric(y, plain) + 0.02 < loss(y, plain)


@pytest.mark.filterwarnings("ignore:The model predicts no better")
def test_a_subclass_does_not_inherit_a_solver_for_other_values():
    class Fourth(AbsoluteError):
        def row_losses(self, y, predictions):
            return (y - predictions) ** 4

    X, y = weak_signal(0, 100)
    own, plain = (
        DEChebyshevRegressor(1, alpha=0, loss=loss, random_state=0).fit(
            X, np.exp(y - 9)
        )
        for loss in (Fourth(), lambda y, p: np.mean((y - p) ** 4))
    )
    assert own.loss_ == pytest.approx(plain.loss_)


@pytest.mark.parametrize("estimator", [DEChebyshevRegressor, DEChebyshevClassifier])
def test_a_metric_on_groups_is_refused(estimator):
    X, y = rare_class(0, 100)
    with pytest.raises(ValueError, match="only a blend or a stack"):
        estimator(loss=lambda y, p, groups: 0.0).fit(X, y, groups=np.arange(100) // 5)


def test_exact_refuses_a_mismatch_and_forgets_it():
    X, y = weak_signal(0)
    model = DEChebyshevRegressor(1, loss=spread, optimizer="exact")
    with pytest.raises(ValueError, match="differs from the built-in"):
        model.fit(X, y)
    assert not hasattr(model, "loss_")
    model.set_params(optimizer="auto", random_state=0).fit(X, y)
    assert model.set_params(optimizer="exact").fit(X, y + 3 * X[:, 0]).n_iter_ == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0, 1e-6, 1, 100])
@pytest.mark.parametrize(
    ("estimator", "name", "function"),
    [
        (DEChebyshevRegressor, "squared_error", mean_squared_error),
        (DEChebyshevClassifier, "log_loss", log_loss),
        (DEChebyshevClassifier, "roc_auc", lambda y, p: 1 - roc_auc_score(y, p)),
    ],
)
def test_a_true_twin_stays_one(estimator, name, function, noise, seed):
    X, y = weak_signal(seed, 100)
    y = X[:, 0] + noise * (y - 10)
    y = y > 0 if estimator is DEChebyshevClassifier else y
    own, named = (
        estimator(1, loss=loss, random_state=0).fit(X, y) for loss in (function, name)
    )
    np.testing.assert_array_equal(own.coef_, named.coef_)
