"""L-SHADE (Tanabe and Fukunaga, 2014)."""

import numpy as np

from skde._utils import Floats, Ints, check_count, check_real
from skde.optimize._base import Optimizer, Search
from skde.optimize._operators import draw_crossover, draw_elite_ranks

_SETTING_SPREAD = 0.1


class LSHADE(Optimizer):
    """Differential evolution that learns its settings and shrinks its population.

    Each trial draws a step factor and a crossover rate near values that worked
    in earlier generations. Mutation is current-to-pbest/1, with an archive of
    replaced parents among the donors. The population falls to 4 by ``max_iter``,
    linearly in the number of evaluations. Trials that leave the domain are
    projected, where the paper moves them halfway to the bound.

    Parameters
    ----------
    population_size : int, default=None
        Size at the start, at least 4. None means 18 per parameter, within 30
        to 300.
    memory_size : int, default=6
        Number of successful settings remembered.
    elite_share : float, default=0.11
        Share of the population that mutants move towards, in (0, 1].
    archive_rate : float, default=2.6
        Capacity of the archive, as a multiple of the population's size.

    References
    ----------
    R. Tanabe and A. Fukunaga, "Improving the Search Performance of SHADE Using
    Linear Population Size Reduction", IEEE CEC, 2014.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> from skde.optimize import LSHADE, Box, minimize
    >>> box = Box([-5] * 4, [5] * 4)
    >>> minimize(lambda x: rosen(x.T), box, LSHADE(), random_state=0).x.round(3)
    array([1., 1., 1., 1.])
    """

    _min_population_size = 4

    def __init__(
        self,
        population_size: int | None = None,
        memory_size: int = 6,
        elite_share: float = 0.11,
        archive_rate: float = 2.6,
    ) -> None:
        self.population_size = population_size
        self.memory_size = memory_size
        self.elite_share = elite_share
        self.archive_rate = archive_rate

    def check_settings(self) -> None:
        super().check_settings()
        check_count(self.memory_size, "memory_size", 1)
        check_real(self.elite_share, "elite_share", 0, 1, "right")
        check_real(self.archive_rate, "archive_rate", 0)

    def default_population_size(self, n_parameters: int) -> int:
        return min(max(18 * n_parameters, 30), 300)

    def start(self, search: Search) -> None:
        search.memory.update(
            first_size=len(search.population),
            archive=search.population[:0].copy(),
            mean_factors=np.full(self.memory_size, 0.5),
            mean_rates=np.full(self.memory_size, 0.5),
            n_updates=0,
        )

    def ask(self, search: Search) -> Floats:
        population, memory, rng = search.population, search.memory, search.rng
        size = len(population)
        slots = (rng.random(size) * self.memory_size).astype(np.intp)
        memory["factors"] = factors = _draw_factors(memory["mean_factors"][slots], rng)
        noise = _SETTING_SPREAD * rng.standard_normal(size)
        memory["rates"] = rates = (memory["mean_rates"][slots] + noise).clip(0, 1)

        pool = np.concatenate([population, memory["archive"]])
        first, second = _draw_partners(size, len(pool), rng)
        ranks = draw_elite_ranks((size,), self.elite_share, rng)
        elite = population[search.scores.argsort(kind="stable")[ranks]]
        step = elite - population + pool[first] - pool[second]
        mutants = population + factors[:, None] * step
        from_mutant = draw_crossover(population.shape, rates[:, None], rng)
        return np.where(from_mutant, mutants, population)

    def tell(self, search: Search, candidates: Floats, scores: Floats) -> None:
        memory = search.memory
        # Beating an infinite score says nothing about how good a setting is.
        won = (scores < search.scores) & np.isfinite(search.scores)
        if won.any():
            gains = search.scores[won] - scores[won]
            gains /= gains.max()
            slot = memory["n_updates"] % self.memory_size
            memory["mean_factors"][slot] = _lehmer_mean(memory["factors"][won], gains)
            memory["mean_rates"][slot] = _lehmer_mean(memory["rates"][won], gains)
            memory["n_updates"] += 1
        archive = np.concatenate([memory["archive"], search.population[won]])
        super().tell(search, candidates, scores)

        # Geometric in generations is linear in evaluations.
        elapsed = (search.generation + 1) / search.max_iter
        size = round(
            memory["first_size"] ** (1 - elapsed) * self._min_population_size**elapsed
        )
        if size < len(scores):
            kept = search.scores.argsort(kind="stable")[:size]
            search.population = search.population[kept]
            search.scores = search.scores[kept]
        capacity = round(self.archive_rate * size)
        memory["archive"] = archive[search.rng.permutation(len(archive))[:capacity]]


def _draw_factors(centres: Floats, rng: np.random.Generator) -> Floats:
    """Draw from Cauchy distributions given a positive result, capped at one."""
    lowest = np.arctan(-centres / _SETTING_SPREAD)
    angles = lowest + (np.pi / 2 - lowest) * rng.random(len(centres))
    return np.minimum(centres + _SETTING_SPREAD * np.tan(angles), 1)


def _draw_partners(
    size: int, pool_size: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Draw two distinct others: one from the population, one from the pool."""
    own = np.arange(size)
    first = (rng.random(size) * (size - 1)).astype(np.intp)
    first += first >= own
    second = (rng.random(size) * (pool_size - 2)).astype(np.intp)
    second += second >= np.minimum(own, first)
    second += second >= np.maximum(own, first)
    return first, second


def _lehmer_mean(values: Floats, weights: Floats) -> float:
    total = weights @ values
    return float(weights @ values**2 / total) if total > 0 else 0.0
