"""Rewrite a sum of products as a sum of products of centred factors."""

from collections import defaultdict
from itertools import combinations
from math import prod

import numpy as np
from scipy import sparse

from skde._utils import Floats
from skde.chebyshev.model import Term


def with_parts(terms: list[Term]) -> list[Term]:
    """Return the terms and all their sub-products, the constant first."""
    return list(dict.fromkeys(part for term in terms for part in _parts(term)))


def by_features(terms: list[Term]) -> dict[tuple[int, ...], list[int]]:
    """Return the places of the terms of each set of features, but the constant's."""
    members = defaultdict(list)
    for place, term in enumerate(terms[1:], 1):
        members[tuple(j for j, _ in term)].append(place)
    return dict(members)


def _parts(term: Term) -> list[Term]:
    return [part for size in range(len(term) + 1) for part in combinations(term, size)]


def changes_of_basis(terms: list[Term], means: Floats) -> list[sparse.csc_array]:
    """Return the maps from the weights of plain products to centred ones', and back."""
    places = {term: place for place, term in enumerate(terms)}
    mean_of = {term[0]: means[places[term]] for term in terms if len(term) == 1}
    cells = [
        (places[part], place, prod(mean_of[f] for f in term if f not in part))
        for place, term in enumerate(terms)
        for part in _parts(term)
    ]
    rows, columns, values = map(np.array, zip(*cells, strict=True))
    orders = np.array(list(map(len, terms)))
    signs = (-1.0) ** (orders[columns] - orders[rows])
    return [
        sparse.csc_array((v * 1.0, (rows, columns))) for v in (values, signs * values)
    ]
