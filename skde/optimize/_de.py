"""Differential evolution (Storn and Price, 1997)."""

from skde._utils import Floats, check_choice, check_flag, check_real
from skde.optimize._base import Optimizer, Search
from skde.optimize._operators import cross, draw_donors, draw_elite

_ELITE_SHARE = 0.2


class DE(Optimizer):
    """Differential evolution with binomial crossover.

    Parameters
    ----------
    population_size : int, default=None
        At least 4. None means six per parameter, within 30 to 100.
    mutation : float, default=0.7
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
    >>> minimize(distance, Simplex(3), DE(mutation=0.6), random_state=0).x.round(4)
    array([0.2, 0.3, 0.5])
    """

    _min_population_size = 4

    def __init__(
        self,
        population_size: int | None = None,
        mutation: float = 0.7,
        crossover_rate: float = 0.9,
        strategy: str = "currenttopbest1bin",
        restart: bool = True,
    ) -> None:
        self.population_size = population_size
        self.mutation = mutation
        self.crossover_rate = crossover_rate
        self.strategy = strategy
        self.restart = restart

    def check_settings(self) -> None:
        super().check_settings()
        check_real(self.mutation, "mutation", 0, 2, "right")
        check_real(self.crossover_rate, "crossover_rate", 0, 1, "both")
        check_choice(
            self.strategy, "strategy", ["rand1bin", "best1bin", "currenttopbest1bin"]
        )
        check_flag(self.restart, "restart")

    def ask(self, search: Search) -> Floats:
        population, rng = search.population, search.rng
        a, b, c = draw_donors(population, 3, rng)
        step = a - b
        if self.strategy == "rand1bin":
            base = c
        elif self.strategy == "best1bin":
            base = search.best
        else:
            base = population
            step += draw_elite(population, search.scores, _ELITE_SHARE, rng)
            step -= population
        return cross(population, base + self.mutation * step, self.crossover_rate, rng)
