"""What is left out in choosing a model: groups, repeated rows, and weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gmean
from sklearn import config_context
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import fits_noise

from skde import DEChebyshevRegressor, DEStackingRegressor
from skde.chebyshev.selection._units import MAX_ROWS, draw_rows


def patients(rng, n_patients, n_visits):
    """Return visits that differ little, with an error that each patient keeps."""
    groups = np.arange(n_patients).repeat(n_visits)
    X = rng.normal(rng.normal(size=(n_patients, 4))[groups], 0.05)
    y = X[:, 0] - X[:, 1] + rng.normal(size=n_patients)[groups]
    return X, rng.normal(y, 0.2), groups


@pytest.mark.slow
def test_groups_give_a_model_and_a_claim_for_new_groups():
    gains, claims = [], []
    for rng in map(np.random.default_rng, range(5)):
        X, y, groups = patients(rng, 60, 6)
        X_new, y_new, _ = patients(rng, 2000, 1)
        grouped, blind = (
            DEChebyshevRegressor(optimizer="exact").fit(X, y, groups=labels)
            for labels in (groups, None)
        )
        errors = [mean_squared_error(y_new, m.predict(X_new)) for m in (grouped, blind)]
        gains.append(errors[0] / errors[1])
        claims.append(errors[0] / grouped.cv_loss_)
    assert max(gains) < 0.8
    assert gmean(claims) == pytest.approx(1, abs=0.2)


def test_labels_of_any_type_name_the_same_groups(rng):
    X, y, groups = patients(rng, 30, 4)
    model = DEChebyshevRegressor(optimizer="exact")
    expected = model.fit(X, y, groups=groups).predict(X)
    for labels in ([f"p{g:02}" for g in groups], groups / 7 - 1):
        assert_allclose(model.fit(X, y, groups=labels).predict(X), expected)


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ([0, 1], "shape"),
        ([0] * 6, "at least two"),
        ([0, 0, 1, 1, 2, np.nan], "missing"),
        (["a", "a", "b", "b", None, None], "missing"),
    ],
)
def test_bad_groups(groups, cause):
    with pytest.raises(ValueError, match=cause):
        DEChebyshevRegressor().fit(np.c_[:6], np.arange(6), groups=groups)


def test_groups_are_routed_without_being_asked_for(rng):
    X, y, groups = patients(rng, 40, 5)
    model = DEChebyshevRegressor(optimizer="exact")
    pipeline, cv = make_pipeline(StandardScaler(), model), GroupKFold(2)
    search = GridSearchCV(model, {"scaling": ["auto"]}, cv=cv)
    stack = DEStackingRegressor([("smooth", model)], cv=cv)
    with config_context(enable_metadata_routing=True):
        claims = [
            search.fit(X, y, groups=groups).best_estimator_.cv_loss_,
            stack.fit(X, y, groups=groups).estimators_[0].cv_loss_,
            pipeline.fit(X, y, groups=groups)[-1].cv_loss_,
        ]
    assert_allclose(claims, model.fit(X, y, groups=groups).cv_loss_)
    assert model.fit(X, y).cv_loss_ < claims[0] / 2


def test_rows_of_next_to_no_weight_are_no_evidence(rng):
    X = rng.normal(size=(2400, 4))
    y = X[:, 0] + rng.normal(size=2400)
    weights = np.r_[np.ones(40), np.full(360, 1e-9)]
    model = DEChebyshevRegressor(optimizer="exact")
    padded = model.fit(X[:400], y[:400], weights).predict(X[400:])
    alone = model.fit(X[:40], y[:40]).predict(X[400:])
    errors = [mean_squared_error(y[400:], each) for each in (padded, alone)]
    assert errors[0] < 1.1 * errors[1]


def test_a_large_table_is_sampled_by_weight(rng):
    n_rows = 10 * MAX_ROWS
    X, weights = rng.random((n_rows, 1)), np.where(np.arange(n_rows) < 500, 1e3, 1)
    rows, drawn = draw_rows(X, weights / weights.sum(), np.arange(n_rows), MAX_ROWS)
    assert set(range(500)) <= set(rows)
    assert len(rows) <= MAX_ROWS + 2
    assert drawn[rows >= 500].sum() == pytest.approx(99_500 / weights.sum(), rel=0.05)


@pytest.mark.parametrize(("n_levels", "n_repeats"), [(4, 4), (7, 50), (24, 15)])
def test_levels_like_weekdays_get_their_own_means(n_levels, n_repeats):
    x = np.arange(n_levels).repeat(n_repeats)
    for rng in map(np.random.default_rng, range(4)):
        y = rng.normal(5 * rng.normal(size=n_levels)[x], 0.5)
        model = DEChebyshevRegressor(optimizer="exact").fit(x[:, None], y)
        means = y.reshape(n_levels, -1).mean(axis=1)
        assert_allclose(model.predict(np.c_[:n_levels]), means, atol=0.4)


@pytest.mark.slow
@fits_noise
def test_one_large_group_does_not_speak_for_all():
    groups, shares = np.arange(30).repeat(np.r_[400, [3] * 29]), []
    for rng in map(np.random.default_rng, range(8)):
        x = rng.normal(rng.random(30)[groups], 0.05)
        y = rng.normal(x + rng.normal(size=30)[groups], 0.2)
        model = DEChebyshevRegressor(optimizer="exact").fit(
            x[:, None], y, groups=groups
        )
        x = rng.random(2000)
        low, high = model.predict_interval(x[:, None]).T
        y = rng.normal(x, 1.02)
        shares.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.06)
