"""Select the terms and their penalties, under a given scaling and link."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skde._utils import Ints
from skde._weights import LEAST_COMPLEMENT
from skde.chebyshev.model import Terms
from skde.chebyshev.selection._ard import ARD
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._curve import curves_of_rising_degree, select_curve
from skde.chebyshev.selection._evidence import likeliest
from skde.chebyshev.selection._factors import associations
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._validate import simplest_adequate
from skde.chebyshev.selection._working import WorkingData

Selector = Callable[[WorkingData, TermRules], Candidate]

_FEATURES_ON_FEW_ROWS, _PILOT_FEATURES = 1000, 100


def usable_features(data: WorkingData, rules: TermRules, most: int = 2**31) -> Ints:
    """Return the features that vary or, of too many, those most related to ``y``."""
    varying = rules.varying
    room = min(max(len(data.y), _FEATURES_ON_FEW_ROWS), rules.room * 3 // 4, most)
    if len(varying) <= room or rules.degree is not None:
        return varying
    strengths = associations(data, data.y, by_rank=True)[1][varying]
    return np.sort(varying[np.argsort(-strengths, kind="stable")[:room]])


def _on_usable(select: Selector, data: WorkingData, rules: TermRules) -> Candidate:
    counted = data.counted()
    if not len(features := usable_features(counted, rules)):
        return Candidate.constant(data, rules.alpha or 0.0)
    model = select(counted.narrow(features), rules.narrow(features))
    return _within_limit(model.on(data, features), rules)


def select_terms(data: WorkingData, rules: TermRules) -> Candidate:
    return _on_usable(_select, data, rules)


def _select(data: WorkingData, rules: TermRules) -> Candidate:
    if rules.is_curve:
        if rules.alpha is None:
            return select_curve(data, rules)
        return _smallest_adequate(curves_of_rising_degree(data, rules, rules.alpha))
    if rules.degree is not None and rules.is_fixed:
        terms = Terms.of(list(rules.all_terms()))
        penalty = terms.degrees(rules.bases) ** 4.0
        model = Candidate("given terms", data, terms, penalty, rules.alpha or 0.0)
        return likeliest(model) if rules.alpha is None else model
    grown = ARD(data, rules).complete().on(data)
    if rules.alpha is None:
        return grown
    # Under a given alpha, only the number of terms can guard against noise.
    grown = replace(_within_limit(grown, rules), alpha=rules.alpha)
    limits = rules.required_degrees[grown.terms.features[:, 0]]
    is_low = grown.terms.degrees(rules.bases) <= limits
    required = (grown.terms.orders == 1) & is_low
    ranked = np.lexsort((grown.penalty.astype(np.float32), ~required))
    sizes = {round(n) for n in np.geomspace(max(required.sum(), 1), len(ranked), 10)}
    return _smallest_adequate([grown.take(ranked[:size]) for size in sorted(sizes)])


def _smallest_adequate(models: list[Candidate]) -> Candidate:
    """Pick from models of rising size, which may have next to no penalty."""
    data, losses, n_met = models[0].data, [], []
    for model in map(replace, models):
        # A fit that meets a row whatever its y shows only rounding as its error there.
        is_met = data.membership @ (1 - model.leverages) < 1e4 * LEAST_COMPLEMENT
        n_met.append(is_met.sum())
        if n_met[-1] > n_met[0]:
            break
        losses.append(model.losses)
    return models[simplest_adequate(data, losses)]


def select_ridge(data: WorkingData, rules: TermRules) -> Candidate:
    """Return ridge regression on standardised columns."""

    def select(data: WorkingData, rules: TermRules) -> Candidate:
        terms = rules.main_effects(1, rules.max_indicators)[: rules.room]
        values = data.design(terms)[:, 1:]
        variances = data.weights @ (values - data.weights @ values) ** 2 + 1e-12
        # A column's levels or harmonics together count as one standardised column.
        variances[~rules.bases.is_polynomial[terms.features[:, 0]]] = 1
        return likeliest(
            Candidate("ridge", data, terms, variances / variances.min(), 0)
        )

    return _on_usable(select, data, rules)


def pilot_model(data: WorkingData, rules: TermRules) -> Candidate:
    """Return a small model, on pooled rows, by which to compare scalings or links."""
    rules = replace(rules, degree=rules.degree and min(rules.degree, 3))
    features = usable_features(data := data.counted(), rules, _PILOT_FEATURES)
    return ARD(data.narrow(features), rules.narrow(features)).pilot()


def extend_terms(
    model: Candidate, data: WorkingData, rules: TermRules, features: Ints
) -> Candidate:
    """Let ARD go on from a model of these features, on the same rows or on more."""
    affordable = rules.affordable(len(data.y), data.family.link.n_predictors)
    wider = replace(rules.narrow(features), room=max(affordable, len(model.terms)))
    narrow = data.narrow(features)
    start = model.on(narrow, features.searchsorted(np.arange(data.X.shape[1])))
    return _within_limit(ARD(narrow, wider, start).extend().on(data, features), rules)


def _within_limit(model: Candidate, rules: TermRules) -> Candidate:
    """Drop terms by backward elimination, down to ``max_terms``."""
    if len(model.terms) <= rules.max_terms:
        return model
    roots, coef = model.glm.roots[:, 1:], model.glm.coef[:, 1:].copy()
    covariances, kept = roots @ roots.mT, np.ones(len(model.terms), bool)
    # A monotone effect is put right by its linear term, which therefore goes last.
    features, numbers = model.terms.table[:, 0].T
    is_needed = (numbers == rules.bases.n_levels[features] + 1) & (
        model.terms.orders == 1
    )
    is_needed &= rules.directions[features] != 0
    while kept.sum() > rules.max_terms:
        variances = np.einsum("kii->ki", covariances).clip(1e-300)
        costs = np.where(is_needed, 1e300, np.sum(coef**2 / variances, axis=0))
        least = np.where(kept, costs, np.inf).argmin()
        kept[least], shifts = False, covariances[:, least] / variances[:, [least]]
        coef -= shifts * coef[:, [least]]
        covariances -= shifts[..., None] * covariances[:, [least]]
    return model.take(kept)
