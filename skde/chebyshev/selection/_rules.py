"""Which terms the settings allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from math import comb
from typing import Any, Self

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.model import MISSING, Bases, Effect, Term, Terms

MAX_DEGREE = 1000
MAX_GROUPS = 10**6
#: A table's first model may have so many non-linear terms, and indicators of levels.
USUAL_TERMS, _USUAL_INDICATORS = 450, 600
_TERMS_PER_ROOT_ROW = 12
_MOST_GROWN, _MAX_CHOSEN_DEGREE = 2000, 200
#: On even levels, polynomials need this many degrees per level to tell them all apart.
_DEGREES_PER_LEVEL = 1.6


@dataclass(frozen=True)
class TermRules:
    """The user's settings, with None for what is left to choose."""

    #: They number the factors, and say which features are monotone.
    bases: Bases
    #: By feature: how many polynomials or harmonics its distinct values can determine,
    #: how many indicators of levels it has, and the degree that it was given, or zero.
    degree_caps: Ints
    n_indicators: Ints
    given_degrees: Ints
    #: How many of those indicators may be main effects. The rest may only interact.
    n_main_indicators: Ints
    #: Whether a missing value has an indicator, and whether the values are levels.
    has_missing: Mask
    is_categorical: Mask
    #: A row for each set of features that may interact, or None if all may.
    groups: Mask | None
    #: The most features in a term, whichever setting says so.
    max_order: int
    degree: int | None
    max_interaction: int | None
    alpha: float | None
    #: The most terms to weigh at once, and the most to keep.
    room: int
    max_terms: int
    #: Whether the user set that limit, and so allows a model to grow all the way to it.
    is_limit_given: bool
    is_linked: bool
    #: A cap on the effects, and whether to leave out those that are not worth reading.
    max_effects: int | None
    is_short: bool
    #: Whether that cap has been applied.
    is_capped: bool = False

    @property
    def directions(self) -> Ints:
        return self.bases.directions

    @property
    def has_levels(self) -> Mask:
        return self.bases.has_levels

    @property
    def _has_factors(self) -> Mask:
        return self.degree_caps + self.n_indicators > 0

    @property
    def varying(self) -> Ints:
        return np.flatnonzero(self._has_factors | self.has_missing)

    @property
    def is_curve(self) -> bool:
        """Whether least squares is to fit one polynomial, with no value missing."""
        is_plain = (self.bases.is_polynomial & ~self.has_missing)[self.varying].all()
        return bool(is_plain) and not self.is_linked and len(self.varying) <= 1

    @property
    def max_indicators(self) -> int:
        return min(_USUAL_INDICATORS, self.room // 2)

    def affordable(self, n_rows: int, n_predictors: int) -> int:
        """Return the most terms that a table's model may grow to on so many rows."""
        if self.is_limit_given:
            return self.max_terms
        # The time goes with the rows, the predictors and at least the terms squared.
        usual = USUAL_TERMS + _TERMS_PER_ROOT_ROW * np.sqrt(n_rows)
        return min(int(usual / np.cbrt(n_predictors)), _MOST_GROWN, self.max_terms)

    def tops(self, degrees: int | Ints) -> Ints:
        """Return how many polynomials or harmonics each feature has, to a degree."""
        return np.minimum(self.degree_caps, self.bases.factors_per_degree * degrees)

    @property
    def required_degrees(self) -> Ints:
        """Each feature's main effect has the terms up to this degree, if it has any."""
        return np.maximum(self.given_degrees, self.degree or 1)

    @property
    def highest(self) -> Ints:
        """How many polynomials or harmonics each feature may have in a table."""
        caps = self.degree_caps
        is_spaced = (caps > 2) & self.bases.is_polynomial
        ample = np.where(is_spaced, _DEGREES_PER_LEVEL * caps, caps).astype(np.intp)
        is_given = (self.given_degrees > 0) | bool(self.degree)
        chosen = ample.clip(0, _MAX_CHOSEN_DEGREE)
        return np.where(is_given, self.tops(self.required_degrees), chosen)

    @property
    def is_open(self) -> bool:
        """Whether both the degree and the penalty are left to choose."""
        return self.degree is None and self.alpha is None

    @property
    def is_fixed(self) -> bool:
        """Whether the settings alone say what the terms are."""
        return self.degree == 1 or None not in (self.degree, self.max_interaction)

    def allows(self, effects: Ints) -> Mask:
        """Tell which rows of features, padded with -1, may make up a term.

        A monotone feature may have one partner, which has levels and is not monotone.
        Its slope can then be bounded at each of those.
        """
        orders, is_free = np.sum(effects >= 0, axis=1), self.directions == 0
        is_bound = np.r_[~is_free, False][effects].any(axis=1)
        has_partner = np.r_[is_free & self.is_categorical, False][effects].any(axis=1)
        allowed = (orders <= self.max_order) & (~is_bound | has_partner & (orders == 2))
        if self.groups is not None:
            members = np.pad(self.groups.T, [(0, 1), (0, 0)], constant_values=True)
            shared = np.bitwise_and.reduce(np.packbits(members, 1)[effects], axis=1)
            allowed &= shared.any(axis=1)
        return allowed | (orders <= 1)

    def narrow(self, features: Ints) -> Self:
        arrays: dict[str, Any] = {
            name: value[..., features]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, bases=self.bases.take(features), **arrays)

    def within(self, effects: list[Effect]) -> Self:
        """Allow these effects alone. They include those within their interactions."""
        groups = np.array([np.isin(range(len(self.bases)), each) for each in effects])
        is_used = groups.any(axis=0)
        return replace(
            self,
            degree_caps=self.degree_caps * is_used,
            n_indicators=self.n_indicators * is_used,
            has_missing=self.has_missing & is_used,
            groups=groups,
            is_capped=True,
        )

    def limited(self, n_terms: int) -> Self:
        room, most = min(self.room, n_terms), min(self.max_terms, n_terms)
        return replace(self, room=room, max_terms=most)

    def check_size(self) -> None:
        """Refuse settings that ask for too much, before any design is built."""
        groups = np.ones((1, 1), bool) if self.groups is None else self.groups
        is_partner = self._has_factors & (self.directions == 0)
        n_partners = int(np.sum(groups & is_partner, axis=1).max(initial=0))
        order = min(
            self.max_interaction or 1, self.max_order, self.degree or MAX_DEGREE
        )
        sizes = range(2, min(order, n_partners) + 1)
        if any(comb(n_partners, size) > MAX_GROUPS for size in sizes):
            raise ValueError(
                f"max_interaction={self.max_interaction} allows more than "
                f"{MAX_GROUPS:,} groups of {n_partners} features. Lower "
                "max_interaction, or leave it at 'auto'."
            )
        degree = self.degree or self.given_degrees.max()
        terms = list(islice(self.all_terms(), self.max_terms + 1)) if degree else []
        if len(terms) > self.max_terms:
            raise ValueError(
                f"degree={degree} with max_interaction="
                f"{self.max_interaction or 'auto'} needs more than "
                f"{self.max_terms:,} terms, the limit that max_terms, this table and "
                "the loss set. Lower degree or max_interaction, or leave them at "
                "'auto'."
            )
        count = len(set(Terms.of(terms).effects()))
        if self.degree and self.max_interaction and count > (self.max_effects or count):
            raise ValueError(
                f"degree={self.degree} with max_interaction={self.max_interaction} "
                f"uses every term of {count:,} effects, but max_effects="
                f"{self.max_effects}. Leave one of the three at 'auto'."
            )

    def factors(self, tops: Ints, n_indicators: Ints) -> Terms:
        """Return a term for each indicator, and for so many of the other factors.

        Each feature's first come before any one's second.
        """
        counts = np.c_[tops, n_indicators]
        steps = np.arange(counts.max(initial=0))[:, None, None]
        places, features, is_indicator = np.nonzero(steps < counts)
        numbers = 1 + places + self.bases.n_levels[features] * (1 - is_indicator)
        missing = np.flatnonzero(self.has_missing)
        numbers = np.r_[np.full(len(missing), MISSING), numbers]
        return Terms.main_effects(np.r_[missing, features], numbers)

    def main_effects(self, degree: int, max_level: int = 2**15) -> Terms:
        """Return the terms of one feature each, lowest numbers first."""
        counts = np.minimum(self.n_indicators, self.n_main_indicators)
        return self.factors(self.tops(degree), counts.clip(0, max_level))

    def all_terms(self) -> Iterator[Term]:
        """Yield every term that a given degree calls for."""
        tops = self.tops(np.maximum(self.given_degrees, self.degree or 0))
        singles = self.factors(tops, self.n_indicators)
        if not self.degree:
            singles = singles[self.given_degrees[singles.features[:, 0]] > 0]
        yield from singles.listed()
        pairs = zip(singles.listed(), singles.degrees(self.bases).tolist(), strict=True)
        factors = sorted((j, k, size) for ((j, k),), size in pairs if k > 0)
        allows = cache(lambda effect: self.allows(np.array([effect]))[0])

        def products(stem: Term, first: int, left: int) -> Iterator[Term]:
            yield from [stem] * (len(stem) > 1)
            has_room = left and len(stem) < (self.max_interaction or 1)
            effect = tuple(j for j, _ in stem)
            for i in range(first, len(factors) if has_room else 0):
                j, k, size = factors[i]
                if size <= left and j not in effect and allows((*effect, j)):
                    yield from products((*stem, (j, k)), i + 1, left - size)

        yield from products((), 0, self.degree or 0)


def degree_caps(X: Floats, periods: Floats) -> Ints:
    """Return one less than each column's number of distinct values.

    A periodic column has as many as its spacing would give on the whole circle.
    """

    def count(rows: Floats) -> Ints:
        return np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0) > 0, axis=0)

    # Most columns show enough values in their first rows.
    caps = count(X[: 2 * MAX_DEGREE])
    for j in np.flatnonzero(caps < MAX_DEGREE) if len(X) > 2 * MAX_DEGREE else ():
        caps[j] = count(X[:, j])
    for j in np.flatnonzero((periods > 0) & (caps > 0)):
        turns = np.unique(X[~np.isnan(X[:, j]), j] % periods[j]) / periods[j]
        gaps = np.sort(np.diff(turns, append=turns[0] + 1))[:-1]
        # By this mean, values that nearly coincide count as one.
        caps[j] = min(round(gaps.sum() / (gaps @ gaps or 1)), 2 * MAX_DEGREE) - 1
    return caps.clip(0, MAX_DEGREE)
