"""Independent answers from SciPy, and small models that several tests use."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog, nnls
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

ROOT = Path(__file__).parents[1]
#: For the tests that knowingly fit targets on which the features have little bearing.
fits_noise = pytest.mark.filterwarnings(
    "ignore:The model predicts no better:UserWarning"
)


def regressors():
    tree = DecisionTreeRegressor(max_depth=4, random_state=0)
    return [("ridge", Ridge()), ("tree", tree)]


def classifiers():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return [("logistic", LogisticRegression()), ("tree", tree)]


def predictions(n_rows=300, n_members=4, seed=0):
    """Return members' predictions of a positive target, and that target."""
    rng = np.random.default_rng(seed)
    truth = 20 + 2 * rng.normal(size=n_rows)
    errors = rng.normal(size=(n_rows, n_members)) * rng.uniform(0.5, 1.5, n_members)
    errors += rng.normal(size=(n_rows, 2)) @ rng.uniform(-0.5, 0.5, (2, n_members))
    return truth[:, None] + errors, truth + 0.5 * rng.normal(size=n_rows)


def probabilities(n_classes, n_rows=300, n_members=3, seed=0):
    """Return members' probabilities, laid out for a blend, and the classes."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    noise = rng.normal(size=(n_rows, n_members, n_classes))
    by_member = softmax(np.eye(n_classes)[y][:, None] + 1.5 * noise, axis=2)
    return by_member[..., 1] if n_classes == 2 else by_member.reshape(n_rows, -1), y


def shop(rng, n_rows):
    """Return a frame with every kind of column, and a signal that all of them move."""
    regions = {"north": 1.0, "south": -1.0, "east": 0.5, "west": 0.0}
    price, age, days = rng.uniform(-1, 1, (3, n_rows))
    X = pd.DataFrame(
        {
            "price": price,
            "age": np.where(rng.random(n_rows) < 0.15, np.nan, age),
            "region": rng.choice(list(regions), n_rows),
            "member": rng.random(n_rows) < 0.5,
            "day": pd.Timestamp("2024-06-01")
            + pd.to_timedelta((100 * days).round(), "D"),
        }
    )
    signal = np.sin(2 * price) + (X.age**2).fillna(1.5) + X.region.map(regions)
    return X, (signal + X.member * (1 + 2 * price) + 0.2 * days).to_numpy()


def simplex_least_squares(A, y):
    errors = A - y[:, None]
    matrix = np.vstack([errors / errors.std(), np.ones(A.shape[1])])
    w = nnls(matrix, np.eye(1, len(matrix), len(y))[0])[0]
    return w / w.sum()


def _bounds(constraint, n_weights, intercept):
    low = None if constraint == "free" else 0
    return [(None, None)] * intercept + [(low, None)] * (n_weights - intercept)


def pinball_optimum(A, y, too_low, too_high, constraint="convex", intercept=False):
    """Return the least mean cost, by the textbook linear programme."""
    if intercept:
        A = np.column_stack([np.ones(len(y)), A])
    n, p = A.shape
    rows, values = sparse.hstack([A, sparse.eye(n), -sparse.eye(n)]), y
    if constraint == "convex":
        total = np.r_[np.arange(p) >= intercept, np.zeros(2 * n)]
        rows, values = sparse.vstack([rows, total[None]]), np.r_[y, 1]
    costs = np.r_[np.zeros(p), too_low * np.ones(n), too_high * np.ones(n)]
    bounds = _bounds(constraint, p, intercept) + [(0, None)] * (2 * n)
    return linprog(costs, A_eq=rows, b_eq=values, bounds=bounds).fun / n


def minimax_optimum(A, y, constraint="convex", intercept=False):
    if intercept:
        A = np.column_stack([np.ones(len(y)), A])
    n, p = A.shape
    total = {"A_eq": [np.r_[np.ones(p), 0]], "b_eq": [1]}
    return linprog(
        np.eye(p + 1)[-1],
        A_ub=np.column_stack([np.vstack([A, -A]), -np.ones(2 * n)]),
        b_ub=np.r_[y, -y],
        bounds=[*_bounds(constraint, p, intercept), (0, None)],
        **(total if constraint == "convex" else {}),
    ).fun
