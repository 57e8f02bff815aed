"""How each family of losses is fitted. Nothing else asks what kind a loss is."""

from dataclasses import replace
from functools import partial

from skde import losses
from skde._weights.methods._base import MAX_WEIGHTS, Method, Objective, Robustness
from skde._weights.methods._black_box import BlackBox
from skde._weights.methods._decisions import Deciding, DecidingByTotals
from skde._weights.methods._grading import Grading
from skde._weights.methods._linear import Linear, Minimax
from skde._weights.methods._linked import under_link
from skde._weights.methods._probing import Prober
from skde._weights.methods._quadratic import LEAST_SQUARES, Quadratic
from skde._weights.methods._ranking import Ranking
from skde._weights.methods._recognition import agrees, recognise
from skde._weights.methods._smooth import LOG_LOSS, Likelihood, Smooth, TweedieDeviance
from skde._weights.methods._trimmed import Trimming

__all__ = [
    "LEAST_SQUARES",
    "LOG_LOSS",
    "MAX_WEIGHTS",
    "MEDIAN",
    "Grading",
    "Method",
    "Objective",
    "Prober",
    "Robustness",
    "choose_method",
    "under_link",
]

#: The first row that fits a loss gives its method.
_FAMILIES: list[tuple[tuple[type, ...], type[Method]]] = [
    ((losses.SquaredError, losses.Brier), Quadratic),
    ((losses.MaxError,), Minimax),
    ((losses.PiecewiseLinearLoss,), Linear),
    ((losses.LogLoss,), Likelihood),
    ((losses.Tweedie,), TweedieDeviance),
    ((losses.SmoothLoss,), Smooth),
    ((losses.Trimmed,), Trimming),
    ((losses.RocAuc, losses.AveragePrecision), Ranking),
    ((losses.LabelLoss,), Deciding),
    ((losses.Loss,), BlackBox),
]


def choose_method(loss: losses.Loss, prober: Prober, n_mismatches: int = 0) -> Method:
    """Return how to fit a loss. A user's own is fitted as the built-in it equals.

    Each mismatch at a fitted result rules out a shortcut: first the built-in, and
    then taking the loss for a metric on labels.
    """
    is_built_in = type(loss).__module__ == losses.__name__
    if not is_built_in or isinstance(loss, losses.FunctionLoss):
        # A match on these groups would say nothing of others.
        may_match = not n_mismatches and loss.row_groups is None
        if may_match and (found := recognise(loss, prober)):
            built_in, convert = found
            check = partial(agrees, loss, built_in, convert, prober)
            method = _by_kind(built_in)
            return replace(method, given=loss, convert=convert, holds_at=check)
        if n_mismatches < 2 and prober.sees_only_labels(loss):
            check = partial(prober.rates_as_labels, loss)
            return replace(_deciding(loss), holds_at=check, has_cliff=n_mismatches > 0)
    return _by_kind(loss)


def _by_kind(loss: losses.Loss) -> Method:
    family = next(method for kinds, method in _FAMILIES if isinstance(loss, kinds))
    if family is Deciding:
        return _deciding(loss)
    level = loss.quantile if isinstance(loss, losses.Quantile) else None
    # A subclass that changes the values cannot inherit a solver for the old ones.
    if _overrides(loss, "evaluate") or _overrides(loss, "row_losses"):
        if isinstance(loss, losses.SmoothLoss) and _overrides(loss, "derivatives"):
            family = Smooth
        elif family is not Ranking and not _overrides(loss, "slopes"):
            family, level = BlackBox, None
    is_additive = isinstance(loss, losses.RowLoss) and not _overrides(loss, "evaluate")
    return family(loss, level, is_additive)


def _overrides(loss: losses.Loss, name: str) -> bool:
    method = getattr(type(loss), name, None)
    return method is not None and not method.__module__.startswith(losses.__name__)


def _deciding(loss: losses.Loss) -> Deciding:
    is_by_totals = type(loss).evaluate is losses.LabelLoss.evaluate
    return DecidingByTotals(loss) if is_by_totals else Deciding(loss)


#: Least absolute error, which pilot fits use.
MEDIAN = _by_kind(losses.AbsoluteError())
