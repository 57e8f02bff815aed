"""Choose the scaling, the terms and the penalty on working data."""

from dataclasses import replace
from functools import partial

import numpy as np

from skde._utils import Floats
from skde.chebyshev._features import FeatureBasis
from skde.chebyshev.selection._growth import Growth
from skde.chebyshev.selection._ridge import Probes, Selection, choose_ridge
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules
from skde.chebyshev.selection._working import WorkingData

_CURVE_DEGREES = (*range(1, 11), 12, 14, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160)
_GENTLE_DEGREES = (16, 50, 160)
_N_PROBES = 400


def prefers_warp(
    targets: list[WorkingData], plain: list[FeatureBasis], rules: TermRules
) -> bool:
    """Tell whether a small model predicts left-out rows better when warped."""
    rules = replace(rules, degree=rules.degree and min(rules.degree, 3))
    score, warped = 0.0, targets[0].bases
    for data in targets:
        for sign, bases in ((1, plain), (-1, warped)):
            growth = Growth(replace(data, bases=bases), rules)
            growth.grow(0)
            score += sign * np.log(growth.left_out_error() + 1e-300)
    pairs = zip(warped, plain, strict=True)
    bends = [warp.images - line.map(warp.knots) for warp, line in pairs]
    # Polynomials are poorly pinned down along a long tail, so there min-max has to
    # win clearly. Elsewhere it gets the ties, which rounding must not decide.
    has_long_tail = np.abs(bends).max() > 1
    return bool(score / len(targets) > (-0.2 if has_long_tail else 1e-3))


def select_terms(data: WorkingData, rules: TermRules) -> Selection:
    data = data.counted()
    if rules.is_curve:
        return _choose_curve(data, rules)
    if rules.degree is not None and rules.is_fixed:
        terms = rules.all_terms(rules.degree)
        penalties = [terms.sum(axis=1) ** 4.0]
    else:
        choice = Growth(data, rules).complete()
        if rules.alpha is None:
            return choice
        # Under a given alpha, only the number of terms can guard against noise.
        order = np.count_nonzero(choice.terms, axis=1)
        required = (order == 1) & (choice.terms.sum(axis=1) <= (rules.degree or 1))
        ranked = np.lexsort((choice.penalty.astype(np.float32), ~required))
        terms, penalty = choice.terms[ranked], choice.penalty[ranked]
        sizes = {round(n) for n in np.geomspace(required.sum(), len(terms), 10)}
        penalties = [penalty[:size] for size in sorted(sizes)]
    columns = data.design(terms)[:, 1:]
    return choose_ridge(data, columns, terms, rules.alpha, None, penalties)


def _choose_curve(data: WorkingData, rules: TermRules) -> Selection:
    """Choose the degree and the penalty when only one feature varies."""
    caps, feature = rules.degree_caps, rules.degree_caps.argmax()
    if rules.degree is None and rules.alpha is None:
        # Between uneven levels, a penalised high degree swings less than the
        # lowest degree that fits them all.
        rules = replace(rules, degree_caps=np.where(caps > 3, MAX_DEGREE, caps))
    terms = rules.main_effects(rules.degree or min(_CURVE_DEGREES[-1], rules.max_terms))

    low, high = np.transpose([basis.knots[[0, -1]] for basis in data.bases])
    grid = np.linspace(low, high, _N_PROBES)
    x, points = data.X[:, feature], grid[:, feature]
    is_inside = (x.min() < points) & (points < x.max())
    probes = Probes(replace(data, X=grid).design(terms)[:, 1:], is_inside)
    columns = data.design(terms)[:, 1:]
    choose = partial(choose_ridge, data, columns, terms, rules.alpha, probes)

    def penalties(power: float, degrees: tuple[int, ...]) -> list[Floats]:
        sizes = {min(rules.degree or degree, len(terms)) for degree in degrees}
        return [np.arange(1.0, size + 1) ** power for size in sorted(sizes)]

    # A steep penalty is best on smooth curves, and a gentle one across gaps. Where
    # the first is all but exact, the second could only win by luck.
    steep = choose(penalties(8, _CURVE_DEGREES))
    if rules.alpha is not None or steep.error <= 1e-8 * np.var(data.y):
        return steep
    gentle = penalties(4, _GENTLE_DEGREES) + penalties(2, _GENTLE_DEGREES)
    return choose([steep.penalty, *gentle])
