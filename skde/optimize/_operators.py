"""Steps that the differential evolution variants share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.optimize._base import Search

_VALUES_PER_BATCH = 2**14


def batched(search: Search, draw: Callable[[int], tuple[Any, ...]]) -> Iterator[Any]:
    """Yield one generation's random draws at a time, made many at once.

    On small populations, calling NumPy costs more than the arithmetic does.
    """
    n_generations = min(_VALUES_PER_BATCH // search.population.size + 1, 32)
    while True:
        yield from zip(*draw(n_generations), strict=True)


def draw_donors(
    n_generations: int, count: int, size: int, rng: np.random.Generator
) -> Ints:
    """Give each individual ``count`` distinct others: (n_generations, count, size).

    The individuals stand in a random ring and each takes those next in line,
    which needs one permutation and no rejection of clashes.
    """
    rings = rng.random((n_generations, size)).argsort(axis=1)
    places = rings.argsort(axis=1) + 2 * size * np.arange(n_generations)[:, None]
    # Each ring twice over, so that stepping past its end needs no remainder.
    return np.hstack([rings, rings]).take(
        places[:, None] + np.arange(1, count + 1)[:, None]
    )


def draw_crossover(
    shape: tuple[int, ...], rate: float | Floats, rng: np.random.Generator
) -> Mask:
    """Mark the coordinates taken from the mutant: at least one on the last axis."""
    taken = rng.random(shape, dtype=np.float32) < rate
    rows = taken.reshape(-1, shape[-1])
    rows[np.arange(len(rows)), rng.integers(shape[-1], size=len(rows))] = True
    return taken


def draw_elite_ranks(
    shape: tuple[int, ...], share: float, rng: np.random.Generator
) -> Ints:
    """Draw ranks from the best ``share`` of the individuals on the last axis."""
    return rng.integers(max(2, round(share * shape[-1])), size=shape, dtype=np.intp)
