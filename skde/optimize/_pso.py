"""Particle swarm optimisation (Kennedy and Eberhart, 1995)."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, check_flag, check_real
from skde.optimize._base import Optimizer, Search


@dataclass(eq=False, repr=False)
class PSO(Optimizer):
    """Particle swarm optimisation with a global best.

    A particle at ``x`` moves by its velocity,
    ``v = inertia v + cognitive r1 (own best - x) + social r2 (swarm's best - x)``,
    where ``r1`` and ``r2`` are uniform on [0, 1) in each coordinate.

    Parameters
    ----------
    population_size : int, default=None
        At least 2. None means five per parameter, within 30 to 100.
    inertia : float, default=0.65
        Share of the velocity that carries over, in [0, 1].
    cognitive : float, default=2.0
        Pull towards the particle's own best position, in [0, 4].
    social : float, default=1.3
        Pull towards the swarm's best position, in [0, 4].
    restart : bool, default=True
        Re-spread the swarm around its best when it collapses early.
    rotate : bool, default=True
        Draw ``r1`` and ``r2`` along the swarm's principal axes, which lets it
        follow a ridge that lies across the coordinates. False, with
        ``restart=False``, is the textbook algorithm.

    Examples
    --------
    >>> from skde.optimize import PSO, Box, minimize
    >>> bowl = lambda x: ((x - 2) ** 2).sum(axis=1)
    >>> minimize(bowl, Box([0, 0], [5, 5]), PSO(), random_state=0).x.round(4)
    array([2., 2.])
    """

    _min_population_size = 2

    population_size: int | None = None
    inertia: float = 0.65
    cognitive: float = 2.0
    social: float = 1.3
    restart: bool = True
    rotate: bool = True

    def check_settings(self) -> None:
        super().check_settings()
        check_real(self.inertia, "inertia", 0, 1, "both")
        check_real(self.cognitive, "cognitive", 0, 4, "both")
        check_real(self.social, "social", 0, 4, "both")
        check_flag(self.restart, "restart")
        check_flag(self.rotate, "rotate")

    def start(self, search: Search) -> None:
        # search.population holds each particle's best position so far.
        search.memory["position"] = search.population.copy()
        search.memory["velocity"] = np.zeros_like(search.population)

    def ask(self, search: Search) -> Floats:
        memory = search.memory
        position = memory["position"]
        own, swarm = search.rng.random((2, *position.shape))
        own *= self.cognitive
        swarm *= self.social
        to_own, to_swarm = search.population - position, search.best - position
        if self.rotate:
            axes = _principal_axes(search)
            pull = (own * (to_own @ axes) + swarm * (to_swarm @ axes)) @ axes.T
        else:
            pull = own * to_own + swarm * to_swarm
        memory["velocity"] = self.inertia * memory["velocity"] + pull
        return position + memory["velocity"]

    def tell(self, search: Search, candidates: Floats, scores: Floats) -> None:
        search.memory["position"] = candidates
        super().tell(search, candidates, scores)


def _principal_axes(search: Search) -> Floats:
    # The cost grows with the cube of the dimension, so refresh less often there.
    if search.generation % max(5, search.domain.n_parameters // 4) == 0:
        centred = search.population - search.population.mean(axis=0)
        search.memory["axes"] = np.linalg.eigh(centred.T @ centred).eigenvectors
    return search.memory["axes"]
