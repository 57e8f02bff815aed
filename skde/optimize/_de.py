"""Differential evolution (Storn and Price, 1997)."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, check_choice, check_flag, check_real
from skde.optimize._base import Optimizer, Search
from skde.optimize._operators import (
    batched,
    draw_crossover,
    draw_donors,
    draw_elite_ranks,
)

_ELITE_SHARE = 0.2
_STRATEGIES = ("rand1bin", "best1bin", "currenttopbest1bin")


@dataclass(eq=False, repr=False)
class DE(Optimizer):
    """Differential evolution with binomial crossover.

    Parameters
    ----------
    population_size : int, default=None
        At least 4. None means five per parameter, within 30 to 100.
    mutation : float, default=0.6
        The step factor F, in (0, 2].
    crossover_rate : float, default=0.9
        Chance that a coordinate comes from the mutant, in [0, 1].
    strategy : str, default="currenttopbest1bin"
        How individual ``x`` gets its mutant from three random others:

        - ``"rand1bin"``: ``c + F (a - b)``, as in the blending paper.
        - ``"best1bin"``: ``best + F (a - b)``, as in the network paper.
        - ``"currenttopbest1bin"``: ``x + F (elite - x) + F (a - b)``, where
          ``elite`` is drawn from the best fifth.
    restart : bool, default=True
        Re-spread the population around its best when it collapses early.

    Examples
    --------
    >>> from skde.optimize import DE, Simplex, minimize
    >>> distance = lambda w: ((w - [0.2, 0.3, 0.5]) ** 2).sum(axis=1)
    >>> minimize(distance, Simplex(3), DE(mutation=0.8), random_state=0).x.round(4)
    array([0.2, 0.3, 0.5])
    """

    _min_population_size = 4

    population_size: int | None = None
    mutation: float = 0.6
    crossover_rate: float = 0.9
    strategy: str = "currenttopbest1bin"
    restart: bool = True

    def check_settings(self) -> None:
        super().check_settings()
        check_real(self.mutation, "mutation", 0, 2, "right")
        check_real(self.crossover_rate, "crossover_rate", 0, 1, "both")
        check_choice(self.strategy, "strategy", _STRATEGIES)
        check_flag(self.restart, "restart")

    def start(self, search: Search) -> None:
        shape, rng = search.population.shape, search.rng
        search.memory["draws"] = batched(
            search,
            lambda n: (
                draw_donors(n, 3, shape[0], rng),
                draw_elite_ranks((n, shape[0]), _ELITE_SHARE, rng),
                ~draw_crossover((n, *shape), self.crossover_rate, rng),
            ),
        )

    def ask(self, search: Search) -> Floats:
        donors, elite_ranks, from_parent = next(search.memory["draws"])
        population = search.population
        partners = population.take(donors, axis=0)
        step = partners[0] - partners[1]
        if self.strategy == "rand1bin":
            base = partners[2]
        elif self.strategy == "best1bin":
            base = search.best
        else:
            base = population
            elite = search.scores.argsort(kind="stable").take(elite_ranks)
            step += population.take(elite, axis=0)
            step -= population
        step *= self.mutation
        step += base
        np.putmask(step, from_parent, population)
        return step
