"""Terms that users choose: interactions, degrees, periods, orders and directions."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression

from skde import DEChebyshevClassifier, DEChebyshevRegressor

exact = partial(DEChebyshevRegressor, optimizer="exact")


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def joint_effects(model):
    return {frozenset(n.split(" & ")) for n in model.effect_names_ if " & " in n}


def tangled(rng, n_rows=500):
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 5)), columns=list("abcde"))
    return X, X.a * X.b + X.b * X.c + X.a * X.c + X.d * X.e + 2 * X.a * X.b * X.c


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ([["a", "b"], ["b", "c"]], ["ab", "bc", "de"]),
        ([{0, 1}, (3,)], ["ab"]),
        ("pairwise", ["ab", "bc", "ac", "de"]),
        ("no_interactions", []),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"degree": 3, "max_interaction": 3}])
@pytest.mark.filterwarnings("ignore:The model predicts no better")
def test_only_allowed_interactions_are_used(constraint, expected, settings, rng):
    X, y = tangled(rng)
    y += X.sum(axis=1) + rng.normal(0, 0.05, len(y))
    found = joint_effects(exact(interaction_cst=constraint, **settings).fit(X, y))
    assert found >= set(map(frozenset, expected))
    allowed = {*map(frozenset, expected), frozenset("ce")}
    assert all(len(e) == 2 if constraint == "pairwise" else e in allowed for e in found)


@pytest.mark.parametrize(
    "settings", [{}, {"max_effects": 5}, {"loss": "absolute_error"}]
)
def test_a_forbidden_pair_adds_up_exactly_even_without_noise(settings, rng):
    X, y = tangled(rng, 300)
    model = exact(interaction_cst=[["a", "b"], ["b", "c"]], **settings).fit(X, y)
    corners = [model.predict(X.assign(a=a, c=c)) for a in (-1, 3) for c in (0, 0.5)]
    assert_allclose(np.array([1, -1, -1, 1]) @ corners, 0, atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_keeps_to_its_degree_and_the_others_are_free(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.lognormal(size=500), "x": rng.lognormal(size=500)})
    y = np.sqrt(X.age) * (2 + np.tanh(X.x)) + np.sin(2 * np.log(X.x))
    model = exact({"age": 1}, link="identity").fit(X, rng.normal(y, 0.05))
    assert model.term_degrees_.max(axis=0)[0] == 1 < model.term_degrees_.max(axis=0)[1]
    lines = [model.predict(X.assign(age=age)) for age in (1.0, 2.0, 3.0)]
    assert_allclose(np.diff(lines, 2, axis=0), 0, atol=1e-9)


def test_degrees_for_every_column_are_a_tensor_product(rng):
    X = pd.DataFrame(rng.lognormal(size=(80, 2)), columns=["a", "b"])
    y = rng.normal(size=80) + 5 * X.a
    model = exact({"a": 3, "b": 1}, max_interaction=2, alpha=0).fit(X, y)
    A = np.column_stack([X.a**i * X.b**k for i in range(4) for k in range(2)])
    assert_allclose(model.predict(X), A @ np.linalg.lstsq(A, y)[0], atol=1e-7)


def test_a_periodic_column_of_given_degree_is_fourier_regression(rng):
    x, new = rng.uniform(-400, 900, (2, 60, 1))
    y = rng.normal(size=60) + 3 * np.sin(np.radians(x[:, 0]))

    def waves(x):
        angles = np.radians(x) * [1, 2, 3]
        return np.c_[np.cos(angles), np.sin(angles)]

    model = exact({0: 3}, alpha=0, periodic={0: 360}, max_interaction=1).fit(x, y)
    peer = LinearRegression().fit(waves(x), y)
    for rows in (new[:1] % 360, new, 50 * new):
        assert_allclose(model.predict(rows), peer.predict(waves(rows)), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_periodic_effect_joins_up_across_a_gap(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"wind": rng.uniform(30, 330, 400), "x": rng.normal(size=400)})
    new = X.assign(wind=rng.uniform(-30, 30, 400))

    def truth(X):
        return np.exp(np.cos(np.radians(X.wind - 50))) * (2 + X.x / 2)

    model = exact(periodic={"wind": 360}, extrapolation="error", link="identity")
    model.fit(X, rng.normal(truth(X), 0.1))
    assert rmse(model.predict(new), truth(new)) < 0.15
    assert_allclose(model.predict(new), model.predict(new + np.array([720, 0])))
    step = np.array([1e-4, 0])
    slopes = (model.predict(new + step) - model.predict(new - step)) / 2e-4
    assert_allclose(model.gradient(new)[:, 0], slopes, atol=1e-7)


def grades(codes, n_levels, ordered=True):
    names = [f"g{7 * k % n_levels}" for k in range(n_levels)]
    return pd.DataFrame({"grade": pd.Categorical.from_codes(codes, names, ordered)})


def level_errors(effects, seed, **settings):
    """Return the errors over all levels, with their order and without."""
    rng = np.random.default_rng(seed)
    codes, n_levels = rng.integers(0, len(effects), 200), len(effects)
    y, each = rng.normal(effects[codes]), np.arange(len(effects))
    return [
        rmse(
            exact(**settings)
            .fit(grades(codes, n_levels, flag), y)
            .predict(grades(each, n_levels, flag)),
            effects,
        )
        for flag in (True, False)
    ]


def test_ordered_levels_borrow_from_their_neighbours():
    effects = 2 * np.sin(np.linspace(0, 4, 30))
    errors = np.mean([level_errors(effects, seed) for seed in range(6)], axis=0)
    assert errors[0] < 0.7 * errors[1]


def test_an_order_that_means_nothing_costs_little():
    effects = np.random.default_rng(0).normal(0, 2, 30)
    errors = np.mean([level_errors(effects, seed) for seed in range(6)], axis=0)
    assert errors[0] < 1.05 * errors[1]


def test_a_declared_level_without_rows_lies_between_its_neighbours(rng):
    codes = rng.choice([0, 1, 2, 4, 5, -1], 600)
    y = rng.normal(np.where(codes < 0, -4, codes), 0.3)
    X, new = grades(codes, 6), grades([3, -1], 6)
    assert_allclose(exact().fit(X, y).predict(new), [3, -4], atol=0.2)
    enum = pl.Enum(X.grade.cat.categories.tolist())
    same = pl.DataFrame(
        {"grade": [v if v == v else None for v in X.grade]}, {"grade": enum}
    )
    assert_allclose(exact().fit(same, y).coef_, exact().fit(X, y).coef_)


@pytest.mark.parametrize("seed", range(4))
def test_monotone_levels_without_a_penalty_are_isotonic_regression(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 8, 300)
    y = rng.normal(np.array([0, 0, 0, 4, 3, 4, 7, 5])[codes])
    model = exact(1, alpha=0, monotonic_cst={"grade": 1}).fit(grades(codes, 8), y)
    expected = IsotonicRegression().fit_transform(codes, y)
    assert_allclose(model.predict(grades(codes, 8)), expected, atol=1e-5)


def market(rng, n_rows, wide=1):
    X = pd.DataFrame(
        {
            "price": rng.uniform(0.5 - wide / 2, 0.5 + wide / 2, n_rows),
            "size": rng.normal(0, wide, n_rows),
            "segment": pd.Categorical.from_codes(
                rng.integers(-1, 4 + (wide > 1), n_rows), list("abcdz")
            ),
            "member": pd.array(rng.choice([True, False, None], n_rows), "boolean"),
            "grade": grades(rng.integers(-1, 5, n_rows), 5).grade,
        }
    )
    # Some combinations of levels break the direction.
    slopes = np.array([-1, 1, 3, 6, 0, 2])[X.segment.cat.codes] + 2 * X.member.fillna(
        False
    ).astype(float)
    return X, np.asarray(
        -slopes * X.price
        + 0.4 * np.sin(9 * X.price) * (X.segment == "b")
        + X["size"] * (1 + X.price)
        + 0.3 * X.grade.cat.codes * np.where(X.segment == "c", -1, 2)
    )


@pytest.mark.parametrize(
    "model",
    [
        DEChebyshevRegressor(random_state=0),
        DEChebyshevRegressor(polish=False, random_state=0, max_iter=30, tol=1e-2),
        exact(loss="absolute_error"),
        exact(loss="poisson"),
        DEChebyshevClassifier(random_state=0),
    ],
    ids=["default", "search alone", "median", "counts", "classes"],
)
@pytest.mark.filterwarnings("ignore:The search was still improving")
@pytest.mark.slow
def test_directions_hold_at_every_level_near_and_far(model, rng):
    X, signal = market(rng, 1500)
    y = rng.normal(signal, 0.3)
    if model.loss in ("poisson", "log_loss"):
        y = (
            rng.poisson(np.exp(2 + signal / 3))
            if model.loss == "poisson"
            else rng.random(1500) < expit(2 + signal)
        )
    model.set_params(monotonic_cst={"price": -1, "grade": 1}).fit(X, y)
    assert frozenset({"price", "segment"}) in joint_effects(model)
    assert not any({"price", "size"} <= each for each in joint_effects(model))
    predict = getattr(model, "decision_function", model.predict)
    n_rows = (
        500_000
        if model.get_params()["polish"] and model.optimizer == "auto"
        else 10_000
    )
    for wide in (1.0001, 30):
        new = market(rng, n_rows, wide)[0]
        before, codes = predict(new), new.grade.cat.codes.to_numpy()
        dearer = new.assign(price=new.price + rng.exponential(0.01 * wide, n_rows))
        better = grades(np.where(codes < 0, -1, np.minimum(codes + 1, 4)), 5).grade
        slack = 1e-11 * (1 + np.abs(before))
        assert (predict(dearer) <= before + slack).all()
        assert (predict(new.assign(grade=better)) >= before - slack).all()


@pytest.mark.parametrize("seed", range(3))
def test_slopes_by_two_columns_of_levels_are_the_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    x, (a, b) = rng.uniform(-1, 1, 400), rng.integers(0, 3, (2, 400))
    y = rng.normal(x * (np.array([-2, 0, 3])[a] + np.array([1, -1, 0])[b]), 0.5)
    X = pd.DataFrame({"x": x, "a": a, "b": b})
    model = exact({"x": 1}, max_interaction=2, alpha=0, monotonic_cst={"x": 1})
    model.set_params(categorical_features=["a", "b"]).fit(X, y)

    cells, own = np.eye(9)[3 * a + b], np.c_[np.eye(3)[a], np.eye(3)[b]]
    A, slopes = np.c_[cells, own * x[:, None]], np.c_[0 * cells, own]
    rule = {"type": "ineq", "fun": lambda w: np.unique(slopes, axis=0) @ w}
    best = minimize(
        lambda w: np.mean((y - A @ w) ** 2), np.zeros(15), constraints=rule, tol=1e-12
    )
    assert model.loss_ == pytest.approx(best.fun, rel=1e-6)


@pytest.mark.filterwarnings("ignore:The fit is constrained")
def test_few_terms_still_keep_a_direction(rng):
    X = rng.uniform(-1, 1, (300, 3))
    y = 4 * X[:, 0] ** 3 - 3 * X[:, 0] + X[:, 1] + X[:, 2] + rng.normal(0, 0.1, 300)
    model = exact(max_terms=3, monotonic_cst=[1, 0, 0]).fit(X, y)
    assert model.gradient(X)[:, 0].min() > -1e-9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"degree": {"segment": 2}}, "'segment', whose levels have no order"),
        ({"periodic": {"segment": 4}}, "'segment', which holds levels"),
        ({"periodic": {"price": 1}, "monotonic_cst": {"price": 1}}, "is monotone"),
        ({"periodic": {"when": 7}}, "must be a duration"),
        ({"interaction_cst": [["price", "prize"]]}, "lacks: 'prize'"),
        ({"degree": {"price": 30}, "max_terms": 10}, "needs more than 10 terms"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(settings, message, rng):
    X, y = market(rng, 100)
    X["when"] = pd.date_range("2024-01-01", periods=100)
    with pytest.raises(ValueError, match=message):
        exact(**settings).fit(X, y)


def test_intervals_are_levels_whatever_columns_are_listed(rng):
    X = pd.DataFrame({"code": rng.integers(0, 3, 90), "x": rng.uniform(0, 9, 90)})
    X, y = X.assign(x=pd.cut(X.x, [0, 3, 6, 9])), X.code + X.x // 3
    assert_allclose(
        exact(categorical_features=["code"]).fit(X, y).predict(X), y, atol=1e-6
    )
