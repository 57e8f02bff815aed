"""Which terms the settings allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import comb
from typing import Self

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.model import MISSING, Effect, Term, Terms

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

    degree: int | None
    max_interaction: int | None
    alpha: float | None
    #: The highest degree that each feature's distinct values can determine, or for
    #: one that has levels, their number.
    degree_caps: Ints
    #: 1 or -1 for a monotone feature, which takes part in no interaction.
    directions: Ints
    #: The most terms to weigh at once, and the most to keep.
    room: int
    max_terms: int
    #: Whether the user set that limit, and so allows a model to grow all the way to it.
    is_limit_given: bool
    has_levels: Mask
    #: Whether training had both known and missing numbers there.
    has_missing: Mask
    is_linked: bool = False
    #: A cap on the effects, and whether to leave out those that are not worth reading.
    max_effects: int | None = None
    is_short: bool = False
    #: The only interactions that are allowed, if there is such a list.
    interactions: tuple[Effect, ...] | None = None

    @classmethod
    def of(
        cls,
        X: Floats,
        has_levels: Mask,
        directions: Ints,
        limit: int,
        is_linked: bool,
        degree: int | None,
        max_interaction: int | None,
        alpha: float | None,
        max_terms: int | None,
        max_effects: int | None,
    ) -> Self:
        """``limit`` is the most terms that the loss can be fitted with."""
        is_missing = np.isnan(X)
        has_missing = is_missing.any(axis=0) & ~is_missing.all(axis=0) & ~has_levels
        most = min(max_terms or limit, limit)
        # A few terms are best picked from many.
        room = min(max(2 * most, USUAL_TERMS), limit)
        caps = degree_caps(X, has_levels)
        settings = degree, max_interaction, alpha, caps, directions
        return cls(
            *settings,
            room,
            most,
            bool(max_terms),
            has_levels,
            has_missing,
            is_linked,
            max_effects,
        )

    @property
    def varying(self) -> Ints:
        return np.flatnonzero((self.degree_caps > 0) | self.has_missing)

    @property
    def is_curve(self) -> bool:
        """Whether least squares is to fit one column of numbers, with none missing."""
        has_indicators = (self.has_levels | self.has_missing)[self.varying].any()
        return not (self.is_linked or has_indicators) and len(self.varying) <= 1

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

    def tops(self, degree: int) -> Ints:
        """Return each feature's highest factor among terms of up to this degree."""
        return np.where(
            self.has_levels, self.degree_caps, self.degree_caps.clip(0, degree)
        )

    @property
    def highest(self) -> Ints:
        """Each feature's highest factor in any term of a table."""
        if self.degree:
            return self.tops(self.degree)
        caps = self.degree_caps
        ample = np.where(caps > 2, _DEGREES_PER_LEVEL * caps, caps).astype(np.intp)
        return np.where(self.has_levels, caps, ample.clip(0, _MAX_CHOSEN_DEGREE))

    @property
    def is_open(self) -> bool:
        """Whether both the degree and the penalty are left to choose."""
        return self.degree is None and self.alpha is None

    @property
    def is_fixed(self) -> bool:
        """Whether the settings alone say what the terms are."""
        return self.degree == 1 or None not in (self.degree, self.max_interaction)

    @property
    def _partners(self) -> Ints:
        return np.flatnonzero((self.directions == 0) & (self.degree_caps > 0))

    def narrow(self, features: Ints) -> Self:
        names = ("degree_caps", "directions", "has_levels", "has_missing")
        narrowed = replace(
            self, **{name: getattr(self, name)[features] for name in names}
        )
        if self.interactions is None:
            return narrowed
        places = {j: i for i, j in enumerate(features.tolist())}
        kept = (each for each in self.interactions if places.keys() >= set(each))
        return replace(
            narrowed,
            interactions=tuple(tuple(map(places.__getitem__, e)) for e in kept),
        )

    def within(self, effects: list[Effect]) -> Self:
        """Allow these effects alone. They include those within their interactions."""
        is_used = np.isin(
            range(len(self.degree_caps)), [e[0] for e in effects if not e[1:]]
        )
        return replace(
            self,
            degree_caps=self.degree_caps * is_used,
            has_missing=self.has_missing & is_used,
            interactions=tuple(each for each in effects if each[1:]),
        )

    def limited(self, n_terms: int) -> Self:
        room, most = min(self.room, n_terms), min(self.max_terms, n_terms)
        return replace(self, room=room, max_terms=most)

    def check_size(self) -> None:
        """Refuse settings that ask for too much, before any design is built."""
        n_partners = len(self._partners)
        order = min(self.max_interaction or 1, n_partners, self.degree or MAX_DEGREE)
        if any(comb(n_partners, size) > MAX_GROUPS for size in range(2, order + 1)):
            raise ValueError(
                f"max_interaction={self.max_interaction} allows more than "
                f"{MAX_GROUPS:,} groups of {n_partners} features. Lower "
                "max_interaction, or leave it at 'auto'."
            )
        if self.max_effects and self.degree and self.max_interaction:
            n_joint = sum(comb(n_partners, size) for size in range(2, order + 1))
            if (count := len(self.varying) + n_joint) > self.max_effects:
                raise ValueError(
                    f"degree={self.degree} with max_interaction={self.max_interaction} "
                    f"uses every term of {count:,} effects, but max_effects="
                    f"{self.max_effects}. Leave one of the three at 'auto'."
                )
        if self.degree and (
            self.tops(self.degree).sum() > self.max_terms
            or any(islice(self.all_terms(self.degree), self.max_terms, None))
        ):
            raise ValueError(
                f"degree={self.degree} with max_interaction="
                f"{self.max_interaction or 'auto'} needs more than "
                f"{self.max_terms:,} terms, the limit that max_terms, this table and "
                "the loss set. Lower degree or max_interaction, or leave them at "
                "'auto'."
            )

    def main_effects(self, degree: int, max_level: int = 2**15) -> Terms:
        """Return the terms of one feature each, lowest numbers first."""
        tops = np.where(
            self.has_levels, self.degree_caps.clip(0, max_level), self.tops(degree)
        )
        numbers, features = np.nonzero(np.c_[: tops.max(initial=0)] < tops)
        missing = np.flatnonzero(self.has_missing)
        numbers = np.r_[np.full(len(missing), MISSING), numbers + 1]
        return Terms.main_effects(np.r_[missing, features], numbers)

    def all_terms(self, degree: int) -> Iterator[Term]:
        """Yield every allowed term of total degree at most ``degree``."""
        tops, partners = self.tops(degree).tolist(), self._partners.tolist()

        def products(stem: Term, first: int, left: int) -> Iterator[Term]:
            yield from [stem] * (len(stem) > 1)
            has_room = left and len(stem) < (self.max_interaction or 1)
            for i in range(first, len(partners) if has_room else 0):
                is_level = self.has_levels[j := partners[i]]
                for k in range(1, 1 + (tops[j] if is_level else min(tops[j], left))):
                    yield from products(
                        (*stem, (j, k)), i + 1, left - (1 if is_level else k)
                    )

        yield from self.main_effects(degree).listed()
        yield from products((), 0, degree)


def degree_caps(X: Floats, has_levels: Mask) -> Ints:
    """Return one less than each column's number of distinct values, or its levels."""

    def count(rows: Floats) -> Ints:
        return np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0) > 0, axis=0)

    # Most columns show enough values in their first rows.
    caps = count(X[: 2 * MAX_DEGREE])
    for j in np.flatnonzero(caps < MAX_DEGREE) if len(X) > 2 * MAX_DEGREE else ():
        caps[j] = count(X[:, j])
    caps = np.minimum(caps, MAX_DEGREE)
    caps[has_levels] = np.fmax.reduce(X[:, has_levels]) + 1
    return caps
