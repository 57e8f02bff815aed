"""Choose the scaling, the terms and the penalty from the training rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skde._utils import Floats
from skde.chebyshev._basis import Basis
from skde.chebyshev._growth import Growth
from skde.chebyshev._ridge import Choice, Probes, choose_ridge
from skde.chebyshev._terms import MAX_DEGREE, TermRules

MAX_ROWS = 10_000
_CURVE_DEGREES = (*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160)
_GENTLE_DEGREES = (16, 50, 160)
_N_PROBES = 400


@dataclass(frozen=True)
class Sample:
    """The rows that choices are made on, with weights that sum to one."""

    X: Floats
    y: Floats
    weights: Floats


def draw_sample(X: Floats, Y: Floats, weights: Floats) -> list[Sample]:
    """Return one sample per column of ``Y``, on the same rows."""
    if len(X) > MAX_ROWS:
        drawn = np.random.default_rng(0).choice(len(X), MAX_ROWS, replace=False)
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
            score += sign * np.log(growth.left_out_error() + 1e-300)
    pairs = zip(warped.knots, plain.knots, plain.mapped_knots, strict=True)
    unwarped = np.array([np.interp(*arguments) for arguments in pairs])
    # Polynomials are poorly pinned down along a long tail, so there min-max has to
    # win clearly. Elsewhere it gets the ties, which rounding must not decide.
    has_long_tail = np.abs(warped.mapped_knots - unwarped).max() > 1
    return bool(score / len(samples) > (-0.2 if has_long_tail else 1e-3))


def choose_model(sample: Sample, basis: Basis, rules: TermRules) -> Choice:
    X, y, weights = sample.X, sample.y, sample.weights
    if rules.is_curve:
        return _choose_curve(sample, basis, rules)
    if rules.degree is not None and rules.is_fixed:
        terms = rules.all_terms(rules.degree)
        penalties = [terms.sum(axis=1) ** 4.0]
    else:
        choice = Growth(X, y, weights, basis, rules).complete()
        if rules.alpha is None:
            return choice
        # Under a given alpha, only the number of terms can guard against noise.
        order = np.count_nonzero(choice.terms, axis=1)
        required = (order == 1) & (choice.terms.sum(axis=1) <= (rules.degree or 1))
        ranked = np.lexsort((choice.penalty.astype(np.float32), ~required))
        terms, penalty = choice.terms[ranked], choice.penalty[ranked]
        sizes = {round(n) for n in np.geomspace(required.sum(), len(terms), 10)}
        penalties = [penalty[:size] for size in sorted(sizes)]
    columns = basis.columns(X, terms)
    return choose_ridge(columns, y, weights, terms, penalties, rules.alpha)


def _choose_curve(sample: Sample, basis: Basis, rules: TermRules) -> Choice:
    """Choose the degree and the penalty when only one feature varies."""
    caps, feature = rules.degree_caps, rules.degree_caps.argmax()
    if rules.degree is None and rules.alpha is None:
        # Between uneven levels, a penalised high degree swings less than the
        # lowest degree that fits them all.
        rules = replace(rules, degree_caps=np.where(caps > 3, MAX_DEGREE, caps))
    terms = rules.main_effects(rules.degree or min(_CURVE_DEGREES[-1], rules.max_terms))

    grid = np.linspace(basis.knots[:, 0], basis.knots[:, -1], _N_PROBES)
    x, points = sample.X[:, feature], grid[:, feature]
    probes = Probes(basis.columns(grid, terms), (x.min() < points) & (points < x.max()))
    columns = basis.columns(sample.X, terms)
    choose = partial(
        choose_ridge,
        columns,
        sample.y,
        sample.weights,
        terms,
        alpha=rules.alpha,
        probes=probes,
    )

    def penalties(power: float, degrees: tuple[int, ...]) -> list[Floats]:
        sizes = {min(rules.degree or degree, len(terms)) for degree in degrees}
        return [np.arange(1.0, size + 1) ** power for size in sorted(sizes)]

    # A steep penalty is best on smooth curves, and a gentle one across gaps. Where
    # the first is all but exact, the second could only win by luck.
    steep = choose(penalties(8, _CURVE_DEGREES))
    if rules.alpha is not None or steep.error <= 1e-8 * np.var(sample.y):
        return steep
    gentle = penalties(4, _GENTLE_DEGREES) + penalties(2, _GENTLE_DEGREES)
    return choose([steep.penalty, *gentle])
