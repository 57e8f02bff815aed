"""The factors that a table's terms are made of, and those terms' values.

Here a term is a row of indices into that list, highest first and padded with 0.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from skde._utils import Floats, Ints, Mask, blocks
from skde._weights import KEPT_VALUES, VALUES_AT_ONCE, Design
from skde.chebyshev.model import MISSING, Expansion, Terms
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._working import WorkingData

_MAX_CURVED_FEATURES = 200
_MAX_ORDER = 6
Keys = NDArray[np.uint64]


class Factors:
    """Each array has an entry per factor, the first for no factor at all."""

    def __init__(
        self, data: WorkingData, rules: TermRules, curved: Ints | None
    ) -> None:
        self._data, self._rules = data, rules
        spreads, strengths = associations(data, data.y)
        #: The features that may have more than a straight line.
        ranked = np.argsort(-strengths, kind="stable")
        self.curved = (
            np.sort(ranked[:_MAX_CURVED_FEATURES]) if curved is None else curved
        )
        is_curved = np.isin(np.arange(len(ranked)), self.curved)
        tops = np.where(is_curved, rules.highest, rules.tops(rules.required_degrees))
        listed, bases = rules.factors(tops, rules.n_indicators).table[:, 0], rules.bases
        features, numbers = listed[np.lexsort((*listed.T[::-1], listed[:, 1] < 0))].T

        self.feature, self.number = np.r_[-1, features], np.r_[0, numbers]
        #: Whether it indicates a level or a missing value, and so has degree 1.
        self.is_indicator = np.r_[False, bases.indicates(features, numbers)]
        self.degree = np.r_[0, bases.degrees(features, numbers)]
        is_joint = bases.has_levels[features] & (
            numbers > rules.n_main_indicators[features]
        )
        #: Whether it may be a term by itself.
        self.may_stand_alone = ~(self.is_indicator & np.r_[False, is_joint])
        is_joinable = is_curved & (rules.max_order > 1)
        is_joinable &= (rules.directions == 0) | rules.is_categorical.any()
        self.may_interact = np.r_[True, is_joinable[features]]
        #: About its variance over the rows.
        spreads = np.where(bases.is_polynomial, spreads, 0.5)
        self.variance = np.r_[1, np.minimum(spreads[features] * numbers**2, 0.5)]
        self.variance[self.number == 1] = spreads[features[numbers == 1]]
        for j in np.unique(self.feature[self.is_indicator]):
            own = self.is_indicator & (self.feature == j)
            x = data.X[:, j] + 1 if rules.has_levels[j] else 0 * data.X[:, j]
            counted = np.nan_to_num(x, nan=MISSING).astype(np.intp) + 1
            shares = np.bincount(counted, data.weights, self.number[own].max() + 2)
            shares = shares[self.number[own] + 1]
            self.variance[own] = shares * (1 - shares)
        self.width = min(
            rules.max_interaction or _MAX_ORDER, rules.max_order, len(ranked)
        )

        draws = np.random.default_rng(0).integers(2**63, size=(2, len(self.feature)))
        draws[:, 0] = 0
        self._own_keys, feature_keys = draws.astype(np.uint64)
        feature_keys = np.resize(feature_keys, len(ranked) + 1)
        self._feature_keys = feature_keys[self.feature + 1]
        self._known: dict[tuple[int, int], Floats] = {}

    def keys(self, terms: Ints) -> Keys:
        """Return a number for each term that no other has, but by remote chance."""
        return self._own_keys[terms].sum(axis=1)

    def effect_keys(self, terms: Ints) -> Keys:
        """Return the same for each term's set of features."""
        return self._feature_keys[terms].sum(axis=1)

    def singles(self, chosen: Mask) -> Ints:
        """Return a term for each chosen factor."""
        places = np.flatnonzero(chosen[1:]) + 1
        return np.pad(places[:, None], [(0, 0), (0, self.width - 1)])

    def degrees(self, terms: Ints) -> Ints:
        return self.degree[terms].sum(axis=1)

    def variances(self, terms: Ints) -> Floats:
        return self.variance[terms].prod(axis=1)

    def times(self, stems: Ints, places: Ints) -> tuple[Ints, Ints]:
        """Return the allowed products of each stem with a factor, and their places."""
        is_new = (self.feature[stems] != self.feature[places, None]).all(axis=1)
        may_join = self.may_interact[stems].all(axis=1) & self.may_interact[places]
        sizes = self.degrees(stems) + self.degree[places]
        has_room = (stems[:, -1] == 0) & (sizes <= (self._rules.degree or np.inf))
        allowed = np.flatnonzero(is_new & has_room & (may_join | (stems[:, 0] == 0)))
        terms = stems[allowed]
        terms[:, -1] = places[allowed]
        if self._rules.groups is not None or self._rules.directions.any():
            is_allowed = self._rules.allows(self.feature[terms])
            terms, allowed = terms[is_allowed], allowed[is_allowed]
        return -np.sort(-terms, axis=1), allowed

    def terms(self, terms: Ints) -> Terms:
        return Terms(
            np.stack([self.feature[terms].clip(0), self.number[terms]], axis=-1)
        )

    def find(self, terms: Terms) -> tuple[Ints, Mask]:
        """Undo :meth:`terms`, and tell which terms have all their factors listed."""
        pairs = zip(self.feature.tolist(), self.number.tolist(), strict=True)
        index, (listed, slots) = (
            {pair: i for i, pair in enumerate(pairs)},
            terms.factors,
        )
        found = np.array([0, *(index.get((j, k), -1) for j, k in listed[1:].tolist())])
        rows = -np.sort(-np.pad(found[slots], [(0, 0), (0, self.width)]), axis=1)
        is_listed = rows.min(axis=1) >= 0
        return rows[is_listed, : self.width], is_listed

    def design(self, terms: Ints) -> tuple[Design, Floats]:
        """Return a constant and the terms, about centred, and what was taken off."""
        data = self._data
        expansion = Expansion(data.bases, self.terms(terms))
        n_values = len(data.y) * len(terms)
        size = len(data.y) if n_values <= KEPT_VALUES else 2 * expansion.block_size
        parts = unit_blocks(data.units, size)
        some = slice(None, None, len(parts))
        known = None if parts[1:] else self._known
        first = expansion.design(data.X[some], known).T
        means = first @ data.weights[some] / data.weights[some].sum()
        means[0] = 0
        whole = [] if parts[1:] else [first]

        def build(rows: slice) -> Floats:
            values = whole.pop() if whole else expansion.design(data.X[rows]).T
            values -= means[:, None]
            return values

        return Design(build, parts, n_values), means


def unit_blocks(units: Ints, size: int) -> list[slice]:
    """Cut sorted rows into blocks of about this size, between their units."""
    cuts = np.unique(np.r_[units.searchsorted(units[::size]), len(units)]).tolist()
    return [slice(*ends) for ends in pairwise(cuts)]


def associations(
    data: WorkingData, y: Floats, by_rank: bool = False
) -> tuple[Floats, Floats]:
    """Return the mapped variances, and the variance of ``y`` that a parabola explains.

    Levels and periodic columns come first, whatever they explain.
    """
    weights, features, found = data.weights, np.arange(data.X.shape[1]), []
    scores = weights * np.atleast_2d((y - weights @ y).T)
    for part in blocks(len(features), VALUES_AT_ONCE // 8 // len(weights)):
        some = data.narrow(features[part])
        line = rankdata(some.filled(), axis=0) if by_rank else some.bases.map(some.X).T
        line = line - weights @ line
        shapes = line, line**2 - weights @ line**2
        explained = (
            np.sum((scores @ s) ** 2, 0) / (weights @ s**2 + 1e-12) for s in shapes
        )
        found.append(np.array([weights @ line**2 + 1e-9, sum(explained)]))
    variances, strengths = np.hstack(found)
    return variances, np.where(data.bases.is_polynomial, strengths, np.inf)
