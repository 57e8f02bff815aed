"""Choose the terms and the penalty on working data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from skde._utils import Ints, blocks
from skde._weights import VALUES_AT_ONCE
from skde.chebyshev.selection._curve import choose_curve
from skde.chebyshev.selection._evidence import likeliest
from skde.chebyshev.selection._growth import Growth
from skde.chebyshev.selection._ridge import Selection, smallest_adequate
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
from skde.chebyshev.selection._working import WorkingData

Chooser = Callable[[WorkingData, TermRules], Selection]

_FEATURES_ON_FEW_ROWS = 1000


def usable_features(data: WorkingData, rules: TermRules) -> Ints:
    """Return the features that vary or, of too many, those most related to ``y``."""
    varying = np.flatnonzero(rules.degree_caps)
    room = min(max(len(data.y), _FEATURES_ON_FEW_ROWS), rules.max_terms * 3 // 4)
    if len(varying) <= room or rules.degree is not None:
        return varying
    weights, strengths = data.weights, []
    for part in blocks(len(varying), VALUES_AT_ONCE // 8 // len(weights)):
        ranks = rankdata(data.X[:, varying[part]], axis=0)
        line = ranks - weights @ ranks
        bow = line**2 - weights @ line**2
        strengths.append(
            sum(
                (weights * data.y @ shape) ** 2 / (weights @ shape**2 + 1e-12)
                for shape in (line, bow)
            )
        )
    return np.sort(
        varying[np.argsort(-np.concatenate(strengths), kind="stable")[:room]]
    )


def select_terms(data: WorkingData, rules: TermRules) -> Selection:
    return _on_usable(choose_curve if rules.is_curve else _choose_table, data, rules)


def select_linear(data: WorkingData, rules: TermRules) -> Selection:
    """Return ridge regression on standardised columns."""

    def choose(data: WorkingData, rules: TermRules) -> Selection:
        mapped = data.bases.map(data.X).T
        variances = data.weights @ (mapped - data.weights @ mapped) ** 2 + 1e-12
        return likeliest(data, rules.main_effects(1), variances / variances.min())

    return _on_usable(choose, data, rules)


def _on_usable(choose: Chooser, data: WorkingData, rules: TermRules) -> Selection:
    data = data.counted()
    features = usable_features(data, rules)
    if not len(features):
        terms: Ints = np.empty((0, 0), DEGREE_TYPE)
        return Selection(terms, np.empty(0), rules.alpha or 0.0, features=features)
    model = choose(data.narrow(features), rules.narrow(features))
    return replace(model, features=features)


def _choose_table(data: WorkingData, rules: TermRules) -> Selection:
    if rules.degree is not None and rules.is_fixed:
        terms = rules.all_terms(rules.degree)
        penalty = terms.sum(axis=1) ** 4.0
        if rules.alpha is None:
            return likeliest(data, terms, penalty)
        return Selection(terms, penalty, rules.alpha)
    grown = Growth(data, rules).complete()
    if rules.alpha is None:
        return grown
    # Under a given alpha, only the number of terms can guard against noise.
    order = np.count_nonzero(grown.terms, axis=1)
    required = (order == 1) & (grown.terms.sum(axis=1) <= (rules.degree or 1))
    ranked = np.lexsort((grown.penalty.astype(np.float32), ~required))
    sizes = {round(n) for n in np.geomspace(required.sum(), len(ranked), 10)}
    models = [
        Selection(grown.terms[ranked[:size]], grown.penalty[ranked[:size]], rules.alpha)
        for size in sorted(sizes)
    ]
    return smallest_adequate(data, models)
