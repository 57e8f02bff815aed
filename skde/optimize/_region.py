"""Where a run may go, and the coordinates that its optimiser moves in."""

from functools import cached_property

import numpy as np

from skde._utils import EPSILON, Floats
from skde.optimize._base import Search
from skde.optimize._constraints import Constraints
from skde.optimize._domains import Box, Domain
from skde.optimize._restoration import restore

_DECADES_SCATTERED = 12


class Region:
    """A domain and its constraints.

    *Points* are in the user's coordinates. *Candidates* are in the optimiser's,
    where a log parameter is its logarithm and an integer one is not yet rounded.

    Attributes
    ----------
    searched : Domain
        The set of candidates.
    has_walls : bool
        Whether the domain is a bounded box.
    lower, upper : ndarray of shape (n_parameters,)
        Bounds on points; infinite unless the domain is a bounded box.
    """

    def __init__(self, domain: Domain, constraints: Constraints | None = None) -> None:
        self.domain = self.searched = domain
        self.constraints = constraints
        n_parameters = domain.n_parameters
        self.integer = self.log = np.zeros(n_parameters, dtype=bool)
        self.lower, self.upper = np.outer([-np.inf, np.inf], np.ones(n_parameters))
        self.has_walls = False
        self._warped_box: Box | None = None
        if isinstance(domain, Box):
            self.integer = self.integer | domain.integer
            self.log = self.log | domain.log
            # A subclass that projects in its own way may have walls of any shape.
            self.has_walls = domain.bounded and type(domain).project is Box.project
            if domain.bounded:
                self.lower, self.upper = domain.lower, domain.upper
            box = self.searched = domain._unwarped() if domain._is_warped else domain
            self._warped_box = domain if domain._is_warped else None
            self._searched_ends = np.array([box.lower, box.upper])
            self._walls = (np.empty(0), np.empty(0))

    @cached_property
    def _ends(self) -> Floats:
        if isinstance(self.domain, Box):
            return np.array([self.domain.lower, self.domain.upper])
        # Only the extent matters, so the run's own generator is left alone.
        draws = self.domain.sample(32, np.random.default_rng(0))
        low, high = draws.min(axis=0), draws.max(axis=0)
        is_fixed = high - low <= 4 * EPSILON * np.abs(high)
        return np.array([np.where(is_fixed, high, low), high])

    @cached_property
    def width(self) -> Floats:
        """Extent of the points that the domain draws."""
        return self._ends[1] - self._ends[0]

    def encode(self, points: Floats) -> Floats:
        return self._warped_box._encode(points) if self._warped_box else points

    def decode(self, candidates: Floats) -> Floats:
        return self._warped_box._decode(candidates) if self._warped_box else candidates

    def admit(self, trials: Floats, search: Search) -> tuple[Floats, Floats]:
        """Bring an optimiser's trials inside; return them as candidates and points."""
        if not self.has_walls:
            candidates = self.searched.project(trials)
        else:
            candidates = self._clip(trials)
            # Comparing bytes is the cheapest way to learn that nothing was clipped.
            if candidates.tobytes() != trials.tobytes():
                candidates = _stop_halfway(trials, candidates, search)
        if not (self._warped_box or self.constraints):
            return candidates, candidates
        points = self.decode(candidates)
        if self.constraints and self.constraints.has_equalities:
            points = self.onto_equalities(points)
            candidates = np.where(self.integer, candidates, self.encode(points))
        return candidates, points

    def _clip(self, trials: Floats) -> Floats:
        # Bounds repeated for each row clip three times as fast as broadcast ones.
        if len(self._walls[0]) != len(trials):
            lower, upper = np.repeat(self._searched_ends[:, None], len(trials), axis=1)
            self._walls = lower, upper
        return np.minimum(np.maximum(trials, self._walls[0]), self._walls[1])

    def onto_equalities(self, points: Floats) -> Floats:
        """Move points onto the equality constraints, which chance would never hit."""
        if not (self.constraints and self.constraints.has_equalities):
            return points
        return restore(points, self.constraints, self, inequalities=False)

    def nearest_feasible(self, points: Floats) -> Floats:
        """Move points into the domain and, as far as possible, all constraints."""
        points = self.domain.project(points)
        if not self.constraints:
            return points
        return restore(points, self.constraints, self, inequalities=True)

    def magnitude(self, points: Floats, least_share: float) -> Floats:
        """Return the sizes against which a change in each parameter is small."""
        linear = np.maximum(np.abs(points), least_share * self.width)
        # In a narrow box far from zero, the distance from zero means nothing.
        linear = np.minimum(linear, self.upper - self.lower)
        return np.where(self.log, points, linear)

    def grid(self, size: int) -> Floats:
        """Return evenly spaced values of each parameter, from end to end."""
        low, high = self.encode(self._ends)
        return self.decode(np.linspace(low, high, size))

    def scatter(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw points at all distances from the ends and from zero.

        That is where the optimum of a generous box lies, and uniform draws miss it.
        """
        draws = self.domain.sample(size, rng)[-size:]
        anchors = np.vstack([self._ends, np.clip(0, self._ends[0], self._ends[1])])

        def by_row_or_entry() -> Floats:
            values = rng.random(draws.shape)
            return np.where(rng.random((size, 1)) < 0.5, values[:, :1], values)

        chosen = np.choose((3 * by_row_or_entry()).astype(np.intp), anchors)
        shares = 10 ** (-_DECADES_SCATTERED * by_row_or_entry())
        shares[::4] = 1
        shares[:, self.log] = 1
        return self.domain.project(chosen + shares * (draws - chosen))


def _stop_halfway(trials: Floats, clipped: Floats, search: Search) -> Floats:
    """Put coordinates that crossed a bound halfway between it and their parent.

    A population clipped onto a bound has no differences left to leave it by. The
    best individual's trial alone stays clipped, so that a bound can be reached.
    """
    is_aligned = clipped.shape == search.population.shape
    parents = search.population if is_aligned else search.best
    crossed = clipped != trials
    crossed[search.scores.argmin() if is_aligned else 0] = False
    np.putmask(clipped, crossed, 0.5 * (parents + clipped))
    return clipped
