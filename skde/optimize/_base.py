"""What an algorithm supplies, and the state of one run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skde._utils import Floats, check_count
from skde.optimize._domains import Domain


@dataclass
class Search:
    """The state of one run of :func:`minimize`.

    Attributes
    ----------
    domain : Domain
        The set being searched. For a :class:`Box`, it holds the logarithms of
        ``log`` parameters, and ``integer`` ones before rounding.
    rng : numpy.random.Generator
        The only source of randomness that an optimiser may use.
    max_iter : int
        The budget, in generations: with ``max_evals``, those that it pays for.
    population : ndarray of shape (population_size, n_parameters)
        The individuals that survived selection.
    scores : ndarray of shape (population_size,)
        Their scores, with ``inf`` for any that was not finite. Points that
        violate a constraint score above all others, in order of violation.
    generation : int
        Number of generations completed.
    memory : dict
        Whatever else the optimiser carries between generations.
    """

    domain: Domain
    rng: np.random.Generator
    max_iter: int
    population: Floats
    scores: Floats
    generation: int = 0
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> Floats:
        """The individual with the lowest score."""
        return self.population[self.scores.argmin()]


class Optimizer(BaseEstimator, ABC):
    """Base class of the search algorithms.

    An optimiser holds settings only; whatever changes during a run belongs in
    the :class:`Search`. A subclass must define :meth:`ask`.

    Examples
    --------
    >>> from skde.optimize import Box, Optimizer, minimize
    >>> class Jitter(Optimizer):
    ...     def ask(self, search):
    ...         noise = search.rng.normal(size=search.population.shape)
    ...         return search.best + noise * search.population.std(axis=0)
    >>> result = minimize(
    ...     lambda x: abs(x - 0.3).sum(axis=1), Box([0], [1]), Jitter(), random_state=0
    ... )
    >>> result.x.round(6)
    array([0.3])
    """

    population_size: int | None = None
    #: Whether the loop re-spreads a population that has collapsed too early. If
    #: not, :func:`minimize` ends without success where the population stalls.
    restart: bool = False
    _min_population_size = 1

    def check_settings(self) -> None:
        """Raise an error that names any setting out of range."""
        if (size := self.population_size) is not None:
            check_count(size, "population_size", self._min_population_size)

    def default_population_size(self, n_parameters: int) -> int:
        """Return the size to use when ``population_size`` is None."""
        return min(max(5 * n_parameters, 30), 100)

    @property
    def _survives_stall(self) -> bool:
        """Whether a run goes on after its population has stalled on a slope."""
        return self.restart

    def _first_size(self, n_parameters: int, max_evals: int | None) -> int:
        return self.population_size or self.default_population_size(n_parameters)

    def _mean_size(self, first_size: int) -> float:
        """Return the mean number of candidates per generation of a whole run."""
        return first_size

    def start(self, search: Search) -> None:
        """Set up ``search.memory`` for a new or re-spread population."""

    @abstractmethod
    def ask(self, search: Search) -> Floats:
        """Return one candidate per individual; the loop projects and scores them."""

    def tell(self, search: Search, candidates: Floats, scores: Floats) -> None:
        """Select survivors: a candidate replaces its parent unless it is worse."""
        # Accepting ties lets the population drift across plateaus.
        accepted = scores <= search.scores
        np.copyto(search.population, candidates, where=accepted[:, None])
        np.minimum(search.scores, scores, out=search.scores)
