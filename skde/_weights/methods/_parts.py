"""What a method tells the search, and what it tells the choice of a model."""

from collections.abc import Callable
from dataclasses import dataclass

from skde._utils import Floats
from skde._weights._problem import Problem
from skde.optimize import Optimizer


@dataclass(frozen=True)
class SearchPlan:
    """How one problem is searched by default."""

    optimizer: Optimizer
    #: The most generations.
    budget: int
    #: How many rows to search on in turn, if not on all from the start.
    sample_sizes: tuple[int, ...] = ()
    #: Along the ridges of most losses, slow progress can pass for convergence.
    tol_factor: float = 0.01
    #: A gain over ten generations that is too small to go on for.
    least_gain: float = 0.0


@dataclass(frozen=True)
class Robustness:
    """How a loss treats large errors on given rows, for least squares to imitate."""

    #: Whether outlying targets should be winsorised.
    is_robust: bool
    #: The weights under which least squares treats the rows as the loss does.
    weights: Floats
    #: How much an error counts on each row, from 0 to 1.
    emphasis: Floats
    #: How many rows are worth one under least squares, if the noise is normal.
    inefficiency: float = 1.0
    #: Whether outliers have no say at all, and not just a limited one.
    ignores_outliers: bool = False
    #: The signs of the outlying residuals that a curve should not follow.
    ignored_signs: tuple[int, ...] = ()
    #: From the fit of least absolute error to one that shows up outliers.
    refine: Callable[[Problem, Floats], Floats] = lambda problem, w: w
