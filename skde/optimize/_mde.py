"""Modified differential evolution (Ning and Zhou, section 3)."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from skde._utils import Floats, Ints, Mask, check_choice, check_flag, check_real
from skde.optimize._base import Optimizer, Search
from skde.optimize._operators import batched, draw_crossover, draw_donors


@dataclass(eq=False, repr=False)
class MDE(Optimizer):
    """The modified differential evolution of Ning and Zhou.

    Only the better half breeds. It yields as many mutants ``best + eta (a - b)``
    as midpoints ``(c + d) / 2``. The better half is crossed with the mutants and
    the rest with the midpoints. In generation ``G`` the step factor is
    ``eta = beta (exp(max_iter / (max_iter + G)) - 1)``.

    Midpoints drain the population's diversity, so the algorithm as printed
    (:meth:`published`) stalls. The defaults keep its operators and cure that with
    a low crossover rate, more individuals, selection against the parent, and
    restarts.

    Parameters
    ----------
    population_size : int, default=40
        At least 10, so that each of the better half has four distinct partners.
    beta : float, default=0.6
        Scale of the step factor, in (0, 2]. The paper advises 0.2 to 0.6.
    crossover_rate : float or "random", default=0.2
        Chance that a coordinate comes from the mutant, in [0, 1]. ``"random"``
        draws a rate from (0, 1] for each trial.
    selection : {"parent", "pooled"}, default="parent"
        Set each trial against its parent, or keep the best of all parents and
        trials.
    restart : bool, default=True
        Re-spread the population around its best when it collapses early.

    References
    ----------
    G. Ning and Y. Zhou, "A Modified Differential Evolution Algorithm for
    Optimization Neural Network".

    Examples
    --------
    >>> from skde.optimize import MDE
    >>> MDE.published()
    MDE(beta=0.5, crossover_rate='random', population_size=30, restart=False,
        selection='pooled')
    """

    _min_population_size = 10

    population_size: int = 40
    beta: float = 0.6
    crossover_rate: float | Literal["random"] = 0.2
    selection: str = "parent"
    restart: bool = True

    @classmethod
    def published(cls) -> Self:
        """Return the optimiser with the paper's own settings."""
        return cls(30, 0.5, "random", "pooled", restart=False)

    def check_settings(self) -> None:
        super().check_settings()
        check_real(self.beta, "beta", 0, 2, "right")
        if self.crossover_rate != "random":
            check_real(self.crossover_rate, "crossover_rate", 0, 1, "both")
        check_choice(self.selection, "selection", ["parent", "pooled"])
        check_flag(self.restart, "restart")

    def start(self, search: Search) -> None:
        (size, n_parameters), rng = search.population.shape, search.rng

        def draw(n: int) -> tuple[Ints, Mask]:
            rate = self.crossover_rate
            rates = 1 - rng.random((n, size, 1)) if rate == "random" else rate
            return (
                draw_donors(n, 4, (size + 1) // 2, rng),
                ~draw_crossover((n, size, n_parameters), rates, rng),
            )

        search.memory["draws"] = batched(search, draw)

    def ask(self, search: Search) -> Floats:
        order = search.scores.argsort(kind="stable")
        search.population = population = search.population.take(order, axis=0)
        search.scores = search.scores.take(order)

        exponent = search.max_iter / (search.max_iter + search.generation + 1)
        eta = self.beta * math.expm1(exponent)
        donors, from_parent = next(search.memory["draws"])
        # In place, as a generation's cost is mostly that of calling NumPy.
        partners = population.take(donors, axis=0)
        mutants, midpoints = partners[0], partners[1]
        mutants -= midpoints
        mutants *= eta
        mutants += population[0]
        np.add(partners[2], partners[3], out=midpoints)
        midpoints *= 0.5
        offspring = partners.reshape(-1, population.shape[1])[: len(population)]
        np.putmask(offspring, from_parent, population)
        return offspring

    def tell(self, search: Search, candidates: Floats, scores: Floats) -> None:
        if self.selection == "parent":
            super().tell(search, candidates, scores)
            return
        pooled_scores = np.concatenate([search.scores, scores])
        kept = pooled_scores.argsort(kind="stable")[: len(scores)]
        search.population = np.concatenate([search.population, candidates])[kept]
        search.scores = pooled_scores[kept]
