"""From a raw table to columns of unit scale, with target encoding for many levels."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np

from skde._data import CYCLES, Schema
from skde._utils import Floats, Ints, Mask

_N_KNOTS = 256
_N_FOLDS = 5
#: A level's mean target is drawn towards the overall one by so many rows.
_PRIOR_ROWS = 3
#: A level's count says more than its identity only among many levels.
_MANY_LEVELS = 32


@dataclass(eq=False)
class TableEncoder:
    """How an :class:`EncodedRegressor` or its classifier turns a table into numbers.

    Parameters
    ----------
    schema : Schema
        How the table is read.
    numbers : dict
        For each numeric column that varies, the knots and values of an increasing map.
    categorical : list of int
        The columns that are passed on as level codes. They come first.
    encodings : dict
        For each target-encoded column, or pair of them: the sorted codes of its levels,
        and a row of values for each. A last row serves for new levels.
    """

    schema: Schema
    numbers: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)
    categorical: list[int] = field(default_factory=list)
    encodings: dict[tuple[int, ...], tuple[Ints, Floats]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        schema: Schema,
        X: Floats,
        targets: Floats,
        weights: Floats,
        units: Ints,
        max_categories: int,
        max_paired: int,
    ) -> tuple[Self, Floats]:
        """Return the encoder of rows that the schema has read, and their encoding.

        That is cross-fitted: no row's encoding has seen the targets of its unit.
        """
        cycles = [
            (j, name)
            for j, kind in enumerate(schema.kinds)
            if kind == "date" and len(times := np.unique(X[~np.isnan(X[:, j]), j])) > 1
            for name, cycle in CYCLES.items()
            if cycle.is_seen_in(schema.local_time(j, times))
        ]
        encoder = cls(schema := replace(schema, cycles=cycles))
        X = schema.with_cycles(X)
        sizes = {
            j: len(levels)
            for j, levels in schema.categories.items()
            if len(levels) > 2 and j not in schema.ordered
        }
        encoder.categorical = [j for j in sizes if sizes[j] <= max_categories]
        encoder.numbers = {
            j: _scaling(x)
            for j, x in enumerate(X.T)
            if j not in sizes and len(np.unique(x)) > 1
        }
        largest = sorted(sizes, key=lambda j: -sizes[j])[:max_paired]
        sources = [(j,) for j in sizes if sizes[j] > max_categories]
        parts, folds = encoder._plain(X), units % _N_FOLDS
        centred = targets - weights @ targets / weights.sum()
        for source in [*sources, *combinations(largest, 2)]:
            codes, levels = np.unique(encoder._codes(X, source), return_inverse=True)
            values, own = _encode(levels, centred, weights, folds)
            encoder.encodings[source] = codes, values
            parts.append(own)
        return encoder, np.column_stack(parts)

    def _codes(self, X: Floats, source: tuple[int, ...]) -> Ints:
        codes = np.nan_to_num(X[:, source], nan=-1).astype(np.intp) + 1
        shape = [len(self.schema.categories[j]) + 1 for j in source]
        return np.ravel_multi_index(tuple(codes.T), shape)

    def _plain(self, X: Floats) -> list[Floats]:
        numbers = [
            np.where(np.isnan(X[:, j]), np.nan, np.interp(X[:, j], *scaling))
            for j, scaling in self.numbers.items()
        ]
        # Without any column that varies, a model still needs one to fit its constant.
        return [X[:, self.categorical], *(numbers or [np.zeros(len(X))])]

    def encode(self, X: Floats) -> Floats:
        """Return the encoding of new rows that the schema has read."""
        parts = self._plain(X)
        for source, (known, values) in self.encodings.items():
            codes = self._codes(X, source)
            places = known.searchsorted(codes) % len(known)
            parts.append(values[np.where(known[places] == codes, places, -1)])
        return np.column_stack(parts)


def _scaling(x: Floats) -> tuple[Floats, Floats]:
    """Average the standardised rank, which resolves dense regions, and value."""
    x = np.sort(x[~np.isnan(x)])
    knots = np.unique(x[np.linspace(0, len(x) - 1, _N_KNOTS).astype(np.intp)])
    if len(knots) <= 2:
        # A rare indicator would be huge in units of its standard deviation.
        return knots, np.array([-0.75, 0.75])[: len(knots)]
    ranks = (x.searchsorted(knots) + x.searchsorted(knots, "right")) / len(x) - 1
    values = np.arcsinh((knots - x.mean()) / (2 * x.std()))
    return knots, ranks / (2 * np.interp(x, knots, ranks).std()) + values


def _encode(
    levels: Ints, targets: Floats, weights: Floats, folds: Ints
) -> tuple[Floats, Floats]:
    """Return the values of each level and of a new one, and cross-fitted rows."""
    n_levels = levels.max() + 2

    def means(rows: Mask | slice) -> Floats:
        own, kept = levels[rows], weights[rows]
        sums = [np.bincount(own, kept * y, n_levels) for y in targets[rows].T]
        return np.transpose(sums / (np.bincount(own, kept, n_levels) + _PRIOR_ROWS))

    values, fitted = means(slice(None)), np.empty_like(targets)
    for fold in np.unique(folds):
        fitted[folds == fold] = means(folds != fold)[levels[folds == fold]]
    if n_levels > _MANY_LEVELS:
        # A new row does not count itself, so a training row must not either.
        counts = np.bincount(levels, minlength=n_levels)
        values = np.c_[values, np.log1p(counts)]
        fitted = np.c_[fitted, np.log(counts[levels])]
    centre, spread = fitted.mean(axis=0), fitted.std(axis=0)
    spread[spread < 1e-9] = np.inf
    return (values - centre) / spread, (fitted - centre) / spread
