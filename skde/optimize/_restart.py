"""Spreading a population again when it has collapsed too early."""

import math
from dataclasses import dataclass

import numpy as np

from skde._utils import Floats
from skde.optimize._base import Search

_PERIOD = 10
_COLLAPSED = 0.3


@dataclass
class Restart:
    """A population to go on from, whose first row may give way to the run's best."""

    population: Floats
    keeps_best: bool = True


class Respreader:
    """Proposes new populations around the best individual."""

    def __init__(self, search: Search, *, learns_units: bool) -> None:
        self._learns_units = learns_units
        self._anchor = search.best.copy()
        # Distances count in first spreads, so the parameters' units do not matter.
        spread = search.population.std(axis=0)
        self._unit = np.where(spread > 0, spread, 1.0)

    def after_collapse(self, search: Search) -> Restart | None:
        """Re-spread if the population is much narrower than its best's last move."""
        if search.generation % _PERIOD:
            return None
        best = search.best.copy()
        move, self._anchor = best - self._anchor, best
        size = len(search.population)
        spreads = np.full(size, 1 / size).dot(np.abs(search.population - best))
        if self._learns_units:
            self._learn_units(np.abs(move) + spreads)
        move /= self._unit
        moved = math.sqrt(move.dot(move) / len(move))
        # Parameters that rest on a bound have no spread, and need none.
        relative = sorted(filter(None, (spreads / self._unit).tolist()))
        if not relative or relative[len(relative) // 2] >= _COLLAPSED * moved:
            return None
        noise = search.rng.standard_normal(search.population.shape)
        return Restart(best + moved * self._unit * noise)

    def _learn_units(self, activity: Floats) -> None:
        """Put the units in proportion to how far each parameter now ranges.

        Bounds are often generous by very different factors, and a parameter whose
        unit stayed that of its bounds would be thrown too far at every re-spread.
        """
        # Those at rest keep their size relative to the one that ranges furthest.
        if furthest := (activity / self._unit).max():
            self._unit = np.where(activity, activity, furthest * self._unit)


def second_look(search: Search) -> Restart:
    """Step from a converged best towards fresh draws, by many distances.

    A population that has flattened onto a face of the domain cannot leave it by
    differences of its own members, and so looks converged.
    """
    size, rng = len(search.population), search.rng
    draws = search.domain.sample(size // 2, rng)
    targets = draws[rng.permutation(max(size, len(draws)))[:size] % len(draws)]
    shares = 10 ** rng.uniform(-4, -1, (size, 1))
    return Restart(search.best + shares * (targets - search.best))
