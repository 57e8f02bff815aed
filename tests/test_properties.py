"""What holds for any data."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit
from support import fits_noise, predictions, probabilities

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevRegressor,
    DEStackingRegressor,
)
from skde.losses import Quantile

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
units = st.integers(-9, 9).map(lambda power: 10.0**power)
offsets = st.sampled_from([0, -1e3, 1e5])
optimizers = st.sampled_from(["de", "pso", "mde", "lshade"])
RESIDUAL_LOSSES = [
    "squared_error",
    "absolute_error",
    "huber",
    "max_error",
    Quantile(0.7),
]
residual_losses = st.sampled_from(RESIDUAL_LOSSES)
# Small whole numbers bring ties, copies, constants and perfect members.
small_tables = arrays(
    int, st.tuples(st.integers(1, 12), st.integers(2, 6)), elements=st.integers(1, 5)
)


def assert_sound(blend):
    assert blend.coef_.min() >= 0
    assert blend.coef_.sum() == pytest.approx(1, abs=1e-12)
    plain = min(blend.member_losses_.min(), blend.mean_loss_)
    assert blend.loss_ <= plain + 1e-12 * (1 + abs(plain))
    assert (np.diff(blend.loss_curve_) <= 0).all()
    assert len(blend.loss_curve_) == blend.n_iter_


@settings(quick, max_examples=150)
@given(
    small_tables,
    st.sampled_from([*RESIDUAL_LOSSES, "mape", "poisson", "trimmed"]),
    optimizers,
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_regression_blend_is_sound(table, loss, optimizer, polish):
    blend = DEBlendRegressor(
        loss, optimizer=optimizer, polish=polish, max_iter=5, random_state=0
    )
    assert_sound(blend.fit(table[:, 1:], table[:, 0]))


@quick
@given(
    seeds,
    st.integers(2, 4),
    st.sampled_from(["log_loss", "brier", "roc_auc", "average_precision"]),
)
def test_classification_blend_is_sound(seed, n_classes, loss):
    blend = DEBlendClassifier(loss, shrinkage=0, calibrate=False, random_state=seed)
    assert_sound(blend.fit(*probabilities(n_classes, 40, seed=seed)))


@fits_noise
@settings(quick, max_examples=100)
@given(
    small_tables,
    st.sampled_from([*RESIDUAL_LOSSES, "trimmed"]),
    st.sampled_from(["auto", 0]),
)
def test_chebyshev_is_tame_on_tiny_tables(table, loss, alpha):
    X, y = table[:, 1:], table[:, 0]
    model = DEChebyshevRegressor(
        alpha=alpha, loss=loss, max_iter=5, random_state=0
    ).fit(X, y)
    assert model.loss_ <= 16
    assert np.isfinite(model.predict(X + 0.5)).all()


@quick
@given(
    seeds,
    residual_losses,
    st.sampled_from(["convex", "nonnegative", "free", "auto"]),
    units,
    offsets,
)
def test_blend_ignores_units_and_offsets(seed, loss, constraint, unit, offset):
    P, y = predictions(60, seed=seed)
    blend = DEBlendRegressor(loss, constraint=constraint, max_iter=10, random_state=0)
    expected = blend.fit(P, y).predict(P)
    P, y = unit * (P + offset), unit * (y + offset)
    assert_allclose(blend.fit(P, y).predict(P) / unit - offset, expected, atol=1e-6)


@quick
@given(
    seeds,
    st.sampled_from([*RESIDUAL_LOSSES, "trimmed"]),
    st.sampled_from([1, 3]),
    units,
    units,
    offsets,
)
@pytest.mark.slow
def test_chebyshev_ignores_units_and_offsets(
    seed, loss, n_features, x_unit, y_unit, offset
):
    X, y = predictions(80, n_features, seed)
    y = np.sin(y / 2)
    model = DEChebyshevRegressor(loss=loss, max_iter=5, random_state=0)
    expected = model.fit(X, y).predict(X)
    X[:, 0] = x_unit * (X[:, 0] + offset)
    actual = model.fit(X, y_unit * (y + offset)).predict(X) / y_unit - offset
    assert_allclose(actual, expected, atol=1e-5)


@quick
@given(
    seeds,
    st.sampled_from([loss for loss in RESIDUAL_LOSSES if loss != "max_error"]),
    st.sampled_from(["blend", "chebyshev", "stack"]),
)
def test_weights_are_repeats(seed, loss, kind):
    X, y = predictions(50, 3, seed)
    counts, folds = np.random.default_rng(seed).integers(0, 4, 50), np.arange(50) % 3

    def model(folds):
        members = [("weak", Ridge(1)), ("strong", Ridge(300))]
        return {
            "blend": DEBlendRegressor(),
            "chebyshev": DEChebyshevRegressor(
                2, max_interaction=2, alpha=1e-3, scaling="quantile"
            ),
            "stack": DEStackingRegressor(members, cv=PredefinedSplit(folds)),
        }[kind].set_params(loss=loss, max_iter=5, random_state=0)

    weighted = model(folds).fit(X, y, sample_weight=counts)
    repeated = model(folds.repeat(counts)).fit(X.repeat(counts, 0), y.repeat(counts))
    # A piecewise linear loss can have many optima, but only one lowest value.
    assert weighted.loss_ == pytest.approx(repeated.loss_, rel=1e-6)
    if loss in ("squared_error", "huber"):
        assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-6)


@settings(quick, max_examples=15)
@given(
    seeds,
    st.sampled_from([DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor]),
    optimizers,
)
def test_pickle_and_clone(seed, estimator, optimizer):
    X, y = predictions(40, 2, seed)
    model = estimator(optimizer=optimizer, max_iter=20, random_state=seed).fit(X, y)
    for copy in (pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_array_equal(copy.loss_curve_, model.loss_curve_)
