"""Spreading a population again when it has collapsed too early."""

import math

import numpy as np

from skde._utils import Floats
from skde.optimize._base import Search

_PERIOD = 10
_COLLAPSED = 0.3


class Respreader:
    """Proposes new populations around the best individual."""

    def __init__(self, search: Search) -> None:
        self._anchor = search.best.copy()
        # Distances count in first spreads, so the parameters' units do not matter.
        spread = search.population.std(axis=0)
        self._unit = np.where(spread > 0, spread, 1.0)

    def after_collapse(self, search: Search) -> Floats | None:
        """Re-spread if the population is much narrower than its best's last move."""
        if search.generation % _PERIOD:
            return None
        best = search.best.copy()
        move = (best - self._anchor) / self._unit
        moved = math.sqrt(move.dot(move) / len(move))
        self._anchor = best
        spreads = np.abs(search.population - best).sum(axis=0)
        spreads /= len(search.population) * self._unit
        # Parameters that rest on a bound have no spread, and need none.
        spreads = np.sort(spreads[spreads > 0])
        if not spreads.size or spreads[len(spreads) // 2] >= _COLLAPSED * moved:
            return None
        noise = search.rng.standard_normal(search.population.shape)
        return best + moved * self._unit * noise

    def second_look(self, search: Search) -> Floats:
        """Step from a converged best towards fresh draws, by many distances.

        A population that has flattened onto a face of the domain cannot leave
        it by differences of its own members, and so looks converged.
        """
        size, rng = len(search.population), search.rng
        draws = search.domain.sample(size // 2, rng)
        targets = draws[rng.permutation(max(size, len(draws)))[:size] % len(draws)]
        shares = 10 ** rng.uniform(-4, -1, (size, 1))
        return search.best + shares * (targets - search.best)
