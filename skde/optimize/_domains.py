"""The sets that a search may move in."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from skde._utils import Floats, check_count, check_flag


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

    Examples
    --------
    >>> import numpy as np
    >>> from skde.optimize import Box
    >>> Box([0, 0], [1, 2]).project(np.array([[-1.0, 3.0]]))
    array([[0., 2.]])
    """

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, *, bounded: bool = True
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

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw ``size`` points uniformly from the box."""
        return rng.uniform(self.lower, self.upper, (size, self.n_parameters))

    def project(self, points: Floats) -> Floats:
        """Clip each row to the box, if it is bounded."""
        if not self.bounded:
            return points
        return np.minimum(np.maximum(points, self.lower), self.upper)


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
