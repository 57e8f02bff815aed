"""From whatever a user passed as ``loss`` to a :class:`Loss`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from skde.losses import _classification as classification
from skde.losses import _labels as labels
from skde.losses import _regression as regression
from skde.losses._adapters import FunctionLoss, ScorerLoss, asks_for_groups, is_scorer
from skde.losses._base import ClassificationLoss, Loss

LossLike: TypeAlias = str | Loss | Callable[..., float]

_MAX_GRADES = 101
_BUILT_IN: dict[str, Callable[[], Loss]] = {
    "squared_error": regression.SquaredError,
    "absolute_error": regression.AbsoluteError,
    "huber": regression.Huber,
    "max_error": regression.MaxError,
    "mape": regression.MAPE,
    "trimmed": regression.Trimmed,
    "poisson": partial(regression.Tweedie, 1),
    "gamma": partial(regression.Tweedie, 2),
    "rmse": regression.RootMeanSquaredError,
    "mae": regression.AbsoluteError,
    "rmsle": regression.RootMeanSquaredLogError,
    "log_loss": classification.LogLoss,
    "brier": classification.Brier,
    "roc_auc": classification.RocAuc,
    "accuracy": labels.Accuracy,
    "balanced_accuracy": labels.BalancedAccuracy,
    "f1": labels.F1,
    "matthews_corrcoef": labels.MatthewsCorrelation,
    "quadratic_kappa": labels.QuadraticKappa,
    "average_precision": classification.AveragePrecision,
}
_SAME_AS_BUILT_IN: dict[str, Callable[[], Loss]] = {
    "r2": regression.R2,
    "neg_mean_squared_error": regression.SquaredError,
    "neg_root_mean_squared_error": regression.RootMeanSquaredError,
    "neg_mean_absolute_error": regression.AbsoluteError,
    "neg_mean_absolute_percentage_error": regression.MAPE,
    "neg_max_error": regression.MaxError,
    "neg_mean_poisson_deviance": partial(regression.Tweedie, 1),
    "neg_mean_gamma_deviance": partial(regression.Tweedie, 2),
    "neg_mean_squared_log_error": regression.SquaredLogError,
    "neg_root_mean_squared_log_error": regression.RootMeanSquaredLogError,
    "neg_log_loss": classification.LogLoss,
    "neg_brier_score": classification.Brier,
    "roc_auc_ovr": classification.RocAuc,
    "f1_micro": labels.Accuracy,
}


def get_loss(
    loss: LossLike,
    *,
    classes: NDArray[Any] | None = None,
    total_weight: float | None = None,
) -> Loss:
    """Return the :class:`Loss` that an estimator's ``loss`` parameter stands for.

    Parameters
    ----------
    loss : str, Loss, function or scorer
        A built-in's name, a scikit-learn scorer or its name, or a function
        ``f(y_true, y_pred)`` for which lower is better.
    classes, total_weight : default=None
        Passed to :class:`FunctionLoss` for a function or scorer.

    Returns
    -------
    Loss
        The loss, with its settings checked.

    Examples
    --------
    >>> from skde.losses import get_loss
    >>> get_loss("neg_mean_absolute_error")([1, 2], [2, 4])
    1.5
    """
    if isinstance(loss, str):
        if built_in := (_BUILT_IN | _SAME_AS_BUILT_IN).get(loss):
            return built_in()
        if loss == "f1_macro" and classes is not None and len(classes) > 2:
            return labels.F1()
        if loss in get_scorer_names():
            return ScorerLoss(get_scorer(loss), classes, total_weight)
    if isinstance(loss, Loss):
        loss.check_settings()
        return loss
    if isinstance(loss, type):
        raise ValueError(f"loss must be an instance: write {loss.__name__}().")
    if isinstance(loss, str) or not callable(loss):
        raise ValueError(
            f"loss must be one of {list(_BUILT_IN)}, a Loss such as Quantile(0.9), a "
            f"function, a scorer or a scorer's name, got {loss!r}."
        )
    adapter = ScorerLoss if is_scorer(loss) else FunctionLoss
    return adapter(loss, classes, total_weight)


def takes_groups(loss: object, *, optional: bool = True) -> bool:
    """Tell whether ``loss`` is a metric on groups, or if ``optional``, can be one."""
    function = loss.function if isinstance(loss, FunctionLoss) else loss
    return asks_for_groups(function, optional)


def metric_on_grades(
    loss: LossLike, y: NDArray[Any], groups: NDArray[Any] | None
) -> LossLike | None:
    """Return ``loss`` as a classifier takes it, if it rates a regressor's grades."""
    resolved = get_loss(loss)
    if isinstance(resolved, FunctionLoss) and not isinstance(loss, str):
        if not resolved.with_groups(groups).refuses_fractions(y):
            return None
        if not isinstance(resolved, ScorerLoss):
            loss = make_scorer(resolved.function, greater_is_better=False)
    elif not isinstance(resolved, labels.QuadraticKappa):
        return None
    if (y % 1).any() or not 2 <= len(np.unique(y)) <= _MAX_GRADES:
        raise ValueError(
            f"loss={loss!r} rates grades, so y must hold 2 to {_MAX_GRADES} different "
            f"whole numbers. It has {len(np.unique(y))} values, such as "
            f"{y[(y % 1).argmax()]:g}."
        )
    return loss


def check_loss(
    loss: LossLike,
    y: NDArray[Any],
    weights: NDArray[Any],
    *,
    weighted: bool,
    classes: NDArray[Any] | None = None,
    groups: NDArray[Any] | None = None,
) -> Loss:
    """Resolve ``loss``, and check that it suits the task and these targets."""
    total_weight = float(weights.sum()) if weighted else None
    resolved = get_loss(loss, classes=classes, total_weight=total_weight)
    is_for_classes = isinstance(resolved, ClassificationLoss)
    if not isinstance(resolved, FunctionLoss) and is_for_classes == (classes is None):
        task = "regression" if classes is None else "classification"
        raise ValueError(f"loss={loss!r} is not a {task} loss.")
    if classes is not None:
        shares = np.bincount(y, weights, len(classes)) / weights.sum()
        resolved = resolved.with_classes(classes, shares)
    resolved = resolved.with_groups(groups)
    resolved.check_target(y, weights / weights.sum())
    return resolved
