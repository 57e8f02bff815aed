"""Steps that the differential evolution variants share."""

from functools import lru_cache

import numpy as np

from skde._utils import Floats, Ints


@lru_cache(maxsize=8)
def _successors(size: int, count: int) -> Ints:
    return (np.arange(size) + np.arange(1, count + 1)[:, None]) % size


def draw_donors(population: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Give each individual ``count`` distinct others: shape (count, size, n).

    The individuals stand in a random ring and each takes those next in line,
    which needs one permutation and no rejection of clashes.
    """
    size = len(population)
    ring = rng.permutation(size)
    donors = ring.take(_successors(size, count)).take(ring.argsort(), axis=1)
    return population.take(donors, axis=0)


def cross(
    parents: Floats, mutants: Floats, rate: float | Floats, rng: np.random.Generator
) -> Floats:
    """Binomial crossover, with at least one coordinate from the mutant."""
    size, n_parameters = parents.shape
    draws = rng.random((size, n_parameters + 1))
    forced = (draws[:, -1] * n_parameters).astype(np.intp)
    draws[np.arange(size), forced] = 0
    return np.where(draws[:, :-1] <= rate, mutants, parents)


def draw_elite(
    population: Floats, scores: Floats, share: float, rng: np.random.Generator
) -> Floats:
    """Give each individual one of the best ``share`` of the population."""
    size = len(population)
    n_elite = max(2, round(share * size))
    ranks = (rng.random(size) * n_elite).astype(np.intp)
    return population[scores.argsort(kind="stable")[ranks]]
