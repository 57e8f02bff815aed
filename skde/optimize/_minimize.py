"""The public entry to the search, and the checks of its arguments."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult
from sklearn.utils import check_array

from skde._utils import Floats, Seed, check_choice, check_count, check_real, make_rng
from skde.optimize._base import Optimizer
from skde.optimize._constraints import Constraints, check_constraints, objective_values
from skde.optimize._convergence import CheckedRule
from skde.optimize._de import DE
from skde.optimize._domains import Box, Domain, as_domain
from skde.optimize._loop import evolve, first_generation
from skde.optimize._lshade import LSHADE
from skde.optimize._mde import MDE
from skde.optimize._objective import Objective
from skde.optimize._pso import PSO
from skde.optimize._record import Record
from skde.optimize._region import Region

_Constraint: TypeAlias = LinearConstraint | NonlinearConstraint | Bounds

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
    objective: Callable[..., ArrayLike],
    domain: Domain | Bounds | ArrayLike,
    optimizer: str | Optimizer = "lshade",
    *,
    args: Sequence[Any] | None = (),
    x0: ArrayLike | None = None,
    init: ArrayLike | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    tol: float = 1e-14,
    constraints: _Constraint | Sequence[_Constraint] = (),
    vectorized: bool = True,
    n_jobs: int | None = None,
    callback: Callable[[OptimizeResult], bool | None] | None = None,
    rng: Seed | np.random.SeedSequence | np.random.BitGenerator = None,
    random_state: Seed = None,
) -> OptimizeResult:
    """Minimise a function by a population search.

    Read more in :doc:`/minimize`.

    Parameters
    ----------
    objective : callable
        Maps a read-only array of shape (n_candidates, n_parameters) to scores of
        shape (n_candidates,), or with ``vectorized=False`` one point to one score.
        Lower is better; NaN and infinities rank last.
    domain : Box, Simplex, scipy.optimize.Bounds or sequence of (low, high) pairs
        Where to search.
    optimizer : {"lshade", "de", "mde", "pso"} or Optimizer, default="lshade"
        The algorithm.
    args : tuple, default=()
        Further arguments of the objective, which is called as
        ``objective(x, *args)``. Constraints and the callback do not get them.
    x0 : array-like of shape (n_parameters,), default=None
        A first guess, which is scored first, ahead of any ``init``. It must lie in
        the domain, once its ``integer`` parameters are rounded.
    init : array-like of shape (n_points, n_parameters), default=None
        Starting points, projected onto the domain. Draws from the domain fill
        any places left; of too many points, the best are kept.
    max_iter : int, default=None
        Budget in generations, where each batch of the final check counts as one.
        None means ``1000 + 50 * n_parameters``, or no limit if ``max_evals`` is
        given.
    max_evals : int, default=None
        Budget in candidates, feasible or not. It is never exceeded, and MDE and
        L-SHADE fit their schedules to it.
    tol : float, default=1e-14
        Relative precision of the parameters. Once the better half of the
        population agrees to ``sqrt(tol)``, ties in score or creeps along a
        valley, a local check probes around the best point and follows any
        descent. The run succeeds when that gains no more than rounding, or a
        relative change of ``tol`` in one parameter, can explain. 0 skips the
        check and spends the whole budget.
    constraints : LinearConstraint, NonlinearConstraint, Bounds or a sequence of them
        SciPy's objects; a constraint's function always takes one point. Feasible
        points beat infeasible ones, at which the objective is never called.
        Candidates are moved onto equalities, which count as met within
        ``1e-9 * max(1, abs(lb))``.
    vectorized : bool, default=True
        Whether the objective takes a whole population, one point per row.
    n_jobs : int, default=None
        Number of joblib workers for an objective with ``vectorized=False``. The
        result does not depend on it.
    callback : callable, default=None
        Called after each generation with a result holding ``x``, ``fun``,
        ``nit`` and ``nfev``. Returning True or raising ``StopIteration`` stops the
        search, which returns its best point so far.
    rng : int, Generator, SeedSequence or BitGenerator, default=None
        Seed, as :func:`numpy.random.default_rng` takes it.
    random_state : int, Generator or RandomState, default=None
        The same, under scikit-learn's name; give only one. The global random state
        is never used.

    Returns
    -------
    scipy.optimize.OptimizeResult
        The best point ``x`` and its score ``fun``, which is ``inf`` if no point
        was feasible; ``constr_violation`` (also ``maxcv``), the largest violation
        at ``x``; the counts of generations ``nit`` and of points given to the
        objective ``nfev``; ``success``, whether ``x`` is feasible and passed the
        check for a local minimum; ``improving``, whether the budget ran out while
        the search still gained; ``message``; and ``history``, whose item ``g`` is
        the best score after generation ``g + 1``.

    Examples
    --------
    >>> from skde.optimize import minimize
    >>> bowl = lambda x: ((x - [1, -2]) ** 2).sum(axis=1)
    >>> result = minimize(bowl, [(-5, 5), (-5, 5)], random_state=0)
    >>> result.x.round(5), result.success
    (array([ 1., -2.]), True)
    """
    scorer = Objective(objective, args, vectorized, n_jobs)
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be callable or None, got {callback!r}.")
    domain, optimizer = as_domain(domain), get_optimizer(optimizer)
    starts = None if init is None else _check_init(init, domain)
    if x0 is not None:
        guess = _check_x0(x0, domain)
        starts = guess if starts is None else np.vstack([guess, starts])
    for name, budget in (("max_iter", max_iter), ("max_evals", max_evals)):
        if budget is not None:
            check_count(budget, name, 1)
    if max_iter is None and max_evals is None:
        max_iter = 1000 + 50 * domain.n_parameters
    check_real(tol, "tol", 0)
    if rng is not None and random_state is not None:
        raise TypeError("rng and random_state are both the seed; give only one.")
    rng = make_rng(random_state) if rng is None else np.random.default_rng(rng)
    limits = None
    if listed := check_constraints(constraints):
        limits = Constraints(listed, domain.sample(1, rng)[0])

    def report(result: OptimizeResult) -> OptimizeResult:
        if limits:
            result.update(fun=float(objective_values(result.fun)), nfev=scorer.n_evals)
        return result

    def should_stop(best: OptimizeResult) -> bool | None:
        try:
            return callback is not None and callback(report(best))
        except StopIteration:
            return True

    record = Record(
        partial(limits.rank, scorer) if limits else scorer,
        max_iter or math.inf,
        max_evals or math.inf,
        None if callback is None else should_stop,
    )
    region = Region(domain, limits)
    size = optimizer._first_size(domain.n_parameters, max_evals)
    paid_for = (record.max_evals - size) / optimizer._mean_size(size)
    n_generations = max(math.ceil(min(record.max_iter, paid_for)), 1)
    search = first_generation(record, region, starts, size, n_generations, rng)
    rule = CheckedRule(record, region, tol, size, rescues=optimizer._survives_stall)
    result = report(evolve(search, optimizer, region, record, rule))

    result.constr_violation = result.maxcv = 0.0
    if limits:
        result.history = objective_values(result.history)
        violation = float(limits.violations(result.x[None]).max(initial=0))
        result.constr_violation = result.maxcv = violation
        if result.fun == math.inf:
            result.message += f" x violates a constraint by {violation:.3g}."
    return result


def _check_x0(x0: ArrayLike, domain: Domain) -> Floats:
    """Return the guess as a population of one."""
    if np.shape(x0) != (domain.n_parameters,):
        raise ValueError(
            f"x0 must have shape ({domain.n_parameters},), got {np.shape(x0)}."
        )
    point = check_array([x0], dtype=np.float64, input_name="x0")
    # A box holds its points exactly, but a sum of one is subject to rounding.
    slack = 1e-8
    if isinstance(domain, Box):
        point, slack = np.where(domain.integer, np.rint(point), point), 0
    if len(outside := np.flatnonzero(abs(domain.project(point) - point) > slack)):
        raise ValueError(
            f"x0 lies outside the domain in parameters {outside.tolist()}."
        )
    return point


def _check_init(init: ArrayLike, domain: Domain) -> Floats:
    points = check_array(np.atleast_2d(init), dtype=np.float64, input_name="init")
    if points.shape[1] != domain.n_parameters:
        raise ValueError(
            f"init has {points.shape[1]} columns, but the domain has "
            f"{domain.n_parameters} parameters."
        )
    return points
