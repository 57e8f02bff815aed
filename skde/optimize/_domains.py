"""The sets that a search may move in."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds

from skde._utils import Floats, Mask, check_count, check_flag


class Domain(ABC):
    """Base class of the sets that :func:`minimize` searches.

    Attributes
    ----------
    n_parameters : int
        Length of a candidate.
    """

    n_parameters: int

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Return at least ``size`` starting points, one per row."""

    @abstractmethod
    def project(self, points: Floats) -> Floats:
        """Return the nearest point of the domain to each row."""


class Box(Domain):
    """An interval for each parameter.

    Parameters
    ----------
    lower, upper : array-like of shape (n_parameters,)
        Finite ends of the intervals. One of the two may be a scalar.
    bounded : bool, default=True
        If False, the box is only where the search starts.
    integer : bool or array-like of bool, default=False
        Which parameters take whole values only: one flag for all, or one each.
        Every integer in the interval is drawn equally often, the ends included.
    log : bool or array-like of bool, default=False
        Which parameters are searched by their logarithm, so that every decade
        gets the same attention. Their ``lower`` must be positive.

    Examples
    --------
    >>> import numpy as np
    >>> from skde.optimize import Box
    >>> Box([0, 0], [1, 2]).project(np.array([[-1.0, 3.0]]))
    array([[0., 2.]])
    >>> box = Box([1, 1e-6], [8, 1], integer=[True, False], log=[False, True])
    >>> box.project(np.array([[2.7, 0.5]]))
    array([[3. , 0.5]])
    """

    # For boxes that were pickled without these.
    integer: Mask | bool = False
    log: Mask | bool = False
    _is_warped = False

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        bounded: bool = True,
        integer: ArrayLike = False,
        log: ArrayLike = False,
    ) -> None:
        check_flag(bounded, "bounded")
        try:
            ends = np.array(np.broadcast_arrays(lower, upper), dtype=np.float64)
        except ValueError as error:
            raise ValueError(
                "lower and upper must be numbers, in arrays of the same length."
            ) from error
        if ends.ndim > 2 or ends.size == 0:
            raise ValueError("lower and upper must be 1-D and not empty.")
        self.lower, self.upper = ends.reshape(2, -1)
        if not np.isfinite(ends).all():
            raise ValueError(
                "lower and upper must be finite. For an unlimited search, give "
                "the starting region and bounded=False."
            )
        if (self.lower > self.upper).any():
            raise ValueError("lower must not exceed upper.")
        self.bounded = bounded
        self.n_parameters = len(self.lower)
        self.integer = _check_flags(integer, "integer", self.n_parameters)
        self.log = _check_flags(log, "log", self.n_parameters)
        self._is_warped = bool(self.integer.any() or self.log.any())
        if (self.lower[self.log] <= 0).any():
            raise ValueError("lower must be positive where log is True.")
        self.lower = np.where(self.integer, np.ceil(self.lower), self.lower)
        self.upper = np.where(self.integer, np.floor(self.upper), self.upper)
        if (self.lower > self.upper).any():
            raise ValueError(
                "lower and upper must enclose an integer where integer is True."
            )

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw ``size`` points uniformly, or log-uniformly where ``log`` is set."""
        if self._is_warped:
            return self._decode(self._unwarped().sample(size, rng))
        return rng.uniform(self.lower, self.upper, (size, self.n_parameters))

    def project(self, points: Floats) -> Floats:
        """Round the integers, and clip each row to the box if it is bounded."""
        if self._is_warped:
            # Adding zero turns the -0.0 that rounding can give into 0.0.
            points = np.where(self.integer, np.rint(points) + 0.0, points)
            least = np.where(self.integer, 1, np.finfo(np.float64).tiny)
            points = np.where(self.log, np.maximum(points, least), points)
        if not self.bounded:
            return points
        return np.minimum(np.maximum(points, self.lower), self.upper)

    def _unwarped(self) -> "Box":
        """Return the plain box that :meth:`_decode` maps onto this one."""
        # Half a unit more at each end gives the ends as much room as other integers.
        margin = np.where(self.integer, 0.5, 0)
        ends = self._encode(np.array([self.lower - margin, self.upper + margin]))
        return Box(ends[0], ends[1], bounded=self.bounded)

    def _encode(self, points: Floats) -> Floats:
        return np.log(points, out=points.astype(np.float64), where=self.log)

    def _decode(self, candidates: Floats) -> Floats:
        points = np.where(self.log, np.exp(np.minimum(candidates, 700)), candidates)
        # exp(log(end)) can miss the end by a rounding.
        for end in (self.lower, self.upper):
            points = np.where(candidates == self._encode(end), end, points)
        return self.project(points)


class Simplex(Domain):
    """Vectors of non-negative weights that sum to one.

    Parameters
    ----------
    n : int
        Number of weights.

    Examples
    --------
    >>> import numpy as np
    >>> from skde.optimize import Simplex
    >>> Simplex(3).project(np.array([[1.0, 0.5, -1.0]]))
    array([[0.75, 0.25, 0.  ]])
    """

    def __init__(self, n: int) -> None:
        check_count(n, "n", 1)
        self.n_parameters = n
        # Row k averages the k + 1 last values.
        self._tail_means = np.tri(n)[:, ::-1] / np.arange(1, n + 1)[:, None]
        self._ones = np.ones((n, 1))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Return the vertices, the centre and ``size`` uniform draws."""
        n = self.n_parameters
        return np.vstack(
            [np.eye(n), np.full(n, 1 / n), rng.dirichlet(np.ones(n), size)]
        )

    def project(self, points: Floats) -> Floats:
        """Return the Euclidean projection of each row."""
        # Subtract the level at which the parts above it sum to one. It is the
        # largest of the levels found by keeping the k largest parts.
        ordered = points.astype(np.float64)
        ordered.sort(axis=1)
        ordered[:, -1] -= 1
        # Candidates go along the last axis, where NumPy reduces much faster.
        levels = self._tail_means.dot(ordered.T)
        projected = points - np.maximum.reduce(levels)[:, None]
        np.maximum(projected, 0.0, out=projected)
        # Otherwise selection would favour sums that rounding has moved off one.
        projected /= projected.dot(self._ones)
        return projected


def as_domain(domain: Domain | Bounds | ArrayLike) -> Domain:
    """Return a domain as it is, and SciPy's ways to give bounds as a box."""
    if isinstance(domain, Domain):
        return domain
    if isinstance(domain, Bounds):
        return Box(domain.lb, domain.ub)
    message = (
        "domain must be a Box, a Simplex, SciPy's Bounds, or one (low, high) pair "
        f"per parameter, got {domain!r}."
    )
    try:
        pairs = np.array(domain, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(message) from error
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise (ValueError if pairs.ndim else TypeError)(message)
    return Box(pairs[:, 0], pairs[:, 1])


def _check_flags(flags: ArrayLike, name: str, n_parameters: int) -> Mask:
    mask = np.asarray(flags)
    if mask.dtype != bool or mask.shape not in {(), (n_parameters,)}:
        raise ValueError(
            f"{name} must be True, False, or one of those for each of the "
            f"{n_parameters} parameters, got {flags!r}."
        )
    return np.full(n_parameters, mask)
