"""The types that the estimators are built from, against independent answers."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import eval_chebyt
from sklearn.linear_model import LogisticRegression, TweedieRegressor

import skde
from skde._held_out import first_adequate, fold_masks
from skde._weights import (
    Constraint,
    Prober,
    Problem,
    choose_method,
    family_of,
    under_link,
)
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import Bases
from skde.losses import LogLoss, Loss, Tweedie
from skde.losses._links import LOGIT

TIGHT = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.mark.parametrize("power", [None, 1, 1.5, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_problem_with_a_link_is_a_generalised_linear_model(power, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(200, 3)), rng.dirichlet(np.ones(200))
    mean = np.exp(X @ [1, -0.5, 0])
    if power is None:
        loss, link, y = LogLoss(), LOGIT, 1 * (rng.poisson(mean) > 0)
        peer = LogisticRegression(**TIGHT)
    else:
        loss, link = Tweedie(power), Tweedie.link
        y = rng.gamma(2, mean) if power == 2 else 1.0 * rng.poisson(mean)
        peer = TweedieRegressor(power=power, alpha=0, **TIGHT)
    design = np.column_stack([np.ones(200), X])
    method = choose_method(loss, Prober(y, weights))
    method = under_link(method, family_of(link, power))
    w = method.solve(method.prepare(Problem(design, y, weights, loss, Constraint())))
    # Such weights leave the default penalty no say.
    peer.fit(X, y, 1e20 * weights)
    assert_allclose(w, np.append(peer.intercept_, peer.coef_), atol=1e-7)


def test_expansion(rng):
    X, w = rng.uniform(-1, 1, (50, 3)), rng.normal(size=4)
    degrees = np.array([[1, 0, 0], [3, 0, 0], [2, 0, 4]])
    bases = Bases.linear(np.c_[[-1.0, 1]].repeat(3, 1), np.zeros(3, int), "linear")
    function = replace(Expansion.of(bases, degrees), weights=w)

    A = np.c_[np.ones(50), eval_chebyt(degrees, X[:, None]).prod(axis=2)]
    assert_allclose(function(X), A @ w)
    assert_allclose(function.derivatives(0)[:, 2], Chebyshev.basis(3).deriv().coef)


def test_one_standard_error_rule():
    # The second is 0.1 worse than the third on average, with an error of 0.115.
    losses = np.array([[np.inf, 0, 0, 0], [1.3, 0.9, 1.3, 0.9], [1, 1, 1, 1]])
    assert [first_adequate(losses, margin) for margin in (1, 0.8, 0)] == [1, 2, 2]
    assert first_adequate(losses, 0, floor=5) == 1


def test_folds_are_runs_within_each_stratum():
    masks = fold_masks(np.array([0, 1, 0, 0, 1, 0]), 2)
    assert_array_equal(masks, [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])


def test_only_the_choice_of_method_asks_what_kind_a_loss_is():
    kinds = {
        name
        for name, value in vars(skde.losses).items()
        if isinstance(value, type) and issubclass(value, Loss)
    }
    root, askers = Path(skde.__file__).parent, set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
                words = ast.unparse(node.args[1]).replace("losses.", "").split(" | ")
                if kinds.intersection(words):
                    askers.add(path.relative_to(root).as_posix())
    assert askers == {
        "losses/_names.py",
        "_weights/methods/__init__.py",
        "_weights/methods/_recognition.py",
    }
