"""Raw tables: text, categories, booleans, dates and missing values."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from support import fits_noise, shop

from skde import DEChebyshevRegressor


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X, signal = shop(rng, 250)
    y = rng.normal(signal, 0.2)
    return X, y, exact().fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_column_is_learnt(seed):
    rng = np.random.default_rng(seed)
    X, signal = shop(rng, 2500)
    model = exact().fit(X[:500], rng.normal(signal[:500], 0.2))
    assert rmse(model.predict(X[500:]), signal[500:]) < 0.07
    assert model.n_features_in_ == len(model.feature_importances_) == 5


def to_polars(X):
    columns = {name: X[name].to_numpy() for name in X}
    return pl.DataFrame(columns | {"region": X.region.tolist()}, nan_to_null=True)


FORMS = {
    "category": lambda X: X.astype({"region": "category", "member": "category"}),
    "unused levels": lambda X: X.astype(
        {"region": pd.CategoricalDtype(["west", "up", "south", "east", "north"])}
    ),
    "object": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "numbers for flags": lambda X: X.astype({"member": float}),
    "dates as text": lambda X: X.assign(day=X.day.dt.strftime("%Y-%m-%d")),
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
    "polars": to_polars,
    "polars categories": lambda X: to_polars(X).cast({"region": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_any_form_gives_the_same_model(fitted, form):
    X, y, expected = fitted
    model = pickle.loads(pickle.dumps(exact().fit(form(X), y)))
    assert_allclose(model.predict(form(X)), expected.predict(X), atol=1e-6)
    assert_allclose(model.predict(form(X)[:1]), expected.predict(X[:1]), atol=1e-6)


def test_flags_and_dates_may_arrive_as_text(fitted):
    X, _, model = fitted
    text = X.astype({"member": str, "day": str})
    assert_allclose(model.predict(text), model.predict(X))


def test_a_linear_model_is_one_hot_least_squares(fitted):
    X, y, _ = fitted
    X = X.drop(columns="day")
    design = pd.get_dummies(X.fillna(0).assign(missing=X.age.isna()))
    expected = LinearRegression().fit(design, y).predict(design)
    model = exact(1, alpha=0, scaling="minmax").fit(X, y)
    assert_allclose(model.predict(X), expected, atol=1e-9)


@fits_noise
def test_every_pair_of_levels_gives_the_means_of_cells(rng):
    X = pd.DataFrame(rng.choice(list("abc"), (200, 2)), columns=["p", "q"])
    y = pd.Series(rng.normal(size=200))
    model = exact(2, max_interaction=2, alpha=0).fit(X, y)
    assert len(model.coef_) == 3 + 3 + 9
    assert_allclose(model.predict(X), y.groupby([X.p, X.q]).transform("mean"))


@pytest.mark.parametrize(
    ("name", "unknown"),
    [
        pytest.param(
            "region",
            "moon",
            marks=pytest.mark.filterwarnings("ignore:Column 'region' holds none"),
        ),
        ("region", None),
        ("price", np.nan),
        ("day", None),
        ("member", None),
    ],
)
def test_what_training_never_saw_gets_the_average(fitted, name, unknown):
    X, _, model = fitted
    row = X.iloc[[0] * len(X)]
    average = model.predict(row.assign(**{name: X[name].to_numpy()})).mean()
    prediction, std = model.predict(row[:1].assign(**{name: unknown}), return_std=True)
    assert prediction == pytest.approx(average, abs=1e-9)
    assert std > model.predict(row[:1], return_std=True)[1]


def test_a_missing_level_is_a_level(rng):
    grade = rng.choice(np.array(["a", "b", None]), 150)
    y = rng.normal(5 * pd.isna(grade), 0.1)
    model = exact().fit(pd.DataFrame({"grade": grade}), y)
    new = pd.DataFrame({"grade": ["a", np.nan, "z"]})
    assert_allclose(model.predict(new), [0, 5, y.mean()], atol=0.05)


@pytest.mark.parametrize("seed", range(2))
def test_many_levels_are_shrunk_as_the_true_prior_would(seed):
    rng = np.random.default_rng(seed)
    effects, levels = rng.normal(0, 0.5, 300), rng.zipf(1.3, 1200) % 300
    y = rng.normal(effects[levels])
    best = np.bincount(levels, y, 300) / (np.bincount(levels, minlength=300) + 4)
    model = exact(categorical_features=[0]).fit(levels[:, None], y)
    seen = np.unique(levels)
    errors = [
        rmse(p, effects[seen]) for p in (model.predict(seen[:, None]), best[seen])
    ]
    assert errors[0] < 1.05 * errors[1]


def test_names_and_empty_columns_change_nothing(fitted):
    X, y, expected = fitted
    X = X.assign(name=[f"c{i}" for i in range(len(X))], empty=np.nan, same="a")
    model = exact().fit(X, y)
    assert not model.term_degrees_[:, 5:].any()
    assert rmse(model.predict(X), expected.predict(X.iloc[:, :5])) < 0.01


def test_rows_without_weight_bring_no_levels(fitted):
    X, y, expected = fitted
    more = pd.concat([X, X[:5].assign(region="moon")])
    model = exact().fit(more, np.r_[y, np.full(5, 99)], np.arange(255) < 250)
    assert_allclose(model.predict(more), expected.predict(more), atol=1e-6)


@pytest.mark.parametrize("asked", [["code"], [0], [True, False]])
def test_numbers_can_be_levels(asked, rng):
    X = pd.DataFrame({"code": rng.integers(5, size=80), "x": rng.random(80)})
    y = rng.normal(X.code == 2, 0.1)
    expected = exact().fit(X.astype({"code": str}), y).predict(X.astype({"code": str}))
    model = exact(categorical_features=asked).fit(X, y)
    assert_allclose(model.predict(X.astype(float)), expected)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "trimmed", "max_error"])
def test_other_losses_take_raw_frames(loss, rng):
    X, signal = shop(rng, 600)
    y = signal[:300] + rng.uniform(-0.2, 0.2, 300)
    model = DEChebyshevRegressor(loss=loss, random_state=0).fit(X[:300], y)
    assert rmse(model.predict(X[300:]), signal[300:]) < 0.15


def test_errors_name_the_column(fitted):
    X, y, model = fitted
    with pytest.raises(ValueError, match=r"'price'.*cheap"):
        model.predict(X.assign(price="cheap"))
    with pytest.raises(ValueError, match="'region'"):
        exact(categorical_features=None).fit(X, y)
    with pytest.raises(ValueError, match="'region', whose levels have no order"):
        exact(monotonic_cst={"region": 1}).fit(X, y)
