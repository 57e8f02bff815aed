"""How each family of losses is fitted. Nothing else asks what kind a loss is."""

import numpy as np

from skde import losses
from skde._weights.methods._base import Method, Objective
from skde._weights.methods._black_box import BlackBox
from skde._weights.methods._linear import Linear, Minimax
from skde._weights.methods._quadratic import Quadratic
from skde._weights.methods._smooth import Likelihood, Smooth
from skde._weights.methods._stepwise import Stepwise
from skde._weights.methods._trimmed import Trimming

__all__ = ["MEDIAN", "Method", "Objective", "choose_method"]

_ROBUST_REACH = 3.0
#: The first row that fits a loss gives its method and reach.
_FAMILIES: list[tuple[tuple[type, ...], type[Method], float]] = [
    ((losses.SquaredError, losses.Brier), Quadratic, np.inf),
    ((losses.MaxError,), Minimax, np.inf),
    ((losses.PiecewiseLinearLoss,), Linear, _ROBUST_REACH),
    ((losses.LogLoss,), Likelihood, np.inf),
    ((losses.SmoothLoss,), Smooth, _ROBUST_REACH),
    ((losses.Trimmed,), Trimming, _ROBUST_REACH),
    ((losses.RocAuc, losses.Accuracy, losses.F1), Stepwise, np.inf),
    ((losses.Loss,), BlackBox, _ROBUST_REACH),
]


def choose_method(loss: losses.Loss) -> Method:
    _, family, reach = next(row for row in _FAMILIES if isinstance(loss, row[0]))
    level = loss.quantile if isinstance(loss, losses.Quantile) else None
    return family(loss, reach, level, isinstance(loss, losses.RowLoss))


#: Least absolute error, which pilot fits use.
MEDIAN = choose_method(losses.AbsoluteError())
