"""Which solver a loss's structure allows."""

from collections.abc import Callable

from skde._utils import Floats
from skde._weights._newton import solve_smooth
from skde._weights._problem import Problem
from skde._weights._programs import solve_minimax, solve_piecewise_linear
from skde.losses import Loss, PiecewiseLinearLoss, SmoothLoss


def exact_solver(loss: Loss) -> Callable[[Problem], Floats] | None:
    """Return the solver for the loss of a simplified problem, if it has one."""
    if loss.is_quadratic:
        return Problem.least_squares
    if loss.is_minimax:
        return solve_minimax
    if isinstance(loss, PiecewiseLinearLoss):
        return solve_piecewise_linear
    if isinstance(loss, SmoothLoss):
        return solve_smooth
    return None
