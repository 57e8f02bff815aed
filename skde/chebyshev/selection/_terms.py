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
from skde.chebyshev.selection._ridge import fit_model, rounding, smallest_adequate
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._working import WorkingData

Chooser = Callable[[WorkingData, TermRules], Selection]

_FEATURES_ON_FEW_ROWS = 1000


def usable_features(data: WorkingData, rules: TermRules) -> Ints:
    """Return the features that vary or, of too many, those most related to ``y``."""
    varying = rules.varying
    room = min(max(len(data.y), _FEATURES_ON_FEW_ROWS), rules.room * 3 // 4)
    if len(varying) <= room or rules.degree is not None:
        return varying
    weights, strengths = data.weights, []
    pulls = weights * np.atleast_2d(data.y.T)
    for part in blocks(len(varying), VALUES_AT_ONCE // 8 // len(weights)):
        ranks = rankdata(data.narrow(varying[part]).filled(), axis=0)
        line = ranks - weights @ ranks
        bow = line**2 - weights @ line**2
        strengths.append(
            sum(
                np.sum((pulls @ shape) ** 2, axis=0) / (weights @ shape**2 + 1e-12)
                for shape in (line, bow)
            )
        )
    strength = np.where(rules.has_levels[varying], np.inf, np.concatenate(strengths))
    return np.sort(varying[np.argsort(-strength, kind="stable")[:room]])


def select_terms(data: WorkingData, rules: TermRules) -> Selection:
    return _on_usable(choose_curve if rules.is_curve else _choose_table, data, rules)


def select_linear(data: WorkingData, rules: TermRules) -> Selection:
    """Return ridge regression on standardised columns."""

    def choose(data: WorkingData, rules: TermRules) -> Selection:
        terms = rules.main_effects(1, rules.max_marks)[: rules.room]
        values = data.design(terms)[:, 1:]
        variances = data.weights @ (values - data.weights @ values) ** 2 + 1e-12
        # A column's levels together count as one standardised column.
        variances[terms[:, rules.has_levels].any(axis=1)] = 1
        return _within_limit(
            data, rules, likeliest(data, terms, variances / variances.min())
        )

    return _on_usable(choose, data, rules)


def sketch(data: WorkingData, rules: TermRules) -> float:
    """Return a small model's typical held-out loss, by which to compare settings.

    It averages the losses' roots, so that a few wild rows do not decide.
    """
    rules = replace(rules, degree=rules.degree and min(rules.degree, 3))
    features = usable_features(data, rules)
    growth = Growth(data.narrow(features), rules.narrow(features))
    weights, losses = growth.sketch()
    return float(weights @ np.sqrt(np.abs(losses))) ** 2 + rounding(data.y)


def extend_terms(model: Selection, data: WorkingData, rules: TermRules) -> Selection:
    """Grow a table's model further, on these rows or on more."""
    assert model.features is not None
    data, rules = data.narrow(model.features), rules.narrow(model.features)
    rules = replace(
        rules,
        room=max(
            rules.affordable(len(data.y), data.family.link.n_sums), len(model.terms)
        ),
    )
    grown = _within_limit(data, rules, Growth(data, rules, model).extend())
    return replace(grown, features=model.features)


def _within_limit(data: WorkingData, rules: TermRules, model: Selection) -> Selection:
    """Drop the terms that are missed least, one by one, down to ``max_terms``."""
    if len(model.terms) <= rules.max_terms:
        return model
    fit = fit_model(data, model)
    whiteners = (fit.linearised(k).whitener[1:] for k in range(len(fit.sums)))
    covariances = np.array([whitener @ whitener.T for whitener in whiteners])
    w, kept = (
        fit.weights.reshape(len(fit.sums), -1)[:, 1:].copy(),
        np.ones(len(model.terms), bool),
    )
    while kept.sum() > rules.max_terms:
        variances = np.einsum("kii->ki", covariances).clip(1e-300)
        least = np.where(kept, np.sum(w**2 / variances, axis=0), np.inf).argmin()
        kept[least], shifts = False, covariances[:, least] / variances[:, [least]]
        w -= shifts * w[:, [least]]
        covariances -= shifts[..., None] * covariances[:, [least]]
    return model.take(kept)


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
        penalty = rules.sizes(terms) ** 4.0
        if rules.alpha is None:
            return likeliest(data, terms, penalty)
        return Selection(terms, penalty, rules.alpha)
    grown = _within_limit(data, rules, Growth(data, rules).complete())
    if rules.alpha is None:
        return grown
    # Under a given alpha, only the number of terms can guard against noise.
    order = np.count_nonzero(grown.terms, axis=1)
    required = (order == 1) & (rules.sizes(grown.terms) <= (rules.degree or 1))
    ranked = np.lexsort((grown.penalty.astype(np.float32), ~required))
    sizes = {round(n) for n in np.geomspace(max(required.sum(), 1), len(ranked), 10)}
    models = [
        Selection(grown.terms[ranked[:size]], grown.penalty[ranked[:size]], rules.alpha)
        for size in sorted(sizes)
    ]
    return smallest_adequate(data, models)
