"""Which terms the settings allow. A term is a row of degrees, one per feature."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Self

import numpy as np

from skde._utils import Floats, Ints

MAX_DEGREE = 1000
MAX_GROUPS = 10**6
DEGREE_TYPE: type = np.int16


@dataclass(frozen=True)
class TermRules:
    """The user's settings, with None for what is left to choose."""

    degree: int | None
    max_interaction: int | None
    alpha: float | None
    #: The highest degree that each feature's distinct values can determine.
    degree_caps: Ints
    #: 1 or -1 for a monotone feature, which takes part in no interaction.
    directions: Ints
    max_terms: int

    @property
    def is_curve(self) -> bool:
        return bool(np.count_nonzero(self.degree_caps) <= 1)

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
        caps, directions = self.degree_caps[features], self.directions[features]
        return replace(self, degree_caps=caps, directions=directions)

    def limited(self, n_terms: int) -> Self:
        return replace(self, max_terms=min(self.max_terms, n_terms))

    def check_size(self) -> None:
        """Refuse settings that ask for too much, by counting and not building."""
        n_partners = len(self._partners)
        order = min(self.max_interaction or 1, n_partners, self.degree or MAX_DEGREE)
        if any(comb(n_partners, size) > MAX_GROUPS for size in range(2, order + 1)):
            raise ValueError(
                f"max_interaction={self.max_interaction} allows more than "
                f"{MAX_GROUPS:,} groups of {n_partners} features. Lower "
                "max_interaction, or leave it at 'auto'."
            )
        if self.degree is not None and self._count(self.degree, order) > self.max_terms:
            raise ValueError(
                f"degree={self.degree} with max_interaction="
                f"{self.max_interaction or 'auto'} needs more than "
                f"{self.max_terms:,} terms, the limit for this table and loss. Lower "
                "degree or max_interaction, or leave them at 'auto'."
            )

    def _count(self, degree: int, order: int) -> float:
        caps = np.minimum(self.degree_caps, degree)
        if order < 2 or caps.sum() > self.max_terms:
            return float(caps.sum())
        # ways[k, t] counts the terms of k features and total degree t.
        ways = np.zeros((order + 1, degree + 1))
        ways[0, 0] = 1
        for cap in caps[self._partners]:
            before = ways[:-1].copy()
            for power in range(1, cap + 1):
                ways[1:, power:] += before[:, :-power]
            if ways[2:].sum() > self.max_terms:
                break
        return float(caps.sum() + ways[2:].sum())

    def main_effects(self, degree: int) -> Ints:
        """Return the terms of one feature each, lowest degrees first."""
        powers, features = np.nonzero(np.arange(degree)[:, None] < self.degree_caps)
        terms: Ints = np.zeros((len(powers), len(self.degree_caps)), dtype=DEGREE_TYPE)
        terms[np.arange(len(powers)), features] = powers + 1
        return terms

    def all_terms(self, degree: int) -> Ints:
        """Return every allowed term of total degree at most ``degree``."""
        terms = [self.main_effects(degree)]
        for size in range(2, min(self.max_interaction or 1, degree) + 1):
            for group in map(list, combinations(self._partners, size)):
                powers = _powers(self.degree_caps[group], degree)
                terms.append(
                    np.zeros((len(powers), len(self.degree_caps)), DEGREE_TYPE)
                )
                terms[-1][:, group] = powers
        return np.vstack(terms)


def _powers(caps: Ints, degree: int) -> list[list[int]]:
    """List the ways to give each feature a positive power, up to ``degree`` in all."""
    if not len(caps):
        return [[]]
    highest = min(caps[0], degree - len(caps) + 1)
    return [
        [power, *rest]
        for power in range(1, highest + 1)
        for rest in _powers(caps[1:], degree - power)
    ]


def degree_caps(X: Floats) -> Ints:
    """Return one less than each column's number of distinct values."""

    def count(rows: Floats) -> Ints:
        return np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)

    # Most columns show enough values in their first rows.
    caps = count(X[: 2 * MAX_DEGREE])
    for j in np.flatnonzero(caps < MAX_DEGREE) if len(X) > 2 * MAX_DEGREE else ():
        caps[j] = count(X[:, j])
    return np.minimum(caps, MAX_DEGREE)
