"""Users' functions and scikit-learn scorers, as losses."""

import inspect
from collections.abc import Callable
from copy import copy
from traceback import walk_tb
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from skde._utils import Floats, floored_log
from skde.losses._base import Loss


class FunctionLoss(Loss):
    """A function ``f(y_true, y_pred)``, called once per candidate.

    Estimators build this themselves when ``loss`` is a function.

    Parameters
    ----------
    function : callable
        Lower is better. For a classifier it gets the labels and probabilities:
        of the second class if there are two, else a column per class. If it has a
        ``groups`` parameter, that gets the rows' group labels.
    classes : ndarray, default=None
        The labels that class numbers stand for; None for regression.
    total_weight : float, default=None
        If given, the function also gets a ``sample_weight`` with this sum.
    """

    _remedy = (
        "A loss must be lower when better: negate it, or pass a scorer such as "
        "loss='r2' or loss=make_scorer(function)."
    )

    def __init__(
        self,
        function: Callable[..., float],
        classes: NDArray[Any] | None = None,
        total_weight: float | None = None,
    ) -> None:
        self.function = function
        self.classes = classes
        self.total_weight = total_weight

    def with_groups(self, groups: NDArray[Any] | None) -> Self:
        if not asks_for_groups(self.function, optional=groups is not None):
            return self
        if groups is None:
            raise ValueError(f"loss={self.function!r} needs groups: pass them to fit.")
        bound = copy(self)
        bound.row_groups = groups
        return bound

    def _rate(self, y: NDArray[Any], prediction: Floats, **extra: Any) -> float:
        return self.function(y, prediction, **extra)

    def evaluate(self, y: NDArray[Any], predictions: Floats, weights: Floats) -> Floats:
        values = np.full(len(predictions), np.inf)
        for i, prediction in enumerate(predictions):
            try:
                values[i] = self._rate_copies(y, prediction, weights)
            except ValueError as error:
                if not _is_refusal(error):
                    raise
        return np.where(np.isnan(values), np.inf, values)

    def _rate_copies(
        self, y: NDArray[Any], prediction: Floats, weights: Floats
    ) -> float:
        labels = y if self.classes is None else self.classes[y]
        extra = {}
        if self.total_weight is not None:
            extra["sample_weight"] = weights * self.total_weight
        if self.row_groups is not None:
            extra["groups"] = self.row_groups.copy()
        with np.errstate(all="ignore"):
            # Copies, since a function may work in place on its arguments.
            value = self._rate(labels.copy(), prediction.copy(), **extra)
        if np.ndim(value) != 0 or value is None:
            raise ValueError(f"It must return one number, got {value!r}.")
        return float(value)

    def check_target(self, y: NDArray[Any], weights: Floats) -> None:
        try:
            good, poor = (
                self._rate_copies(y, p, weights) for p in self._good_and_poor(y)
            )
        except (TypeError, ValueError) as error:
            advice = ""
            if self.total_weight is not None and "sample_weight" in str(error):
                advice = " It cannot take sample_weight: add that parameter to it."
            elif self.classes is not None:
                advice = (
                    " A classifier's loss function gets the labels as they are, and "
                    "probabilities; wrap a metric on predicted labels in make_scorer."
                )
            raise ValueError(
                f"loss={self.function!r} failed on a trial prediction: {error}{advice}"
            ) from error
        if good > poor:
            raise ValueError(
                f"loss={self.function!r} rates a perfect prediction worse than a "
                f"poor one. {self._remedy}"
            )

    def refuses_fractions(self, y: Floats) -> bool:
        """Tell whether it takes whole numbers, but no others, as labels' metrics do."""
        weights = np.full(len(y), 1 / len(y))
        try:
            self._rate_copies(y, y + 0.25, weights)
        except (TypeError, ValueError) as error:
            return "continuous" in str(error) and bool((y % 1 == 0).all())
        return False

    def _good_and_poor(self, y: NDArray[Any]) -> Floats:
        """Return two predictions that lie strictly inside the target's range."""
        if self.classes is None:
            reversed_ranks = np.sort(y)[::-1][y.argsort().argsort()]
            gaps = np.diff(np.unique(y))
            margin = np.quantile(gaps, 0.5, method="lower") / 1000 if len(gaps) else 0
            return np.clip([y, reversed_ranks], y.min() + margin, y.max() - margin)
        n_classes = len(self.classes)
        certain = np.eye(n_classes)[np.stack([y, (y + 1) % n_classes])]
        probabilities = 0.999 * certain + 0.001 / n_classes
        return probabilities[..., 1] if n_classes == 2 else probabilities


class ScorerLoss(FunctionLoss):
    """Minus a scikit-learn scorer, ``scorer(estimator, X, y)``.

    Estimators build this themselves when ``loss`` is a scorer or a scorer's name.
    It takes the parameters of :class:`FunctionLoss`. The scorer is given a
    stand-in estimator that returns a candidate's predictions.
    """

    _remedy = "Build a scorer from an error with greater_is_better=False."

    def _rate(self, y: NDArray[Any], prediction: Floats, **extra: Any) -> float:
        echo = _Echo() if self.classes is None else _ClassEcho(self.classes)
        # Without routing, scikit-learn's scorers pass on nothing but weights.
        with config_context(enable_metadata_routing="groups" in extra or None):
            return -self.function(echo, prediction, y, **extra)


def _is_refusal(error: ValueError) -> bool:
    """Tell whether one of scikit-learn's metrics raised, with no user's code involved.

    They refuse predictions outside their range, which a search is bound to try.
    """
    frames = walk_tb(error.__traceback__)
    packages = {f.f_globals.get("__name__", "").partition(".")[0] for f, _ in frames}
    return packages - {"skde", "numpy", "scipy"} == {"sklearn"}


def asks_for_groups(function: object, optional: bool) -> bool:
    """Tell whether a function or scorer has a ``groups`` parameter left to fill.

    One that defaults to None counts only if ``optional`` is set.
    """
    if not callable(function) or "groups" in getattr(function, "_kwargs", ()):
        return False
    metric = getattr(function, "_score_func", function)
    found = inspect.signature(metric).parameters.get("groups")
    return found is not None and (
        found.default is found.empty or (optional and found.default is None)
    )


def is_scorer(function: Callable[..., float]) -> bool:
    """Tell ``scorer(estimator, X, y)`` from ``f(y_true, y_pred)``."""
    required = [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind
        in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        and parameter.name not in ("sample_weight", "groups")
    ]
    return len(required) >= 3 or required[:1] == ["estimator"]


class _Echo(RegressorMixin, BaseEstimator):
    def predict(self, X: Floats) -> Floats:
        return X


class _ClassEcho(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes = self.classes_ = classes

    def predict_proba(self, X: Floats) -> Floats:
        return np.column_stack([1 - X, X]) if X.ndim == 1 else X

    def decision_function(self, X: Floats) -> Floats:
        logs = floored_log(self.predict_proba(X))
        return logs[:, 1] - logs[:, 0] if X.ndim == 1 else logs

    def predict(self, X: Floats) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
