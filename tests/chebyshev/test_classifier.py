"""The Chebyshev classifier, against logistic regression and known probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, get_scorer, log_loss
from support import fits_noise, shop

from skde import DEChebyshevClassifier
from skde.losses import Cost


def exact(*args, **settings):
    return DEChebyshevClassifier(*args, optimizer="exact", **settings)


def labelled(rng, n_rows, n_classes, rarity=0):
    """Return rows, their classes, and the true probabilities."""
    X = rng.uniform(-1, 1, (n_rows, 4))
    logits = np.c_[rarity + 0 * X[:, 0], 2 * np.sin(3 * X[:, 0]), 4 * X[:, 1] * X[:, 2]]
    if n_classes == 2:
        logits = np.c_[logits[:, 0], logits[:, 1:].sum(axis=1)]
    return (
        X,
        (logits + rng.gumbel(size=logits.shape)).argmax(axis=1),
        softmax(logits, 1),
    )


@pytest.mark.parametrize("settings", [{"optimizer": "exact"}, {}, {"polish": False}])
def test_a_linear_model_is_logistic_regression(classification, settings, rng):
    (X, y), weights = classification, rng.uniform(0.5, 2, 150)
    model = DEChebyshevClassifier(1, alpha=0, scaling="minmax", random_state=0)
    model.set_params(**settings).fit(X, y, weights)
    peer = LogisticRegression(tol=1e-12, max_iter=9999).fit(X, y, 1e12 * weights)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert model.loss_ == pytest.approx(
        log_loss(y, peer.predict_proba(X), sample_weight=weights)
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_probabilities_and_claims_hold_on_fresh_rows(n_classes):
    excess, claims = [], []
    for rng in map(np.random.default_rng, range(3)):
        X, y, truth = labelled(rng, 6000, n_classes)
        model = exact().fit(X[:1000], y[:1000])
        loss = log_loss(y[1000:], model.predict_proba(X[1000:]))
        excess.append(loss - log_loss(y[1000:], truth[1000:]))
        claims.append(loss / model.cv_loss_)
    assert max(excess) < 0.025
    assert gmean(claims) == pytest.approx(1, abs=0.06)


def test_a_raw_frame_with_text_labels(rng):
    X, signal = shop(rng, 3000)
    y = pd.Series(np.where(rng.random(3000) < expit(2 * signal - 2), "won", "lost"))
    model = exact().fit(X[:1500], y[:1500].astype("category"))
    assert model.classes_.tolist() == ["lost", "won"]
    assert np.abs(model.predict_proba(X)[:, 1] - expit(2 * signal - 2)).mean() < 0.04


@pytest.mark.parametrize("n_classes", [2, 5])
def test_classes_that_do_not_overlap(n_classes, rng):
    y = np.arange(300) % n_classes
    X = rng.normal(8 * np.eye(5)[y])
    model = exact().fit(X[:150], y[:150])
    assert log_loss(y[150:], model.predict_proba(X[150:])) < 0.02


@pytest.mark.slow
@fits_noise
def test_a_few_rows_that_happen_to_separate_make_no_certainty():
    losses = []
    for rng in map(np.random.default_rng, range(12)):
        X = rng.normal(size=(1012, 2))
        y = np.arange(1012) % 2
        X[:, 0] += 2 * y
        losses.append(log_loss(y, exact().fit(X[:12], y[:12]).predict_proba(X)))
    assert np.mean(losses) < 0.6


def test_a_class_of_one_row(rng):
    X, y, _ = labelled(rng, 150, 2)
    y[0] = 2
    probabilities = exact().fit(X, y).predict_proba(X)
    assert probabilities.min() > 0
    assert probabilities[:, 2].sum() == pytest.approx(1, abs=1e-4)


def test_a_table_of_counts_is_as_good_as_its_cases(rng):
    cells = pd.DataFrame({"town": list("abcdef") * 2})
    shares = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.2])
    won = rng.binomial(400, shares)
    model = exact().fit(cells, np.repeat([1, 0], 6), np.r_[won, 400 - won])
    assert_allclose(model.predict_proba(cells[:6])[:, 1], won / 400, atol=0.01)


@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [("balanced_accuracy", 2), ("f1", 2), ("balanced_accuracy", 3)],
)
def test_a_metric_on_labels_moves_only_the_decisions(loss, n_classes, rng):
    X, y, _ = labelled(rng, 9000, n_classes, rarity=3.5)
    plain, tuned = (
        DEChebyshevClassifier(loss=each, max_terms=30, random_state=0).fit(
            X[:1000], y[:1000]
        )
        for each in ("log_loss", loss)
    )
    assert_allclose(tuned.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    before, after = (get_scorer(loss)(m, X[1000:], y[1000:]) for m in (plain, tuned))
    assert after > before + 0.05
    assert tuned.loss_ == pytest.approx(-get_scorer(loss)(tuned, X[:1000], y[:1000]))


def test_costs_give_the_threshold_of_least_expected_cost(rng):
    X, y, _ = labelled(rng, 2000, 2, rarity=2)
    model = DEChebyshevClassifier(loss=Cost([[0, 1], [9, 0]]), random_state=0).fit(X, y)
    assert model.threshold_ == pytest.approx(0.1, abs=0.03)
    assert_array_equal(
        model.predict(X), model.predict_proba(X)[:, 1] > model.threshold_
    )
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


def test_brier_and_a_function_are_minimised(rng):
    X, y, _ = labelled(rng, 400, 2)

    def timid(y_true, y_prob):
        return np.mean(np.where(y_true, 1, 5) * (y_true - y_prob) ** 2)

    model = DEChebyshevClassifier(2, max_interaction=2, alpha=0, random_state=0)
    plain = model.fit(X, y).predict_proba(X)[:, 1]
    for loss, metric, gain in (("brier", brier_score_loss, 1e-4), (timid, timid, 0.05)):
        model.set_params(loss=loss).fit(X, y)
        assert model.loss_ == pytest.approx(metric(y, model.predict_proba(X)[:, 1]))
        assert model.loss_ < metric(y, plain) - gain


def test_brier_of_three_classes(rng):
    X, y, _ = labelled(rng, 200, 3)
    model = DEChebyshevClassifier(1, alpha=0, random_state=0)
    plain, own = (
        np.mean(
            (model.set_params(loss=loss).fit(X, y).predict_proba(X) - np.eye(3)[y]) ** 2
        )
        for loss in ("log_loss", "brier")
    )
    assert model.loss_ == pytest.approx(3 * own)
    assert own < plain


def test_monotone_odds(rng):
    X, y, _ = labelled(rng, 500, 2)
    model = DEChebyshevClassifier(monotonic_cst=[1, 0, 0, 0], random_state=0).fit(X, y)
    sweep = np.c_[np.linspace(-2, 2, 5000), np.zeros((5000, 3))]
    odds = model.decision_function(sweep)
    assert np.diff(odds).min() > -1e-12
    assert odds[3750] - odds[1250] > 2
    with pytest.raises(ValueError, match="monotonic_cst needs two classes"):
        model.fit(X, np.arange(500) % 3)


@pytest.mark.slow
@fits_noise
def test_groups_give_probabilities_for_new_groups():
    for rng in map(np.random.default_rng, range(3)):
        groups = np.r_[np.arange(60).repeat(8), 60:2060]
        traits = rng.normal(size=(2060, 4))
        X, y = (
            rng.normal(traits[groups], 0.05),
            (rng.logistic(traits[:, 0]) > 0)[groups],
        )
        grouped, blind = (
            log_loss(
                y[480:], exact().fit(X[:480], y[:480], groups=g).predict_proba(X[480:])
            )
            for g in (groups[:480], None)
        )
        assert grouped < min(0.7, blind)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a"] * 6, "one class"),
        (["a", "b", None] * 2, "missing"),
        (np.arange(6) / 7, "continuous"),
    ],
)
def test_bad_labels(y, cause):
    with pytest.raises(ValueError, match=cause):
        exact().fit(np.c_[:6], y)
