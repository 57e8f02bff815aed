"""Cut points under a metric on grades."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import cohen_kappa_score, f1_score, make_scorer
from support import regressors

from skde import DEBlendRegressor, DEStackingRegressor
from skde.optimize import LSHADE


def graded(seed, n_rows=6000, top=4):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n_rows)
    y = np.rint(top / 2 + 0.7 * z + 1.3 * rng.normal(size=n_rows)).clip(0, top) + 1
    return 1 + top / 2 + 0.55 * z[:, None] + 0.1 * rng.normal(size=(n_rows, 3)), y


def kappa(y, found, weights=None):
    return cohen_kappa_score(y, found, weights="quadratic", sample_weight=weights)


@pytest.mark.parametrize("seed", range(5))
def test_cut_points_beat_rounding_on_fresh_rows(seed):
    P, y = graded(seed)
    blend = DEBlendRegressor("quadratic_kappa", random_state=seed).fit(
        P[:2000], y[:2000]
    )
    found, rounded = (
        blend.predict(P[2000:]),
        (P[2000:] @ blend.coef_).round().clip(1, 5),
    )
    assert_array_equal(
        found, 1 + np.digitize(P[2000:] @ blend.coef_, blend.cut_points_)
    )
    assert kappa(y[2000:], found) > kappa(y[2000:], rounded) + 0.08
    assert_allclose(-blend.loss_, kappa(y[:2000], blend.predict(P[:2000])))
    assert abs(blend.summary()[-1]["score"] - kappa(y[2000:], found)) < 0.06
    assert_allclose(
        blend.summary()[0]["score"], kappa(y, P[:, 0].round().clip(1, 5)), atol=0.05
    )


def test_they_are_as_good_as_a_grids_under_weights(rng):
    (P, y), weights = graded(0, 3000, top=2), rng.uniform(0, 1, 3000)
    weights[y == 3] *= 5
    blend = DEBlendRegressor("quadratic_kappa", random_state=0).fit(P, y, weights)
    mixed = P @ blend.coef_
    best = max(
        kappa(y, 1 + np.digitize(mixed, cuts), weights)
        for cuts in combinations(np.linspace(0.8, 2.6, 19), 2)
    )
    assert kappa(y, blend.predict(P), weights) > best - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_they_suffer_when_the_search_stands_still(seed, monkeypatch):
    P, y = graded(seed, top=9)
    blend = DEBlendRegressor("quadratic_kappa", random_state=seed)
    searched = blend.fit(P, y).loss_
    monkeypatch.setattr(LSHADE, "ask", lambda _, search: search.population.copy())
    assert blend.fit(P, y).loss_ > searched + 0.005


def test_a_scorer_or_a_function_on_labels_is_a_metric_on_grades():
    P, y = graded(0, 300)
    expected = DEBlendRegressor("quadratic_kappa", random_state=0).fit(P, y)
    for loss in (
        make_scorer(cohen_kappa_score, weights="quadratic"),
        lambda y_true, y_pred: -kappa(y_true, y_pred),
    ):
        blend = DEBlendRegressor(loss, random_state=0).fit(P, y)
        assert_allclose(blend.cut_points_, expected.cut_points_)
    blend = DEBlendRegressor(make_scorer(f1_score, average="weighted"), random_state=0)
    score = f1_score(y, blend.fit(P, y).predict(P), average="weighted")
    assert score > f1_score(y, P.mean(axis=1).round(), average="weighted")


def test_a_stack_with_two_targets():
    P, y = graded(0, 300)
    stack = DEStackingRegressor(regressors(), loss="quadratic_kappa", random_state=0)
    found = stack.fit(P, np.c_[y, 10 * (y > 3)]).predict(P)
    assert [len(cuts) for cuts in stack.cut_points_] == [4, 1]
    assert set(found[:, 1]) == {0, 10}


def test_they_export():
    pytest.importorskip("onnxruntime")
    from runners import in_onnx

    from skde.export import to_onnx
    from skde.export._inputs import read_inputs

    P, y = graded(0, 300)
    blend = DEBlendRegressor("quadratic_kappa", random_state=0).fit(P, y**2)
    found = in_onnx(to_onnx(blend, P), read_inputs(blend, P))
    assert_array_equal(found.ravel(), blend.predict(P))


@pytest.mark.parametrize("y", [np.arange(300) / 7, np.arange(300), np.ones(300)])
def test_a_target_without_grades_is_refused(y):
    with pytest.raises(ValueError, match="2 to 101 different whole numbers"):
        DEBlendRegressor("quadratic_kappa").fit(graded(0, 300)[0], y)
