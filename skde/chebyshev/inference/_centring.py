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
    return list(dict.fromkeys(part for term in terms for part in parts_of(term)))


def by_features(terms: list[Term]) -> dict[tuple[int, ...], list[int]]:
    """Return the places of the terms of each set of features, but the constant's."""
    members = defaultdict(list)
    for place, term in enumerate(terms[1:], 1):
        members[tuple(j for j, _ in term)].append(place)
    return dict(members)


def parts_of(term: Term) -> list[Term]:
    """Return a term's sub-products, the constant first."""
    return [part for size in range(len(term) + 1) for part in combinations(term, size)]


def to_centred(terms: list[Term], means: Floats) -> sparse.csc_array:
    """Return the map from the weights of plain products to those of centred ones."""
    places = {term: place for place, term in enumerate(terms)}
    mean_of = {term[0]: means[places[term]] for term in terms if len(term) == 1}
    cells = [
        (places[part], place, prod(mean_of[f] for f in term if f not in part))
        for place, term in enumerate(terms)
        for part in parts_of(term)
    ]
    rows, columns, values = map(np.array, zip(*cells, strict=True))
    return sparse.csc_array((values * 1.0, (rows, columns)))
