"""The one rule that picks among candidates, and what ``selection_`` says of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from skde import DEChebyshevClassifier, DEChebyshevRegressor


def fit(X, y, **settings):
    return DEChebyshevRegressor(optimizer="exact", **settings).fit(X, y)


def test_a_candidates_loss_is_that_of_leaving_each_row_out(regression):
    X, y = regression
    (row,) = fit(X, y, degree=1, alpha=0, scaling="minmax").selection_
    unseen = cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())
    assert row["loss"] == pytest.approx(np.mean((y - unseen) ** 2))
    assert (row["terms"], row["chosen"]) == (5, True)


@pytest.mark.parametrize("seed", range(3))
def test_the_last_winner_is_the_model_that_was_fitted(seed):
    X, y = make_friedman1(200, 5, noise=0.5, random_state=seed)
    model = fit(np.exp(4 * X), np.exp(y / 6))
    table = pd.DataFrame(model.selection_)
    assert {"scaling", "link", "penalty", "terms"} <= set(table.step)
    assert (table.reason != "").tolist() == table.chosen.tolist()
    last = table[table.chosen].iloc[-1]
    assert last["name"] == (
        f"ARD, {model.scaling_}, {model.link_}, {len(model.effect_names_)} effects"
    )
    assert (last.terms, last.loss) == (len(model.coef_), pytest.approx(model.cv_loss_))
    grown, ridge = table[table.step == "terms"].sort_values("name").itertuples()
    assert ridge.name.startswith("ridge")
    assert grown.loss < ridge.loss


def test_a_short_polynomial_is_found_by_pursuit(rng):
    X = rng.uniform(-1, 1, (80, 3))
    (row,) = fit(X, X[:, 0] * X[:, 1], domain=(-1, 1)).selection_
    assert (row["name"], row["terms"]) == ("pursuit, minmax, identity", 1)


def test_a_curve_lists_its_warp(rng):
    x = np.geomspace(1, 1e4, 50)
    rows = fit(x[:, None], rng.normal(np.log(x), 0.1)).selection_
    winners = [
        row["name"] for row in rows if row["step"] == "scaling" and row["chosen"]
    ]
    assert winners == ["curve, smooth, identity"]


def test_each_target_has_its_own_rows(regression):
    X, y = regression
    table = pd.DataFrame(fit(X, np.c_[y, 1e3 * y], scaling="minmax").selection_)
    first, second = (rows.loss.to_numpy() for _, rows in table.groupby("target"))
    assert second == pytest.approx(1e6 * first)


def test_verbose_prints_the_candidates(classification, capsys):
    model = DEChebyshevClassifier(optimizer="exact", verbose=1).fit(*classification)
    output = capsys.readouterr().out
    assert repr(model.selection_) in output
    assert "ridge, minmax" in output
