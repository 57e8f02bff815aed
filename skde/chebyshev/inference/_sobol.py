"""Sobol's indices of a fitted function, for independent features."""

from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import qmc

from skde._utils import EPSILON, Floats, Ints, Mask
from skde.chebyshev.inference._marginals import quadrature, read_marginals
from skde.chebyshev.inference._subproducts import Subproducts
from skde.chebyshev.model import ChebyshevModel, Expansion, Term, Terms
from skde.losses._links import IDENTITY

_N_DRAWS = 2**15


class Indices(NamedTuple):
    """Each has a first axis of outputs."""

    first_order: Floats
    total_order: Floats
    second_order: Floats

    @classmethod
    def zeros(cls, n_outputs: int, n_features: int) -> Self:
        shape = n_outputs, n_features
        return cls(np.zeros(shape), np.zeros(shape), np.zeros((*shape, n_features)))

    def as_shares(self, variances: Floats, means: Floats) -> Self:
        """Divide variances by their whole. A constant output has none to share."""
        is_constant = variances <= (100 * EPSILON * means) ** 2
        whole = np.where(is_constant, np.inf, variances)
        return type(self)(*((part.T / whole).T for part in self))


def sobol_indices(model: ChebyshevModel, distributions: Any) -> Indices:
    marginals = read_marginals(distributions, model)
    if model.mean_link is IDENTITY and not model.schema.cycles:
        return _exact_indices(model.expansion, marginals)
    return _sampled_indices(model, marginals)


def _exact_indices(expansion: Expansion, marginals: dict[int, Any]) -> Indices:
    """Centre every factor. Products of different features are then uncorrelated."""
    n_factors, means, deviations = {}, {}, {}
    for j, top in expansion.terms.highest().items():
        basis = expansion.bases[j]
        x, chances = quadrature(marginals[j], basis, top)
        table, n_factors[j] = basis.values(x, top), top + 2
        if basis.extrapolation == "linear" and basis.overshoot(x).any():
            table = np.vstack([table, basis.extensions(x, top)])
        means[j] = table @ chances
        table -= means[j][:, None]
        table *= np.sqrt(chances)
        deviations[j] = table

    # Beyond the domain, each factor in turn gives way to its extension, listed next.
    rows: dict[Term, int] = {}
    for row, listed in enumerate(expansion.terms.listed(), 1):
        term = tuple((j, k % n_factors[j]) for j, k in listed)
        rows[term] = row
        for i, (j, k) in enumerate(term):
            if len(means[j]) > n_factors[j]:
                rows[*term[:i], (j, k + n_factors[j]), *term[i + 1 :]] = row
    parts, coef = (
        Subproducts.of(Terms.of(list(rows))),
        expansion.coef[[0, *rows.values()]],
    )
    terms = [(), *parts.terms.listed()]
    products = np.array([prod(means[j][k] for j, k in term) for term in terms], float)
    centred = np.zeros((len(terms), coef.shape[1]))
    for own, subsets in parts.by_order:
        # A centred subproduct is weighted by the means of the factors that it lacks.
        np.add.at(centred, subsets, products[subsets[:, ::-1], None] * coef[own, None])

    effects, owners = parts.effects()
    indices, total = Indices.zeros(coef.shape[1], len(expansion.bases)), 0 * coef[0]
    for effect, features in enumerate(effects[1:], 1):
        places = np.flatnonzero(owners == effect)
        numbers = np.array([terms[place] for place in places])[..., 1].T
        factors = [deviations[j][k] for j, k in zip(features, numbers, strict=True)]
        variance = _variance(factors, centred[places])
        total += variance
        indices.total_order[:, features] += variance[:, None]
        if len(features) == 1:
            indices.first_order[:, features[0]] = variance
        if len(features) == 2:
            indices.second_order[:, features, features[::-1]] = variance[:, None]
    return indices.as_shares(total, centred[0])


def _variance(factors: list[Floats], weights: Floats) -> Floats:
    """Return that of a sum of products, given each feature's weighted deviations."""
    if len(factors) == 1:
        # A column of many levels would have a huge Gram matrix.
        variance = np.sum((weights.T @ factors[0]) ** 2, axis=1)
    else:
        gram = np.prod([each @ each.T for each in factors], axis=0)
        variance = np.sum(weights * (gram @ weights), axis=0)
    # Terms that cancel, as all the levels of a column do, leave rounding behind.
    alone = np.prod([np.vecdot(each, each) for each in factors], axis=0) @ weights**2
    return variance * (variance > 100 * EPSILON * alone)


def _sampled_indices(model: ChebyshevModel, marginals: dict[int, Any]) -> Indices:
    """Swap columns between two samples (Saltelli, 2002)."""
    schema, link = model.schema, model.mean_link
    # Any value within their domain will do for the unused features.
    row = model.bases.knots[: len(schema.kinds), 0]
    used, samples = np.array(list(marginals), np.intp), np.tile(row, (2, _N_DRAWS, 1))
    draws = qmc.Sobol(2 * len(used) + 1, rng=0).random(_N_DRAWS).clip(1e-14).T
    for place, j in enumerate(used.tolist()):
        samples[..., j] = marginals[j].ppf(draws[2 * place : 2 * place + 2])
    X = schema.with_cycles(samples.reshape(-1, len(row)))
    eta, both = model.expansion(X), model.predict(X).reshape(2, _N_DRAWS, -1)
    mean, variance = both.mean(axis=(0, 1)), both.var(axis=(0, 1))
    a, b = both - mean

    # What a and b gain when one feature comes from the other sample.
    gains = np.zeros((2, len(used), *a.shape))
    for place, j in enumerate(used.tolist()):
        is_swapped = schema.sources == j
        part, columns = _terms_with(model, is_swapped)
        own = X[:, columns]
        swapped = np.where(is_swapped[columns], np.roll(own, _N_DRAWS, axis=0), own)
        changed = link.bounded(eta + part(swapped) - part(own), model.active_ceilings)
        gains[:, place] = link.inverse(changed).reshape(both.shape) - both
    indices = Indices.zeros(len(mean), len(row))
    indices.first_order[:, used] = np.mean(b * gains[0] + a * gains[1], axis=1).T / 2
    indices.total_order[:, used] = np.mean(gains**2, axis=(0, 2)).T / 2
    joint = gains[0].transpose(2, 0, 1) @ gains[1].transpose(2, 1, 0) / _N_DRAWS
    pairs = (joint + joint.mT) / 2 * (1 - np.eye(len(used)))
    indices.second_order[np.ix_(np.arange(len(mean)), used, used)] = pairs
    return indices.as_shares(variance, mean)


def _terms_with(model: ChebyshevModel, features: Mask) -> tuple[Expansion, Ints]:
    """Return the terms that have any of these features, on the columns they need."""
    has_any = (features[model.terms.features] & (model.terms.numbers != 0)).any(axis=1)
    terms, coef = model.terms[has_any], model.coef[np.r_[True, has_any]]
    return Expansion(model.bases, terms, coef).narrow()
