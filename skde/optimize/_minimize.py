"""The loop that every optimiser runs in."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult
from sklearn.utils import check_array

from skde._utils import (
    Floats,
    Seed,
    check_choice,
    check_count,
    check_real,
    make_rng,
)
from skde.optimize._base import Optimizer, Search
from skde.optimize._de import DE
from skde.optimize._domains import Domain
from skde.optimize._lshade import LSHADE
from skde.optimize._mde import MDE
from skde.optimize._pso import PSO
from skde.optimize._record import LossRecord, Record
from skde.optimize._restart import Respreader

_OPTIMIZERS: dict[str, Callable[[], Optimizer]] = {
    "mde": MDE,
    "de": DE,
    "pso": PSO,
    "lshade": LSHADE,
}


def get_optimizer(optimizer: str | Optimizer) -> Optimizer:
    """Return the optimiser that a name stands for.

    Parameters
    ----------
    optimizer : {"mde", "de", "pso", "lshade"} or Optimizer
        A name gives that algorithm's defaults; an instance is returned as it is.

    Returns
    -------
    Optimizer
        The optimiser, with its settings checked.
    """
    if not isinstance(optimizer, Optimizer):
        check_choice(optimizer, "optimizer", _OPTIMIZERS)
        optimizer = _OPTIMIZERS[optimizer]()
    optimizer.check_settings()
    return optimizer


def minimize(
    objective: Callable[[Floats], ArrayLike],
    domain: Domain,
    optimizer: str | Optimizer = "mde",
    *,
    init: ArrayLike | None = None,
    max_iter: int | None = None,
    tol: float = 1e-14,
    callback: Callable[[OptimizeResult], bool | None] | None = None,
    random_state: Seed = None,
) -> OptimizeResult:
    """Minimise a function by a population search.

    Parameters
    ----------
    objective : callable
        Maps a read-only array of shape (n_candidates, n_parameters) to scores of
        shape (n_candidates,). Lower is better; NaN and infinities rank last.
    domain : Box or Simplex
        Where to search.
    optimizer : {"mde", "de", "pso", "lshade"} or Optimizer, default="mde"
        The algorithm.
    init : array-like of shape (n_points, n_parameters), default=None
        Starting points, projected onto the domain. Draws from the domain fill
        any places left; of too many points, the best are kept.
    max_iter : int, default=None
        Budget in generations. None means ``1000 + 50 * n_parameters``.
    tol : float, default=1e-14
        Stop once the better half of the population, and the best of 10
        generations ago, are within ``tol * gain`` of the best. The gain is the
        best's lead over the first population's runner-up, so the objective's
        units and offset do not matter. An optimiser with ``restart=True`` then
        re-spreads, and stops if a few more generations gain nothing. 0 runs all of
        ``max_iter``.
    callback : callable, default=None
        Called after each generation with a result holding ``x``, ``fun``,
        ``nit`` and ``nfev``. Returning True stops the search.
    random_state : int, Generator or RandomState, default=None
        Seed. The global random state is never used.

    Returns
    -------
    scipy.optimize.OptimizeResult
        The best point ``x`` and its score ``fun``; the counts of generations
        ``nit`` and evaluations ``nfev``; ``success``, whether ``tol`` was met;
        ``improving``, whether the budget ran out while the search still gained;
        ``message``; and ``history``, whose item ``g`` is the best score after
        generation ``g + 1``.

    Examples
    --------
    >>> from skde.optimize import Box, minimize
    >>> bowl = lambda x: ((x - [1, -2]) ** 2).sum(axis=1)
    >>> result = minimize(bowl, Box([-5, -5], [5, 5]), random_state=0)
    >>> result.x.round(5), result.success
    (array([ 1., -2.]), True)
    """
    if not callable(objective):
        raise TypeError(f"objective must be callable, got {objective!r}.")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be callable or None, got {callback!r}.")
    if not isinstance(domain, Domain):
        raise TypeError(f"domain must be a Box or a Simplex, got {domain!r}.")
    optimizer = get_optimizer(optimizer)
    if max_iter is None:
        max_iter = 1000 + 50 * domain.n_parameters
    check_count(max_iter, "max_iter", 1)
    check_real(tol, "tol", 0)
    record, rng = Record(objective, tol), make_rng(random_state)
    return _run(record, domain, optimizer, init, max_iter, callback, rng)[0]


def minimize_loss(
    objective: Callable[[Floats], ArrayLike],
    domain: Domain,
    optimizer: Optimizer,
    *,
    init: Floats | None,
    max_iter: int,
    tol: float,
    callback: Callable[[OptimizeResult], bool | None] | None,
    rng: np.random.Generator,
) -> OptimizeResult:
    """Search for an estimator, whose loss has a natural zero. Nothing is checked.

    Scores within ``tol * abs(best)`` of the best count as equal to it. The result
    is that of :func:`minimize`, with the final ``population``.
    """
    record = LossRecord(objective, tol)
    result, search = _run(record, domain, optimizer, init, max_iter, callback, rng)
    result.population = search.population
    return result


def _run(
    record: Record,
    domain: Domain,
    optimizer: Optimizer,
    init: ArrayLike | None,
    max_iter: int,
    callback: Callable[[OptimizeResult], bool | None] | None,
    rng: np.random.Generator,
) -> tuple[OptimizeResult, Search]:
    size = optimizer.population_size or optimizer.default_population_size(
        domain.n_parameters
    )
    points = _starting_points(domain, init, size, rng)
    scores = record.evaluate(points)
    kept = scores.argsort(kind="stable")[:size]
    search = Search(domain, rng, max_iter, points[kept], scores[kept])
    optimizer.start(search)
    respreader = Respreader(search)

    fresh = None
    converged = stopped = False
    while search.generation < max_iter and not (converged or stopped):
        if fresh is None:
            candidates = domain.project(optimizer.ask(search))
            optimizer.tell(search, candidates, record.evaluate(candidates))
        else:
            search.population = domain.project(fresh)
            search.population[0] = record.x
            search.scores = record.evaluate(search.population)
            optimizer.start(search)
        search.generation += 1
        record.history.append(record.fun)

        converged = record.has_converged(search.scores)
        fresh = respreader.after_collapse(search) if optimizer.restart else None
        if converged and optimizer.restart and not record.is_confirmed():
            converged, fresh = False, respreader.second_look(search)
            record.last_look = search.generation
        if record.fun == np.inf:
            # With no finite score, selection has nothing to go on.
            fresh = domain.sample(size, rng)[-size:]
        stopped = callback is not None and bool(callback(record.result()))

    if record.fun == np.inf:
        raise ValueError("The objective was not finite for any candidate.")
    reason = "tol was met" if converged else "max_iter was reached"
    return record.result(
        success=converged,
        improving=not (converged or stopped) and record.is_improving(),
        message=f"Stopped because {'the callback asked' if stopped else reason}.",
        history=np.array(record.history),
    ), search


def _starting_points(
    domain: Domain, init: ArrayLike | None, size: int, rng: np.random.Generator
) -> Floats:
    if init is None:
        return domain.sample(size, rng)
    points = check_array(np.atleast_2d(init), dtype=np.float64, input_name="init")
    if points.shape[1] != domain.n_parameters:
        raise ValueError(
            f"init has {points.shape[1]} columns, but the domain has "
            f"{domain.n_parameters} parameters."
        )
    draws = domain.sample(max(size - len(points), 0), rng)
    return np.vstack([domain.project(points), draws])
