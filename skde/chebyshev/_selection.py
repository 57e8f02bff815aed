"""Choose the scaling, the terms and the penalty from the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from skde._utils import Floats
from skde.chebyshev._basis import Basis
from skde.chebyshev._growth import N_ROUNDS, Growth
from skde.chebyshev._ridge import Choice, choose_prefix
from skde.chebyshev._terms import TermRules, degree_penalty

_MAX_ROWS = 10_000
_CURVE_DEGREES = (*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160)


@dataclass(frozen=True)
class Sample:
    """The rows that choices are made on, with weights that sum to one."""

    X: Floats
    y: Floats
    weights: Floats


def draw_sample(X: Floats, Y: Floats, weights: Floats) -> list[Sample]:
    """Return one sample per column of ``Y``, on the same rows."""
    if len(X) > _MAX_ROWS:
        drawn = np.random.default_rng(0).choice(len(X), _MAX_ROWS, replace=False)
        # The extremes too, or the choice could not see what happens out there.
        rows = np.unique(np.r_[drawn, X.argmin(axis=0), X.argmax(axis=0)])
        X, Y, weights = X[rows], Y[rows], weights[rows]
    # A copy of a left-out row would give its target away, so copies become one row.
    # Where every column has few values, equal rows are separate observations.
    if any(len(np.unique(column)) > max(len(X) // 5, 5) for column in X.T):
        _, rows, copies = np.unique(
            np.hstack([X, Y]), axis=0, return_index=True, return_inverse=True
        )
        X, Y = X[rows], Y[rows]
        weights = np.bincount(copies.ravel(), weights).astype(np.float64)
    return [Sample(X, y, weights / weights.sum()) for y in Y.T]


def prefers_warp(
    samples: list[Sample], plain: Basis, warped: Basis, rules: TermRules
) -> bool:
    """Tell whether a small model predicts left-out rows better when warped."""
    rules = replace(rules, degree=rules.degree and min(rules.degree, 3))
    score = 0.0
    for sample in samples:
        for sign, basis in ((1, plain), (-1, warped)):
            growth = Growth(sample.X, sample.y, sample.weights, basis, rules)
            growth.grow(0)
            score += sign * np.log(sample.weights @ growth.errors() ** 2 + 1e-300)
    # A tie, as on evenly spaced columns, must not be left to rounding.
    return bool(score > 1e-3)


def choose_model(sample: Sample, basis: Basis, rules: TermRules) -> Choice:
    X, y, weights = sample.X, sample.y, sample.weights
    if rules.is_fixed or rules.is_curve:
        terms = rules.all_terms(
            rules.degree or min(_CURVE_DEGREES[-1], rules.max_terms)
        )
        penalty = degree_penalty(terms)
        sizes = [len(terms)]
        if not rules.is_fixed:
            sizes = sorted({min(degree, len(terms)) for degree in _CURVE_DEGREES})
    else:
        growth = Growth(X, y, weights, basis, rules)
        for round_number in range(N_ROUNDS):
            growth.grow(round_number)
        choice = growth.choice()
        if rules.alpha is None:
            return choice
        # Under a given alpha, only the number of terms can guard against noise.
        order = np.count_nonzero(choice.terms, axis=1)
        required = (order == 1) & (choice.terms.sum(axis=1) <= (rules.degree or 1))
        ranked = np.lexsort((choice.penalty.astype(np.float32), ~required))
        terms, penalty = choice.terms[ranked], choice.penalty[ranked]
        sizes = sorted({round(n) for n in np.geomspace(required.sum(), len(terms), 10)})
    columns = basis.columns(X, terms)
    return choose_prefix(columns, y, weights, terms, penalty, sizes, rules.alpha)
