"""The factors that a table's terms are made of, and those terms' values.

Here a term is a row of factors' places in this list, highest first and padded with 0.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from skde._utils import Floats, Ints, Mask
from skde._weights import VALUES_AT_ONCE, Columns
from skde.chebyshev._features import MISSING
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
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
        spreads, strengths = _measure_features(data)
        strengths[rules.has_levels] = np.inf
        #: The features that may have more than a straight line.
        ranked = np.argsort(-strengths, kind="stable")
        self.curved = (
            np.sort(ranked[:_MAX_CURVED_FEATURES]) if curved is None else curved
        )
        is_curved = np.isin(np.arange(len(ranked)), self.curved)
        tops = np.where(is_curved, rules.highest, rules.tops(rules.degree or 1))
        features, numbers = np.nonzero(np.arange(tops.max()) < tops[:, None])
        missing = np.flatnonzero(rules.has_missing)
        features = np.r_[features, missing]
        numbers = np.r_[numbers + 1, np.full(len(missing), MISSING)]

        self.feature, self.number = np.r_[-1, features], np.r_[0, numbers]
        #: Whether it marks a level or a missing value, and so counts as of degree 1.
        self.is_mark = np.r_[False, rules.has_levels[features] | (numbers == MISSING)]
        self.degree = np.where(self.is_mark, 1, self.number)
        self.may_interact = np.r_[True, (is_curved & (rules.directions == 0))[features]]
        #: About its variance over the rows.
        self.energy = np.r_[1, np.minimum(spreads[features] * numbers**2, 0.5)]
        self.energy[self.number == 1] = spreads[features[numbers == 1]]
        for j in np.unique(self.feature[self.is_mark]):
            marks = self.is_mark & (self.feature == j)
            x = np.nan_to_num(data.X[:, j], nan=MISSING - 1) + 1
            counted = (
                x.astype(np.intp) + 1 if rules.has_levels[j] else 1 * (x != MISSING)
            )
            shares = np.bincount(counted, data.weights, self.number[marks].max() + 2)
            shares = shares[self.number[marks] + 1]
            self.energy[marks] = shares * (1 - shares)
        self.width = min(rules.max_interaction or _MAX_ORDER, len(ranked))

        draws = np.random.default_rng(0).integers(2**63, size=(2, len(self.feature)))
        draws[:, 0] = 0
        self._own_keys, feature_keys = draws.astype(np.uint64)
        self._feature_keys = np.resize(feature_keys, len(ranked) + 1)[self.feature + 1]
        self._tables: dict[int, Floats] = {}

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

    def sizes(self, terms: Ints) -> Ints:
        return self.degree[terms].sum(axis=1)

    def energies(self, terms: Ints) -> Floats:
        return self.energy[terms].prod(axis=1)

    def times(self, stems: Ints, places: Ints) -> tuple[Ints, Ints]:
        """Return the allowed products of each stem with a factor, and their places."""
        is_new = (self.feature[stems] != self.feature[places, None]).all(axis=1)
        may_join = self.may_interact[stems].all(axis=1) & self.may_interact[places]
        sizes = self.sizes(stems) + self.degree[places]
        has_room = (stems[:, -1] == 0) & (sizes <= (self._rules.degree or np.inf))
        allowed = np.flatnonzero(is_new & has_room & (may_join | (stems[:, 0] == 0)))
        terms = stems[allowed]
        terms[:, -1] = places[allowed]
        return -np.sort(-terms, axis=1), allowed

    def spelt_out(self, terms: Ints) -> Ints:
        """Return each term as a row of factors' numbers, one per feature."""
        table: Ints = np.zeros((len(terms), len(self._data.bases) + 1), DEGREE_TYPE)
        table[np.c_[: len(terms)], self.feature[terms]] = self.number[terms]
        return table[:, :-1]

    def find(self, table: Ints) -> tuple[Ints, Mask]:
        """Undo :meth:`spelt_out`, and mark the terms whose factors are all listed."""
        pairs = zip(self.feature.tolist(), self.number.tolist(), strict=True)
        places = {pair: place for place, pair in enumerate(pairs)}
        terms = np.zeros((len(table), self.width), np.intp)
        for term, row in zip(terms, table, strict=True):
            own = [places.get((j, row[j]), -1) for j in np.flatnonzero(row).tolist()]
            term[: len(own)] = sorted(own, reverse=True)
        is_listed = terms.min(axis=1) >= 0
        return terms[is_listed], is_listed

    def columns(self, terms: Ints) -> tuple[Columns, Floats]:
        """Return a constant and the terms, about centred, and what was taken off."""
        data = self._data
        size = 2 * VALUES_AT_ONCE // max(len(terms), self.number[terms].max(initial=1))
        parts = unit_blocks(data.units, size)
        some = slice(None, None, len(parts))
        first, weights = self._values(terms, some), data.weights[some]
        means = first @ weights / weights.sum()
        means[0] = 0

        def build(rows: slice) -> Floats:
            values = whole.pop() if whole else self._values(terms, rows)
            values -= means[:, None]
            return values

        whole = [first] if len(parts) == 1 else []
        return Columns(build, parts, len(data.y) * len(terms)), means

    def _values(self, terms: Ints, rows: slice) -> Floats:
        X, used = self._data.X[rows], np.unique(terms[terms > 0])
        tables = self._tables if len(X) == len(self._data.X) else {}
        pairs = np.c_[self.feature[used], self.number[used]].tolist()
        for j, top in dict(sorted(pairs)).items():
            if len(tables.get(j, ())) < max(top, 0) + 2:
                tables[j] = self._data.bases[j].continued(X[:, j], max(top, 0))
        factors = dict(
            zip(used.tolist(), (tables[j][k] for j, k in pairs), strict=True)
        )
        values = np.empty((len(terms) + 1, len(X)))
        values[0] = 1
        for row, (first, *others) in zip(values[1:], terms.tolist(), strict=True):
            row[:] = factors[first]
            for other in filter(None, others):
                row *= factors[other]
        return values


def unit_blocks(units: Ints, size: int) -> list[slice]:
    """Cut sorted rows into blocks of about this size, between their units."""
    cuts = np.unique(np.r_[units.searchsorted(units[::size]), len(units)]).tolist()
    return [slice(*ends) for ends in pairwise(cuts)]


def _measure_features(data: WorkingData) -> tuple[Floats, Floats]:
    """Return the mapped variances, and how strongly y rises or bends with each."""
    mapped, weights = data.bases.map(data.X), data.weights
    pulls = weights * np.atleast_2d((data.y - weights @ data.y).T)
    line = mapped - (mapped @ weights)[:, None]
    mapped **= 2
    mapped -= (mapped @ weights)[:, None]
    variances = [np.einsum("ij,ij,j->i", a, a, weights) for a in (line, mapped)]
    strengths = sum(
        np.sum((shape @ pulls.T) ** 2, axis=1) / (variance + 1e-12)
        for shape, variance in zip((line, mapped), variances, strict=True)
    )
    return np.maximum(variances[0], 1e-9), np.asarray(strengths)
