"""A classifier's calibrated probabilities, and the decisions learnt for a metric."""

import runpy
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold
from support import ROOT, classifiers

from skde import DEBlendClassifier, DEStackingClassifier
from skde.losses import F1, Cost, get_loss
from skde.optimize import LSHADE


def rare_classes(rng, shares, n_rows=22_000):
    """Return two members' columns, of which the first are true, and the labels."""
    n_classes = len(shares)
    y = rng.choice(n_classes, n_rows, p=shares)
    logits = 1.5 * rng.normal(1.5 * np.eye(n_classes)[y]) + np.log(shares)
    members = [softmax(a, axis=1) for a in (logits, rng.normal(logits))]
    return np.hstack([p[:, 1:] if n_classes == 2 else p for p in members]), y


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_values_are_scikit_learns(n_classes, weighted, rng):
    y, weights = (
        rng.integers(n_classes, size=300),
        rng.random(300) if weighted else None,
    )
    # Rounded, so that there are ties.
    P = rng.dirichlet(np.ones(n_classes), 300).round(1) + 1e-3 * np.arange(n_classes)
    P /= P.sum(axis=1, keepdims=True)
    labels, costs = P.argmax(axis=1), rng.normal(size=(n_classes, n_classes))
    scores, given = P[:, 1] if n_classes == 2 else P, {"sample_weight": weights}
    for loss, expected in [
        ("matthews_corrcoef", -metrics.matthews_corrcoef(y, labels, **given)),
        (
            "quadratic_kappa",
            -metrics.cohen_kappa_score(y, labels, weights="quadratic", **given),
        ),
        ("average_precision", -metrics.average_precision_score(y, scores, **given)),
        (Cost(costs), np.average(costs[y, labels], weights=weights)),
    ]:
        assert get_loss(loss)(y, P, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "loss", "positive"),
    [
        ((1, 2), F1(), 1),
        (("a", "b"), F1(), "a"),
        (("a", "b"), F1("b"), "b"),
        ((3, 7), F1(positive=1), 7),
    ],
)
def test_the_positive_label(labels, loss, positive, rng):
    y, p = np.array(labels)[1 * (rng.random(100) < 0.8)], rng.random(100)
    expected = metrics.f1_score(y, np.array(labels)[1 * (p > 0.5)], pos_label=positive)
    assert loss(y, p) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (F1("c"), "pos_label"),
        (Cost(np.eye(3)), "shape"),
        (Cost([[0, np.nan], [1, 0]]), "NaN"),
    ],
)
def test_bad_settings(loss, cause):
    with pytest.raises(ValueError, match=cause):
        DEBlendClassifier(loss).fit([[0.2], [0.7]], ["a", "b"])


@pytest.mark.parametrize("seed", range(4))
def test_a_cost_gives_the_textbook_threshold(seed):
    P, y = rare_classes(np.random.default_rng(seed), [0.9, 0.1], 4000)
    blend = DEBlendClassifier(Cost([[0, 1], [9, 0]]), random_state=seed).fit(P, y)
    assert blend.threshold_ == pytest.approx(0.1, abs=0.02)
    assert_array_equal(
        blend.predict(P), blend.predict_proba(P)[:, 1] > blend.threshold_
    )
    assert_array_equal(blend.predict(P), blend.decision_function(P) > 0)
    assert blend.loss_ == pytest.approx(
        np.array([[0, 1], [9, 0]])[y, blend.predict(P)].mean()
    )
    plain = DEBlendClassifier(random_state=seed).fit(P, y)
    assert_allclose(blend.predict_proba(P), plain.predict_proba(P), atol=1e-6)


def test_many_classes_reach_the_best_rule_only_if_the_search_moves(monkeypatch, rng):
    shares = np.array([0.6, 0.2, 0.1, 0.05, 0.03, 0.02])
    P, y = rare_classes(rng, shares)

    def shortfall(seed):
        blend = DEBlendClassifier("balanced_accuracy", random_state=seed).fit(
            P[:2000], y[:2000]
        )
        rules = (P[2000:, :6] / shares).argmax(axis=1), blend.predict(P[2000:])
        return np.subtract(
            *(metrics.balanced_accuracy_score(y[2000:], r) for r in rules)
        )

    assert max(map(shortfall, range(3))) < 0.01
    monkeypatch.setattr(LSHADE, "ask", lambda _, search: search.population.copy())
    assert np.mean(list(map(shortfall, range(3)))) > 0.02


def test_forty_classes(rng):
    shares = np.arange(1, 41) ** -1.2 / np.sum(np.arange(1, 41) ** -1.2)
    P, y = rare_classes(rng, shares, 16_000)
    blend = DEBlendClassifier("balanced_accuracy", random_state=0).fit(
        P[:4000], y[:4000]
    )
    best = metrics.balanced_accuracy_score(
        y[4000:], (P[4000:, :40] / shares).argmax(axis=1)
    )
    assert (
        metrics.balanced_accuracy_score(y[4000:], blend.predict(P[4000:]))
        > best - 0.015
    )


def mean_cost(y_true, y_pred):
    return np.array([[0, 1, 2], [5, 0, 1], [20, 3, 0]])[y_true, y_pred].mean()


@pytest.mark.parametrize(
    ("loss", "scorer"),
    [
        (
            Cost([[0, 1, 2], [5, 0, 1], [20, 3, 0]]),
            make_scorer(mean_cost, greater_is_better=False),
        ),
        ("matthews_corrcoef", make_scorer(metrics.matthews_corrcoef)),
        (
            "quadratic_kappa",
            make_scorer(metrics.cohen_kappa_score, weights="quadratic"),
        ),
    ],
)
def test_a_scorer_gives_its_built_ins_model(loss, scorer, rng):
    P, y = rare_classes(rng, [0.7, 0.2, 0.1], 600)
    named, own = (
        DEBlendClassifier(each, random_state=0).fit(P, y) for each in (loss, scorer)
    )
    assert_allclose(own.class_offsets_, named.class_offsets_, atol=1e-3)
    assert own.loss_ == pytest.approx(named.loss_)


@pytest.mark.slow
def test_any_other_scorer_on_labels_gets_its_best_threshold(rng):
    P, y = rare_classes(rng, [0.95, 0.05], 800)
    f3 = partial(metrics.fbeta_score, beta=3)
    blend = DEBlendClassifier(make_scorer(f3), random_state=0).fit(P, y)
    p = blend.predict_proba(P)[:, 1]
    assert f3(y, blend.predict(P)) > max(f3(y, p >= cut) for cut in p[y == 1]) - 0.01


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.5, 0.3, 0.2]])
def test_calibration_undoes_a_distortion(shares, rng):
    P, y = rare_classes(rng, shares)
    true = np.c_[1 - P[:, 0], P[:, 0]] if len(shares) == 2 else P[:, :3]
    bent = softmax(2 * np.log(true) + np.arange(len(shares)), axis=1)
    X = bent[:, 1:] if len(shares) == 2 else bent
    assert np.abs(DEBlendClassifier().fit(X, y).predict_proba(X) - true).mean() < 0.015
    assert_allclose(
        DEBlendClassifier(calibrate=False).fit(X, y).predict_proba(X), bent, atol=1e-15
    )


def test_no_class_gets_probability_zero():
    y = np.arange(50) % 2
    blend = DEBlendClassifier().fit(1.0 * y[:, None], y)
    assert 1e-5 < blend.predict_proba([[0.0], [1.0]]).min() < 0.05


def test_a_stack_decides_and_prints_scores():
    X, rare = make_classification(900, 6, weights=[0.9], class_sep=0.5, random_state=0)
    y = np.where(rare, "fraud", "ok")
    stack, plain = (
        DEStackingClassifier(classifiers(), loss=loss, random_state=0).fit(X, y)
        for loss in ("f1", "log_loss")
    )
    assert stack.threshold_ > 0.6
    assert np.sum(stack.predict(X) == "fraud") > np.sum(plain.predict(X) == "fraud")
    assert "score" in str(stack.summary())
    assert stack.summary()[-1]["score"] == -stack.summary()[-1]["loss"] > 0.2
    assert "score" not in str(plain.summary())


@pytest.mark.parametrize(
    "costs", [[[0, 10, 1], [10, 0, 1], [1, 1, 0]], [[0, 1, 20], [1, 0, 1], [20, 1, 0]]]
)
def test_a_safe_label_is_chosen_as_by_least_expected_cost(costs, rng):
    P, y = rare_classes(rng, [0.4, 0.3, 0.3])
    blend = DEBlendClassifier(Cost(costs), random_state=0).fit(P[:2000], y[:2000])
    ours, best = (
        np.array(costs)[y, labels].mean()
        for labels in (blend.predict(P), (P[:, :3] @ costs).argmin(axis=1))
    )
    assert ours < 1.02 * best


def test_folds_that_lack_a_class_do_not_spoil_the_probabilities():
    X, y = make_classification(1300, n_informative=5, n_classes=3, random_state=0)
    rows = y[:300].argsort()
    stack = DEStackingClassifier(classifiers(), cv=KFold(3)).fit(X[rows], y[rows])
    alone = [member.score(X[300:], y[300:]) for member in stack.estimators_]
    assert stack.score(X[300:], y[300:]) >= min(alone)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_readmes_example():
    plt.switch_backend("agg")
    script = ROOT / "examples" / "gallery" / "plot_9_rare_classes.py"
    theirs, still, searched = runpy.run_path(script)["mean_costs"].values()
    plt.close("all")
    assert searched < min(0.7 * theirs, 0.9 * still)
