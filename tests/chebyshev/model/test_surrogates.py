"""Gradients, Sobol's indices and formulas, against differences, sampling and C."""

import ctypes
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.multioutput import MultiOutputRegressor
from support import fits_noise, shop

from skde import DEChebyshevClassifier, DEChebyshevRegressor


def exact(*args, **settings):
    return DEChebyshevRegressor(*args, optimizer="exact", **settings)


def skewed(rng, n_rows=80):
    X = rng.lognormal(0, 0.8, (n_rows, 3))
    return X, 2 + np.sin(np.log(X[:, 0])) + np.sqrt(X[:, 1] * X[:, 2])


def differences(function, X):
    steps = 1e-6 * np.eye(X.shape[1])
    return np.stack(
        [(function(X + h) - function(X - h)) / 2e-6 for h in steps], axis=-1
    )


@pytest.mark.parametrize("extrapolation", ["linear", "constant", "continue"])
@pytest.mark.parametrize(
    ("scaling", "link"),
    [("minmax", "identity"), ("smooth", "log"), ("quantile", "sqrt")],
)
def test_gradients_near_and_far(scaling, link, extrapolation, rng):
    X, y = skewed(rng)
    model = exact(
        3, max_interaction=3, scaling=scaling, link=link, monotonic_cst=[1, 0, 0]
    )
    model.set_params(extrapolation=extrapolation).fit(X, y)
    model.margin_[1], model.reach_[:] = 1, 2
    far = rng.uniform(-1, 2, (200, 3)) * (3 if extrapolation == "continue" else 30)
    rows = np.vstack([skewed(rng)[0], far])
    assert_allclose(model.gradient(rows), differences(model.predict, rows), 1e-5, 1e-6)


@fits_noise
def test_gradients_of_several_outputs_and_of_log_odds(rng):
    X, y = skewed(rng)
    model, rows = exact(2).fit(X, np.c_[y, X[:, 0] ** 2]), skewed(rng)[0]
    assert_allclose(model.gradient(rows), differences(model.predict, rows), atol=1e-6)
    model = DEChebyshevClassifier(2, optimizer="exact").fit(X, rng.normal(y) > 3)
    assert_allclose(
        model.gradient(rows), differences(model.decision_function, rows), atol=1e-6
    )


def test_gradients_of_a_raw_frame(rng):
    X, signal = shop(rng, 200)
    model = exact().fit(X, signal)
    gradient = pd.DataFrame(model.gradient(X), columns=X.columns)
    assert not gradient[["region", "member"]].any(axis=None)
    assert not gradient.age[X.age.isna()].any()
    expected = 2 * np.cos(2 * X.price) + 2 * X.member
    assert np.median(np.abs(gradient.price - expected)) < 0.01


@pytest.mark.parametrize("scaling", ["minmax", "smooth", "quantile"])
def test_one_row_is_predicted_as_among_many(scaling, rng):
    X, signal = shop(rng, 100)
    X = X.assign(size=rng.lognormal(0, 2, 100) * (rng.random(100) < 0.6), same=1)
    model = exact(scaling=scaling, max_terms=60).fit(X, signal + np.log1p(X["size"]))
    alone = [model.predict(X[i : i + 1])[0] for i in range(100)]
    assert_allclose(alone, model.predict(X), atol=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_ishigamis_indices(seed):
    X = np.pi * (2 * stats.qmc.LatinHypercube(3, rng=seed).random(300) - 1)
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    indices = exact(domain=(-np.pi, np.pi)).fit(X, y).sobol_indices()
    one, two, pair = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    one, two, pair = np.array([one, two, pair]) / (one + two + pair)
    assert_allclose(indices.first_order, [one, two, 0], atol=1e-4)
    assert_allclose(indices.total_order, [one + pair, two, pair], atol=1e-4)
    assert_allclose(indices.second_order, pair * np.eye(3)[::-1] * [1, 0, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("scaling", "link"),
    [("smooth", "identity"), ("quantile", "identity"), ("minmax", "log")],
)
def test_indices_agree_with_scipys_sampler(scaling, link, rng):
    model = exact(3, max_interaction=3, scaling=scaling, link=link).fit(*skewed(rng))
    inputs = [stats.norm(1, 1), stats.lognorm(0.8), stats.poisson(2)]
    ours = model.sobol_indices(inputs)
    peer = stats.sobol_indices(
        func=lambda x: model.predict(x.T), n=2**15, dists=inputs, rng=1
    )
    assert_allclose(ours.first_order, peer.first_order, atol=0.005)
    assert_allclose(ours.total_order, peer.total_order, atol=0.005)


def test_second_order_under_a_link(rng):
    X = rng.random((50, 3))
    model = exact(1, alpha=0, link="log", domain=(0, 1), scaling="minmax")
    indices = model.fit(X, np.exp(3 * X[:, 0] + 3 * X[:, 1])).sobol_indices()
    # Each factor's variance, over its squared mean.
    spread = 1.5 / np.tanh(1.5) - 1
    assert_allclose(indices.first_order, np.r_[1, 1, 0] / (2 + spread), atol=1e-3)
    assert indices.second_order[1, 0] == pytest.approx(spread / (2 + spread), abs=1e-3)


def test_levels_keep_their_shares_and_outputs_their_own_indices(rng):
    X = pd.DataFrame({"k": rng.choice(list("aabc"), 90), "on": rng.random(90) < 0.2})
    parts = np.c_[X.k.map({"a": 0, "b": 1, "c": 3}), 2 * X.on]
    indices = exact(1, alpha=0).fit(X, np.c_[parts.sum(1), np.ones(90)]).sobol_indices()
    assert_allclose(indices.first_order, [parts.var(0) / parts.var(0).sum(), [0, 0]])


@pytest.mark.parametrize(
    ("distributions", "cause"),
    [
        ([None], "each of the 3"),
        (stats.norm(), "each of the 3"),
        ([None, 2, None], r"distributions\[1\]"),
        ([stats.norm(0, -1)] * 3, "valid"),
        ([stats.norm()] * 3, "outside its domain"),
    ],
)
def test_bad_distributions(distributions, cause, rng):
    model = exact(1, extrapolation="error").fit(*skewed(rng))
    with pytest.raises(ValueError, match=cause):
        model.sobol_indices(distributions)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("scaling", "link"),
    [("minmax", "identity"), ("smooth", "log"), ("quantile", "sqrt")],
)
def test_the_formula_compiles_as_c(scaling, link, rng, tmp_path):
    X, y = skewed(rng)
    X = pd.DataFrame(X + np.r_[0, 1e6, 0], columns=["a); exit(1", "pow", "2 m²"])
    X["kind"] = rng.choice(list("abc"), len(X))
    model = exact(scaling=scaling, link=link, max_terms=25).fit(X, y + (X.kind == "b"))
    names = ["a_exit_1", "pow_", "x_2_m_", "kind"]
    arguments = ", ".join(f"double {name}" for name in names)
    body = sympy.ccode(model.to_sympy())
    source = f"#include <math.h>\ndouble f({arguments}) {{ return {body}; }}"
    command = ["cc", "-shared", "-fPIC", "-o", tmp_path / "f.so", "-x", "c", "-", "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    function = ctypes.CDLL(str(tmp_path / "f.so")).f
    function.argtypes, function.restype = [ctypes.c_double] * 4, ctypes.c_double
    rows = X.assign(kind=X.kind.map(list(model.categories_[3]).index))
    assert_allclose([function(*row) for row in rows.to_numpy()], model.predict(X), 1e-8)


def test_a_formula_of_high_degree_keeps_its_digits():
    x = np.linspace(-3, 5, 300)
    model = exact(scaling="minmax").fit(x[:, None], np.sin(15 * x))
    assert model.degree_ > 60
    function = sympy.lambdify(sympy.Symbol("x0"), model.to_sympy(), "math")
    assert_allclose(list(map(function, x)), model.predict(x[:, None]), atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("fault", ["a target of its own kind", "shared noise"])
def test_many_targets_do_as_well_together_as_alone(fault, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (700, 4))
    means = X[:, :2] @ rng.normal(size=(2, 16))
    noise = rng.normal(0, 0.05, means.shape)
    if fault == "shared noise":
        noise += rng.normal(size=(700, 3)) @ rng.normal(size=(3, 16))
    else:
        means[:, -1] = np.sin(3 * X[:, 2] * X[:, 3])
    model, Y = DEChebyshevRegressor(optimizer="exact"), (means + noise)[:200]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model predicts no better")
        together, alone = (
            np.std(each.fit(X[:200], Y).predict(X[200:]) - means[200:], axis=0)
            for each in (model, MultiOutputRegressor(model))
        )
    assert together.mean() < 1.2 * alone.mean()
    assert together[-1] < 1.5 * alone[-1] or fault == "shared noise"
