"""What rows are worth: summed weights, copies, serial errors, clusters and claims."""

import known_shapes
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from skde import DEChebyshevClassifier, DEChebyshevRegressor
from skde.losses import Tweedie


def exact(**settings):
    return DEChebyshevRegressor(optimizer="exact", **settings)


def classifier():
    return DEChebyshevClassifier(optimizer="exact")


def generators(count):
    return map(np.random.default_rng, range(count))


@pytest.mark.slow
@pytest.mark.parametrize("heaviest", [1, 30], ids=["counts", "survey weights"])
@pytest.mark.parametrize(("n_cases", "n_columns", "joint"), [(250, 4, 0), (3000, 2, 1)])
def test_cells_of_summed_weights_do_as_well_as_cases(
    n_cases, n_columns, joint, heaviest
):
    excess = []
    for rng in generators(4):
        G = rng.integers(3, size=(n_cases + 5000, n_columns))
        y = rng.random(len(G)) < expit(G[:, 0] - 1 + joint * (G[:, 0] == G[:, 1]))
        X = pd.DataFrame(G, dtype="category").add_prefix("c")
        weights = rng.integers(heaviest // 3 + 1, heaviest + 1, n_cases)
        cases = X[:n_cases].assign(y=y[:n_cases], w=weights)
        cells = cases.groupby([*X, "y"], as_index=False, observed=True).w.sum()
        chances = [
            classifier().fit(rows[[*X]], rows.y, scale * rows.w).predict_proba(X)
            for rows, scale in ((cases, 1), (cells, 1), (cells, 0.37))
        ]
        assert_allclose(chances[1], chances[2], atol=1e-6)
        by_case, by_cell = (log_loss(y[n_cases:], p[n_cases:]) for p in chances[:2])
        excess.append(by_cell / by_case)
    assert np.mean(excess) < 1.015


def test_an_oversampled_class_is_no_new_evidence():
    for rng in generators(4):
        X = rng.normal(size=(9000, 4))
        y = rng.random(9000) < expit(X[:, 0] + X[:, 1] - 4)
        rows = np.r_[:800, rng.choice(np.flatnonzero(y[:800]), 700)]
        ours, plain = (
            roc_auc_score(y[800:], m.fit(X[rows], y[rows]).predict_proba(X[800:])[:, 1])
            for m in (classifier(), LogisticRegression())
        )
        assert ours > plain - 0.02


def serial_noise(rng, n_rows, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n_rows + 99))[99:]


@pytest.mark.slow
@pytest.mark.parametrize("n_others", [0, 2])
@pytest.mark.parametrize(("n_rows", "rho"), [(200, 0.5), (800, 0.85)])
def test_errors_that_run_on_in_time_are_not_fitted(n_rows, rho, n_others):
    errors, covered = [], []
    for rng in generators(4):
        X = pd.DataFrame(rng.normal(size=(n_rows, n_others))).add_prefix("x")
        mean = 2 * np.sin(np.linspace(0, 4, n_rows)) + 0.3 * X.sum(axis=1).to_numpy()
        X["day"] = pd.date_range("2024", periods=n_rows)
        y, order = mean + serial_noise(rng, n_rows, rho), rng.permutation(n_rows)
        model = exact().fit(X.iloc[order], y[order])
        assert model.selection_[-1]["step"] == "units"
        found, std = model.predict(X, return_std=True)
        errors.append(np.mean((found - mean) ** 2))
        covered.append(np.mean(np.abs(found - mean) < 1.96 * std))
    # That of a fit of eight coefficients, under errors that are known to be AR(1).
    assert np.mean(errors) < 8 * (1 + rho) / (1 - rho) / n_rows
    assert np.mean(covered) > 0.85


def test_a_real_cycle_in_time_is_fitted(rng):
    X = pd.DataFrame({"month": pd.date_range("2010", periods=120, freq="MS")})
    mean = np.sin(np.arange(120) * np.pi / 6)
    assert np.std(exact().fit(X, rng.normal(mean, 0.1)).predict(X) - mean) < 0.1


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_clusters_without_groups_are_named(is_shuffled, rng):
    person = np.arange(250).repeat(4)
    X = pd.DataFrame(rng.normal(size=(250, 4))[person], columns=list("abcd"))
    X["hours"], own = rng.normal(size=1000), rng.normal(size=250)[person]
    y, rows = rng.normal(0.3 * X.a, 0.7), np.arange(1000)
    rows = rng.permutation(rows) if is_shuffled else rows
    with pytest.warns(UserWarning, match=r"share \['a', 'b', 'c', 'd'\].*groups"):
        exact().fit(X.iloc[rows], (y + own)[rows])
    # Neither of these has cause to warn.
    exact().fit(X, y + own + X.hours, groups=person)
    exact().fit(X, y)


@pytest.mark.slow
def test_one_huge_claim_gives_no_teeth_and_no_straight_line():
    ages = pd.DataFrame({"age": np.arange(18.0, 80)})
    for rng in generators(6):
        X = known_shapes.policies(rng, 20_000)
        case = known_shapes.draw(rng, "claims", X, known_shapes.tariff, 1.2)
        case.y[np.flatnonzero(case.y * (X.age == 55))[0]] *= 100
        rows = ages.join(X.iloc[[0] * len(ages), 1:].reset_index(drop=True))
        curve = np.log(known_shapes.fit(case, optimizer="exact").predict(rows))
        assert np.abs(np.diff(curve)[15:]).max() < 0.1
        assert curve[0] - curve[27] > 0.6


@pytest.mark.parametrize("loss", ["gamma", Tweedie(1.5), Tweedie(1.9), "poisson"])
def test_the_training_total_is_met(loss, rng):
    X, weights = rng.normal(size=(500, 3)), rng.uniform(0.1, 1, 500)
    y = rng.lognormal(X[:, 0], 1.3)
    model = exact(loss=loss).fit(X, y, sample_weight=weights)
    assert weights @ model.predict(X) == pytest.approx(weights @ y)


def test_a_linear_mean_under_growing_noise_is_a_line():
    is_line = []
    for rng in generators(8):
        X = rng.lognormal(size=(200, 4))
        model = exact().fit(X, (1 + 2 * X[:, 0] + X[:, 1]) * rng.gamma(10, 0.1, 200))
        is_line.append(model.link_ == "identity" and model.degree_ == 1)
    assert np.mean(is_line) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", known_shapes.FAMILIES)
def test_true_shapes_lie_within_their_bands(name):
    found = [known_shapes.measure(name, seed, optimizer="exact") for seed in range(3)]
    assert np.mean(found, axis=0)[2] > 0.8
