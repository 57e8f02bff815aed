"""Which solver a loss's structure allows."""

from collections.abc import Callable

from skde._utils import Floats
from skde._weights._newton import solve_smooth
from skde._weights._problem import Problem
from skde._weights._programs import solve_minimax, solve_piecewise_linear
from skde.losses import Loss, PiecewiseLinearLoss, SmoothLoss


def _solver(loss: Loss) -> Callable[[Problem], Floats] | None:
    if loss.is_quadratic:
        return lambda problem: problem.snap(problem.least_squares())
    if loss.is_minimax:
        return solve_minimax
    if isinstance(loss, PiecewiseLinearLoss):
        return solve_piecewise_linear
    if isinstance(loss, SmoothLoss):
        return solve_smooth
    return None


def has_solver(loss: Loss) -> bool:
    return _solver(loss.regression_form) is not None


def require_solver(loss: Loss) -> Callable[[Problem], Floats]:
    if solver := _solver(loss.regression_form):
        return solver
    raise ValueError(
        f"optimizer='exact' needs a loss with a solver, and {loss!r} has none. "
        "Use optimizer='mde', 'de', 'pso' or 'lshade'."
    )


def solve(problem: Problem) -> Floats:
    """Return the optimum, with no search."""
    return require_solver(problem.loss)(problem.simplified())
