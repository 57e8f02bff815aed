"""Products of basis functions, each of a different feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from skde._utils import Ints, Mask
from skde.chebyshev.model._basis import Bases

#: One row of ``Terms`` as a key: each factor's feature and number, sorted.
Term: TypeAlias = tuple[tuple[int, int], ...]
#: A main effect or an interaction: its features, sorted.
Effect: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Terms:
    """A list of terms, without the constant.

    ``table`` has shape (n_terms, width, 2), and gives each factor's feature and its
    number in that feature's basis. A number of zero stands for no factor.
    """

    table: Ints

    @classmethod
    def of(cls, terms: Sequence[Term]) -> Self:
        width = max(map(len, terms), default=1)
        padded = [term + ((0, 0),) * (width - len(term)) for term in terms]
        return cls(np.array(padded, np.intp).reshape(len(terms), width, 2))

    @classmethod
    def main_effects(cls, features: Any, numbers: Any) -> Self:
        return cls(np.stack(np.broadcast_arrays(features, numbers), axis=-1)[:, None])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.table[rows])

    @property
    def features(self) -> Ints:
        return self.table[..., 0]

    @property
    def numbers(self) -> Ints:
        return self.table[..., 1]

    @property
    def orders(self) -> Ints:
        """How many features each term has."""
        return np.count_nonzero(self.numbers, axis=1)

    def degrees(self, bases: Bases) -> Ints:
        """Return the total degrees."""
        return bases.degrees(self.features, self.numbers).sum(axis=1)

    def listed(self) -> list[Term]:
        rows = self.table.tolist()
        return [tuple(sorted((j, k) for j, k in row if k)) for row in rows]

    def effects(self) -> list[Effect]:
        """Return each term's features."""
        return [tuple(j for j, _ in term) for term in self.listed()]

    def renumbered(self, features: Ints) -> Self:
        """Return the same terms, where feature ``j`` becomes ``features[j]``."""
        return type(self)(np.stack([features[self.features], self.numbers], axis=-1))

    @cached_property
    def factors(self) -> tuple[Ints, Ints]:
        """The distinct factors, led by the constant, and each term's indices there."""
        keys = (self.features + 1 << 32) * (self.numbers != 0) + self.numbers
        _, first, slots = np.unique(np.r_[0, keys.ravel()], True, True)
        listed = np.vstack([[0, 0], self.table.reshape(-1, 2)])[first]
        return listed, slots[1:].reshape(keys.shape)

    def highest(self) -> dict[int, int]:
        """Return the highest number, or at least one, of each feature in use."""
        features, numbers = self.factors[0][1:].T
        is_last = np.diff(features, append=-1) != 0
        tops = numbers[is_last].clip(1)
        return dict(zip(features[is_last].tolist(), tops.tolist(), strict=True))

    def by_feature(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Yield each feature in use, the terms that have it, and its numbers there."""
        terms, slots = np.nonzero(self.numbers)
        features, numbers = self.table[terms, slots].T
        order = features.argsort(kind="stable")
        used, starts = np.unique(features[order], return_index=True)
        for j, own in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
            yield j, terms[own], numbers[own]


def union(each: list[Terms], has_levels: Mask) -> tuple[Terms, list[Ints]]:
    """Return the terms that any has, simplest first, and its coefficients' indices."""
    listed = [terms.listed() for terms in each]

    def rank(term: Term) -> tuple[int, int, list[tuple[int, int]]]:
        degree = sum(1 if has_levels[j] else abs(k) for j, k in term)
        return len(term), degree, [(j, k if has_levels[j] else -k) for j, k in term]

    ordered = sorted({term for terms in listed for term in terms}, key=rank)
    index = {term: i for i, term in enumerate(ordered, 1)}
    return Terms.of(ordered), [np.array([0, *map(index.get, own)]) for own in listed]
