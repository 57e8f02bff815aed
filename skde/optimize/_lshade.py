"""L-SHADE (Tanabe and Fukunaga, 2014)."""

import math
from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, Ints, check_count, check_real
from skde.optimize._base import Optimizer, Search
from skde.optimize._operators import draw_crossover, draw_elite_ranks

_SETTING_SPREAD = 0.1


@dataclass(eq=False, repr=False)
class LSHADE(Optimizer):
    """Differential evolution that learns its settings and shrinks its population.

    Each trial draws a step factor and a crossover rate near values that worked
    in earlier generations. Mutation is current-to-pbest/1, with an archive of
    replaced parents among the donors. The population falls to 4 by the end of
    the budget, linearly in the number of evaluations.

    Parameters
    ----------
    population_size : int, default=None
        Size at the start, at least 4. None means 18 per parameter, within 30
        to 300, and at most ``sqrt(max_evals) / 2`` (but not under 8).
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
    _survives_stall = True

    population_size: int | None = None
    memory_size: int = 6
    elite_share: float = 0.11
    archive_rate: float = 2.6

    def check_settings(self) -> None:
        super().check_settings()
        check_count(self.memory_size, "memory_size", 1)
        check_real(self.elite_share, "elite_share", 0, 1, "right")
        check_real(self.archive_rate, "archive_rate", 0)

    def default_population_size(self, n_parameters: int) -> int:
        return min(max(18 * n_parameters, 30), 300)

    def _first_size(self, n_parameters: int, max_evals: int | None) -> int:
        size = super()._first_size(n_parameters, max_evals)
        if self.population_size or max_evals is None:
            return size
        # Individuals and generations both grow as the root of the budget.
        return min(size, max(round(math.sqrt(max_evals) / 2), 8))

    def _mean_size(self, first_size: int) -> float:
        last = self._min_population_size
        if first_size == last:
            return last
        return (first_size - last) / math.log(first_size / last)

    def start(self, search: Search) -> None:
        # The schedule belongs to the run, and outlasts a re-spread population.
        search.memory.setdefault("first_size", len(search.population))
        search.memory.update(
            archive=search.population[:0].copy(),
            mean_factors=np.full(self.memory_size, 0.5),
            mean_rates=np.full(self.memory_size, 0.5),
            n_updates=0,
        )
        self._draw_settings(search)

    def _draw_settings(self, search: Search) -> None:
        """Give each individual its step factor and crossover rate for one trial."""
        memory, rng, size = search.memory, search.rng, len(search.population)
        slots = (rng.random(size) * self.memory_size).astype(np.intp)
        memory["factors"] = _draw_factors(memory["mean_factors"][slots], rng)
        noise = _SETTING_SPREAD * rng.standard_normal(size)
        memory["rates"] = (memory["mean_rates"][slots] + noise).clip(0, 1)

    def ask(self, search: Search) -> Floats:
        population, memory, rng = search.population, search.memory, search.rng
        size, factors, rates = len(population), memory["factors"], memory["rates"]
        pool = np.concatenate([population, memory["archive"]])
        first, second = _draw_partners(size, len(pool), rng)
        ranks = draw_elite_ranks((size,), self.elite_share, rng)
        elite = population.take(search.scores.argsort(kind="stable")[ranks], axis=0)
        step = elite - population + pool.take(first, axis=0) - pool.take(second, axis=0)
        mutants = population + factors[:, None] * step
        from_mutant = draw_crossover(population.shape, rates[:, None], rng)
        return np.where(from_mutant, mutants, population)

    def tell(self, search: Search, candidates: Floats, scores: Floats) -> None:
        memory = search.memory
        # The worst score may be a failure's, whose size says nothing about a setting.
        won = (scores < search.scores) & (search.scores < search.scores.max())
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
        first, last = memory["first_size"], self._min_population_size
        size = round(first ** (1 - elapsed) * last**elapsed)
        if size < len(scores):
            kept = search.scores.argsort(kind="stable")[:size]
            search.population = search.population[kept]
            search.scores = search.scores[kept]
        capacity = round(self.archive_rate * size)
        retained = search.rng.permutation(len(archive))[:capacity]
        memory["archive"] = archive.take(retained, axis=0)
        self._draw_settings(search)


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
