"""The loop that every optimiser runs in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult

from skde._utils import Floats
from skde.optimize._base import Optimizer, Search
from skde.optimize._record import Record, RunOver
from skde.optimize._region import Region
from skde.optimize._restart import Respreader, Restart

#: Generations that a search gets to show some progress.
PATIENCE = 10
#: Makes the candidates out of an optimiser's trials and their parents.
Combine: TypeAlias = Callable[[Floats, Floats], Floats]


class StoppingRule(ABC):
    """Decides when a run has ended, and when its population must start again."""

    #: Why the rule ended the run, if it did.
    reason: str | None = None
    success = False

    @abstractmethod
    def review(self, search: Search) -> Restart | None:
        """Judge the generation that has just been told."""

    @abstractmethod
    def is_improving(self) -> bool:
        """Tell whether the last generations gained enough to call for more."""

    def accept(self) -> None:
        self.success, self.reason = True, "tol was met"


def first_generation(
    record: Record,
    region: Region,
    init: Floats | None,
    size: int,
    max_iter: int,
    rng: np.random.Generator,
) -> Search:
    """Score ``init`` and draws from the domain, and keep the best ``size``."""
    if init is None:
        points = region.domain.sample(size, rng)
    else:
        draws = region.domain.sample(max(size - len(init), 0), rng)
        points = np.vstack([region.domain.project(init), draws])
    points = region.onto_equalities(points)
    scores = record.evaluate(points)
    kept = scores.argsort(kind="stable")[:size]
    population = region.encode(points[kept])
    return Search(region.searched, rng, max_iter, population, scores[kept])


def evolve(
    search: Search,
    optimizer: Optimizer,
    region: Region,
    record: Record,
    rule: StoppingRule,
    combine: Combine | None = None,
) -> OptimizeResult:
    """Run generations until the rule, the budget or the callback ends them."""
    optimizer.start(search)
    respreader = Respreader(search, learns_units=region.has_walls)
    restart = None
    with suppress(RunOver):
        while not (rule.reason or record.is_over):
            if restart is None:
                trials = optimizer.ask(search)
                if combine is not None:
                    trials = combine(trials, search.population)
                candidates, points = region.admit(trials, search)
                optimizer.tell(search, candidates, record.generation(points))
            else:
                _start_again(search, restart, region, record)
                optimizer.start(search)
            # A rule may spend generations, and max_evals may outlast the plan.
            done = len(record.history)
            search.generation = done if done < search.max_iter else search.max_iter - 1
            restart = respreader.after_collapse(search) if optimizer.restart else None
            restart = rule.review(search) or restart

    if record.fun == np.inf:
        raise ValueError("The objective was not finite for any candidate.")
    spent = "max_evals" if record.n_evals >= record.max_evals else "max_iter"
    reason = "the callback asked" if record.is_stopped else rule.reason
    return OptimizeResult(
        record.result(),
        success=rule.success,
        improving=reason is None and rule.is_improving(),
        message=f"Stopped because {reason or f'{spent} was reached'}.",
        history=np.array(record.history),
    )


def _start_again(
    search: Search, restart: Restart, region: Region, record: Record
) -> None:
    population, points = region.admit(restart.population, search)
    if restart.keeps_best:
        population[0], points[0] = region.encode(record.x), record.x
    search.population, search.scores = population, record.generation(points)
