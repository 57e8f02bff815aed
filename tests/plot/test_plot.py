import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import predictions, shop

from skde import (
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingRegressor,
)
from skde.optimize import Box, minimize
from skde.plot import (
    BlendDisplay,
    ChebyshevDisplay,
    ConvergenceDisplay,
    SensitivityDisplay,
)

# Drawing fails if this is read as mathematics.
HOSTILE = r"_cost $\frac$ net"


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_blend_with_many_long_names(regression):
    members = [(f"{HOSTILE} {'x' * 80} {i}", Ridge(i)) for i in range(30)]
    stack = DEStackingRegressor(members, cv=2).fit(*regression)
    display = BlendDisplay.from_estimator(make_pipeline(stack))
    display.figure_.canvas.draw()
    assert_array_equal([bar.get_width() for bar in display.bars_], stack.weights_)
    losses, blend, _ = display.ax_[1].lines
    expected = [row["loss"] for row in stack.summary()]
    assert_allclose(losses.get_xdata(), expected[:30])
    assert blend.get_xdata()[0] == pytest.approx(expected[-1])
    boxes = [label.get_window_extent() for label in display.ax_[0].get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0
    assert not boxes[0].overlaps(boxes[1])


@pytest.mark.parametrize("constraint", ["convex", "ridge"])
def test_blend_of_300_members(constraint):
    blend = DEBlendRegressor(constraint=constraint).fit(*predictions(n_members=300))
    display = BlendDisplay.from_estimator(blend)
    widths = [bar.get_width() for bar in display.bars_]
    assert len(widths) <= 30
    assert sum(widths) == pytest.approx(blend.coef_.sum())
    assert blend.member_losses_.min() in display.ax_[1].lines[0].get_xdata()


@pytest.mark.parametrize("n_axes", [1, 2])
def test_blend_on_given_axes(n_axes):
    P, y = predictions(n_members=2)
    blend = DEBlendRegressor().fit(pd.DataFrame(P, columns=["a", "b"]), y)
    figure, ax = plt.subplots(1, n_axes)
    display = BlendDisplay.from_estimator(blend, ax=ax)
    assert (display.figure_, display.names) == (figure, ["a", "b"])


def test_convergence():
    blend = DEBlendRegressor().fit(*predictions())
    result = minimize(lambda x: x[:, 0] ** 2, Box([-1], [1]))
    _, ax = plt.subplots()
    display = ConvergenceDisplay.from_estimator({HOSTILE: blend, "b": result}, ax=ax)
    ax.figure.canvas.draw()
    assert_array_equal(ax.lines[0].get_ydata(), blend.loss_curve_)
    assert_array_equal(ax.lines[1].get_ydata(), result.history)
    assert len(ax.get_legend().get_texts()) == len(display.lines_) == 2
    gap = ConvergenceDisplay.from_estimator(result, gap=True).lines_[0].get_ydata()
    assert gap[0] == result.history[0] - result.fun


def test_curve_and_residuals(rng):
    X = pd.DataFrame({HOSTILE: rng.uniform(size=50)})
    y = X[HOSTILE] ** 2 + 0.1 * rng.normal(size=50)
    model = DEChebyshevRegressor().fit(X, y)
    display = ChebyshevDisplay.from_estimator(model, X, y)
    display.figure_.canvas.draw()
    x, curve = display.lines_[0].get_data()
    assert_allclose(curve, model.to_polynomial()(x))
    assert_allclose(display.ax_[1].lines[0].get_ydata(), y - model.predict(X))


def test_effects(rng):
    X = rng.uniform(size=(100, 3))
    model = DEChebyshevRegressor().fit(X, X[:, 0] ** 2 + X[:, 1] * X[:, 2])
    display = ChebyshevDisplay.from_estimator(model, X, features=[1, "x0"])
    x, effect = display.lines_[0].get_data()
    assert_allclose(effect, (x - X[:, 1].mean()) * X[:, 2].mean(), atol=1e-6)
    assert [ax.get_xlabel() for ax in display.ax_] == ["x1", "x0"]
    with pytest.raises(ValueError, match="features"):
        ChebyshevDisplay.from_estimator(model, X, features=["z"])


def test_unsuitable_estimators(regression):
    with pytest.raises(NotFittedError):
        BlendDisplay.from_estimator(DEStackingRegressor())
    ridge = Ridge().fit(*regression)
    with pytest.raises(ValueError, match="needs a stack with a blend"):
        BlendDisplay.from_estimator(ridge)
    with pytest.raises(ValueError, match="loss_curve_"):
        ConvergenceDisplay.from_estimator(ridge)
    with pytest.raises(ValueError, match="needs a DEChebyshevRegressor"):
        ChebyshevDisplay.from_estimator(ridge, regression[0])


def test_bands_are_the_models_own(rng):
    X = pd.DataFrame({"day": pd.date_range("2024", periods=60).as_unit("ms")})
    y = np.sin(np.arange(60) / 9) + 0.2 * rng.normal(size=60)
    model = DEChebyshevRegressor().fit(X, y)
    display = ChebyshevDisplay.from_estimator(model, X, y, level=0.95)
    display.figure_.canvas.draw()
    days = pd.DataFrame({"day": display.lines_[0].get_xdata()})
    mean, std = model.predict(days, return_std=True)
    band, interval = (b.get_paths()[0].vertices[:, 1] for b in display.bands_)
    assert band.max() == pytest.approx(np.max(mean + 1.959964 * std))
    assert interval.min() == pytest.approx(model.predict_interval(days, 0.95).min())
    assert not ChebyshevDisplay.from_estimator(model, X, level=None).bands_


def test_an_effects_band_agrees_with_the_standard_errors(rng):
    X = rng.uniform(size=(300, 2))
    model = DEChebyshevRegressor(1, alpha=0).fit(X, rng.normal(X[:, 0], 0.1))
    display = ChebyshevDisplay.from_estimator(model, X, features=[0, 1])
    # Along a line the variance is a parabola, whose curvature is the slope's variance.
    variances = model.predict([[0.2, 0.5], [0.5, 0.5], [0.8, 0.5]], True)[1] ** 2
    slope = np.sqrt(variances @ [1, -2, 1] / 2) / 0.3
    std = np.abs(display.grids[0] - X[:, 0].mean()) * slope
    assert_allclose(np.ptp(display.bands[0], axis=1), 2 * 1.6448536 * std, rtol=1e-6)


def test_an_effects_band_is_the_error_of_its_slope(rng):
    X = rng.uniform(size=(2000, 2))
    model = DEChebyshevRegressor(1, alpha=0).fit(X, rng.normal(X[:, 0], 0.1))
    display = ChebyshevDisplay.from_estimator(model, X, features=[0, 1])
    std = np.abs(display.grids[0] - X[:, 0].mean()) * 0.1 / np.sqrt(2000 / 12)
    assert_allclose(np.ptp(display.bands[0], axis=1), 2 * 1.6448536 * std, rtol=0.1)
    assert len(display.bands_) == 2


def test_largest_effects_as_lines_bars_and_maps():
    X, mean = shop(np.random.default_rng(0), 1500)
    X = X.rename(columns={"price": HOSTILE}).replace({"north": HOSTILE})
    y = np.random.default_rng(1).poisson(np.exp(mean / 2))
    model = DEChebyshevRegressor(loss="poisson", optimizer="exact").fit(X, y)
    display = ChebyshevDisplay.from_estimator(model, X, max_effects=5)
    display.figure_.canvas.draw()
    names = [n if isinstance(n, str) else " & ".join(n) for n in display.names]
    assert names == model.effect_names_[:5]
    assert (len(display.bars_), len(display.maps_)) == (2, 1)

    place = names.index("region")
    rows = X.iloc[[0] * 4].assign(region=display.grids[place])
    assert_allclose(display.effects[place], model.explain(rows)[:, place], atol=1e-9)
    place = names.index(f"{HOSTILE} & member")
    prices, members = display.grids[place]
    row = X.iloc[[0]].assign(**{HOSTILE: prices[3], "member": members[1] == "True"})
    assert display.effects[place][3, 1] == pytest.approx(model.explain(row)[0, place])
    assert np.isfinite(display.missing[names.index("age")])


def test_a_class_of_a_pipeline_by_its_columns_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = DEChebyshevClassifier(optimizer="exact", max_terms=10)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
    features = ["petal width (cm)", (0, "petal length (cm)")]
    display = ChebyshevDisplay.from_estimator(pipeline, X, features=features, target=2)
    display.figure_.canvas.draw()
    assert display.ax_[0].get_xlabel() == "petal width (cm)"
    assert display.ax_[1].get_ylabel() == "petal length (cm)"
    assert display.effects[0][-1] > 0 > display.effects[0][0]


def test_sensitivities(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (60, 2)), columns=["a", HOSTILE])
    model = DEChebyshevRegressor(
        2, max_interaction=2, alpha=0, domain=(-1, 1), scaling="minmax"
    )
    display = SensitivityDisplay.from_estimator(model.fit(X, X[HOSTILE] * (1 + X.a)))
    display.figure_.canvas.draw()
    widths = [[bar.get_width() for bar in bars] for bars in display.bars_]
    assert_allclose(widths, [[1, 0.25], [0.75, 0]], atol=1e-9)
    assert display.ax_.get_yticklabels()[1].get_text() == "a"


def test_ordered_levels_and_weekdays_are_drawn_in_order(rng):
    sizes, when = list("SMLXA"), pd.date_range("2024-01-01", periods=400)
    codes = rng.integers(0, 5, 400)
    X = pd.DataFrame(
        {"size": pd.Categorical.from_codes(codes, sizes, True), "day": when}
    )
    y = rng.normal((codes - 2.0) ** 2 + when.day_of_week % 3, 0.1)
    model = DEChebyshevRegressor(optimizer="exact").fit(X, y)
    display = ChebyshevDisplay.from_estimator(
        model, X, features=["size", "day (weekday)"]
    )
    labels = [[text.get_text() for text in ax.get_xticklabels()] for ax in display.ax_]
    assert labels == [sizes, when[:7].day_name().tolist()]
    heights = [bar.get_height() for bar in display.bars_[0]]
    assert_allclose(np.diff(heights), [-3, -1, 1, 3], atol=0.1)
