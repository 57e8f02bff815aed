from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber
from sklearn import metrics
from support import predictions, probabilities

from skde import DEBlendClassifier, DEBlendRegressor, DEChebyshevRegressor
from skde.losses import FunctionLoss, Huber, Quantile, Trimmed, Tweedie, get_loss


def huber_reference(y, p, sample_weight):
    return np.average(huber(0.6, y - p), weights=sample_weight)


def trimmed_reference(y, p, sample_weight):
    squares = np.repeat(
        (y - p) ** 2, 4 * (1 if sample_weight is None else sample_weight)
    )
    return np.sort(squares)[: len(squares) * 3 // 4].mean()


def max_reference(y, p, sample_weight):
    scales = 1 if sample_weight is None else sample_weight / sample_weight.max()
    return metrics.max_error(scales * y, scales * p)


@pytest.fixture(params=["unweighted", "weighted"])
def weights(request, rng):
    return rng.integers(0, 4, 300) if request.param == "weighted" else None


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("squared_error", metrics.mean_squared_error),
        ("absolute_error", metrics.mean_absolute_error),
        ("mape", metrics.mean_absolute_percentage_error),
        ("max_error", max_reference),
        ("poisson", metrics.mean_poisson_deviance),
        (Tweedie(1.5), partial(metrics.mean_tweedie_deviance, power=1.5)),
        (Tweedie(2), metrics.mean_gamma_deviance),
        (Tweedie(3), partial(metrics.mean_tweedie_deviance, power=3)),
        (Quantile(0.9), partial(metrics.mean_pinball_loss, alpha=0.9)),
        (Huber(2, scale=0.3), huber_reference),
        (Trimmed(0.25), trimmed_reference),
    ],
)
def test_regression_values(loss, reference, weights):
    P, y = predictions()
    expected = [reference(y, p, sample_weight=weights) for p in P.T]
    loss = get_loss(loss)
    assert_allclose([loss(y, p, weights) for p in P.T], expected, rtol=1e-10)
    if weights is None:
        assert_allclose(loss.evaluate(y, P.T, np.full(300, 1 / 300)), expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification_values(n_classes, weights):
    P, y = probabilities(n_classes, n_members=1)
    # Coarse values bring ties and exact zeros.
    full = np.round(5 * (np.hstack([1 - P, P]) if n_classes == 2 else P))
    full /= full.sum(axis=1, keepdims=True)
    p, labels = full[:, 1] if n_classes == 2 else full, full.argmax(axis=1)
    squares = ((full - np.eye(n_classes)[y]) ** 2).sum(axis=1)
    weighted = {"sample_weight": weights}
    average = "binary" if n_classes == 2 else "macro"
    expected = {
        "log_loss": metrics.log_loss(y, p, **weighted),
        "brier": np.average(squares, weights=weights) / (2 if n_classes == 2 else 1),
        "roc_auc": -metrics.roc_auc_score(y, p, multi_class="ovr", **weighted),
        "accuracy": -metrics.accuracy_score(y, labels, **weighted),
        "balanced_accuracy": -metrics.balanced_accuracy_score(y, labels, **weighted),
        "f1": -metrics.f1_score(y, labels, average=average, **weighted),
    }
    assert {n: get_loss(n)(y, p, weights) for n in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "name",
    [
        "r2",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "neg_mean_absolute_percentage_error",
        "neg_max_error",
        "neg_mean_poisson_deviance",
        "neg_mean_gamma_deviance",
    ],
)
def test_scorer_names_take_the_fast_path(name):
    P, y = predictions()
    blend = DEBlendRegressor(name, optimizer="exact").fit(P, y)
    assert blend.loss_ == pytest.approx(-metrics.get_scorer(name)(blend, P, y))
    assert blend.loss_curve_[-1] == pytest.approx(blend.loss_)


def squared_in_place(y_true, y_pred):
    y_true -= y_pred
    return np.mean(y_true**2)


@pytest.mark.parametrize(
    "loss",
    [
        squared_in_place,
        metrics.get_scorer("r2"),
        lambda estimator, X, y: -np.mean((estimator.predict(X) - y) ** 2),
    ],
)
@pytest.mark.parametrize("constraint", ["convex", "nonnegative", "free"])
def test_functions_and_scorers_reach_least_squares(loss, constraint):
    P, y = predictions(100, 3)
    exact = DEBlendRegressor(optimizer="exact", constraint=constraint).fit(P, y)
    blend = DEBlendRegressor(loss, constraint=constraint, max_iter=10, random_state=0)
    assert_allclose(blend.fit(P, y).predict(P), exact.predict(P), rtol=1e-6)


def test_function_gets_the_weights(rng):
    (P, y), weights = predictions(), rng.uniform(0, 3, 300)

    def total(y_true, y_pred, sample_weight):
        return sample_weight @ (y_true - y_pred) ** 2

    exact = DEBlendRegressor().fit(P, y, weights)
    blend = DEBlendRegressor(total, random_state=0).fit(P, y, weights)
    assert_allclose(blend.coef_, exact.coef_, atol=1e-6)
    assert blend.loss_ == pytest.approx(exact.loss_ * weights.sum())


def test_classifier_scorer_sees_real_labels():
    P, y = probabilities(2, 60)
    labels = np.array(["bad", "good"])[y]
    scorer = metrics.make_scorer(metrics.recall_score, pos_label="bad")
    blend = DEBlendClassifier(scorer, max_iter=60, shrinkage=0, random_state=0)
    assert blend.fit(P, labels).loss_ == -scorer(blend, P, labels)
    assert blend.loss_ <= blend.member_losses_.min()


@pytest.mark.parametrize("estimator", [DEBlendRegressor, DEChebyshevRegressor])
@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("mse", "loss must be one of"),
        (Huber, "instance"),
        ("log_loss", "not a regression loss"),
        (metrics.r2_score, "make_scorer"),
        (metrics.make_scorer(metrics.mean_squared_error), "greater_is_better"),
        (lambda y, p: y - p, "one number"),
        (Quantile(1), "quantile"),
        (Huber(0), "epsilon"),
        (Trimmed(0.6), "share"),
        (Tweedie(0.5), "power"),
        ("mape", "zero"),
        ("poisson", "non-negative"),
    ],
)
def test_unusable_losses(estimator, loss, cause):
    P, y = predictions(30)
    y[:2] = 0, -1
    with pytest.raises(ValueError, match=cause):
        estimator(loss=loss).fit(P, y)


@pytest.mark.parametrize(
    "loss", [lambda y, p: abs(y - p).max(), metrics.get_scorer("neg_max_error")]
)
def test_function_that_cannot_take_weights(loss):
    assert isinstance(get_loss(loss), FunctionLoss)
    with pytest.raises(ValueError, match="cannot take sample_weight"):
        DEBlendRegressor(loss).fit(*predictions(30), np.ones(30))


def test_losses_that_an_estimator_cannot_use():
    with pytest.raises(ValueError, match="needs positive predictions"):
        DEChebyshevRegressor(loss="poisson", link="identity").fit(*predictions(30))
    with pytest.raises(ValueError, match="needs a loss with a solver"):
        DEBlendRegressor("trimmed", optimizer="exact").fit(*predictions(30))
    with pytest.raises(ValueError, match="not a classification loss"):
        DEBlendClassifier("squared_error").fit(*probabilities(2))
    with pytest.raises(ValueError, match="make_scorer"):
        DEBlendClassifier(metrics.roc_auc_score).fit(*probabilities(2))


def test_candidates_outside_a_metrics_range_rank_last():
    P, y = predictions(50, 2)
    P[0, 1] = -1000
    blend = DEBlendRegressor("neg_mean_squared_log_error", random_state=0).fit(P, y)
    assert blend.member_losses_[1] == np.inf
    assert blend.loss_ <= metrics.mean_squared_log_error(y, P[:, 0])


def test_a_loss_makes_a_scorer():
    P, y = predictions()
    blend = DEBlendRegressor(Quantile(0.9)).fit(P, y)
    scorer = metrics.make_scorer(Quantile(0.9), greater_is_better=False)
    assert scorer(blend, P, y) == pytest.approx(-blend.loss_)


@pytest.mark.parametrize("labels", [[0, 1], [1, 2], [-1, 1]])
def test_f1_takes_scikit_learns_positive_class(labels):
    P, y = probabilities(2)
    y = np.array(labels)[y]
    blend = DEBlendClassifier("f1", random_state=0).fit(P, y)
    assert blend.loss_ == pytest.approx(-metrics.f1_score(y, blend.predict(P)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [1, 15])
def test_rank_metrics_of_a_population_with_and_without_ties(digits, weighted, rng):
    y, scores = rng.integers(2, size=200), rng.random((4, 200)).round(digits)
    weights = rng.dirichlet(np.ones(200)) if weighted else np.full(200, 1 / 200)
    for name in ("roc_auc", "average_precision"):
        metric = getattr(metrics, f"{name}_score")
        expected = [-metric(y, own, sample_weight=weights) for own in scores]
        assert_allclose(get_loss(name).evaluate(y, scores, weights), expected)
