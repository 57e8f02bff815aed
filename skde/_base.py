"""The search settings and the fitting discipline that the estimators share."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from skde._progress import CallbackSupportMixin, Task, with_callbacks
from skde._utils import Floats, Seed, check_count, check_flag, check_real, make_rng
from skde._weights import (
    Method,
    Prober,
    Problem,
    SearchSettings,
    Solution,
    choose_method,
    fit_weights,
)
from skde.losses import LossLike, check_loss, get_loss
from skde.optimize import Optimizer, get_optimizer

Fit = TypeVar("Fit", bound=Callable[..., Any])


class _Mismatch(Exception):
    """A user's loss is not what it was taken for, at the fitted result."""


def atomic_fit(fit: Fit) -> Fit:
    """Start a fit from a clean slate, and undo it if it fails or is interrupted.

    After a mismatch it starts again, since the loss has a say in every choice.
    """
    managed = with_callbacks(fit)

    @functools.wraps(fit)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        vars(self).pop("_n_mismatches", None)
        try:
            while True:
                for name in list(vars(self)):
                    if name.endswith("_") and not name.startswith("_"):
                        delattr(self, name)
                try:
                    return managed(self, *args, **kwargs)
                except _Mismatch:
                    self._n_mismatches += 1
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, wrapper)


class SearchEstimator(CallbackSupportMixin, BaseEstimator):
    """Base of the estimators whose weights come from a search."""

    loss: LossLike
    optimizer: str | Optimizer
    max_iter: int | None
    tol: float
    polish: bool
    random_state: Seed
    verbose: int
    #: Whose settings ``optimizer__*`` are under ``optimizer="auto"``.
    _usual_optimizer = "de"
    #: How often the last fit had to start again; see :meth:`_confirm`.
    _n_mismatches = 0

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including those of an optimiser or loss given by name.

        Parameters
        ----------
        **params : dict
            Parameters, such as ``optimizer__mutation=0.5``.

        Returns
        -------
        self
            The estimator.
        """
        for name, resolve in (("optimizer", get_optimizer), ("loss", get_loss)):
            value = params.get(name, getattr(self, name))
            nested = [key for key in params if key.startswith(f"{name}__")]
            if nested and isinstance(value, str):
                if value == "exact":
                    raise ValueError(f"optimizer='exact' has no settings: {nested}.")
                params[name] = resolve(
                    self._usual_optimizer if value == "auto" else value
                )
        return super().set_params(**params)

    def _search_settings(self) -> SearchSettings:
        if self.max_iter is not None:
            check_count(self.max_iter, "max_iter", 1)
        check_real(self.tol, "tol", 0)
        check_flag(self.polish, "polish")
        if not isinstance(self.verbose, bool | np.bool_):
            check_count(self.verbose, "verbose", 0)
        optimizer: Any = self.optimizer
        try:
            if optimizer not in ("auto", "exact"):
                optimizer = get_optimizer(optimizer)
        except ValueError as error:
            if isinstance(self.optimizer, str):
                error.args = (f"{error} It may also be 'auto' or 'exact'.",)
            raise
        return SearchSettings(
            optimizer, self.max_iter, self.tol, self.polish, make_rng(self.random_state)
        )

    def _choose_method(
        self,
        y: NDArray[Any],
        weights: Floats,
        weighted: bool,
        classes: Any = None,
        members: Floats | None = None,
        groups: NDArray[Any] | None = None,
    ) -> Method:
        """Return how to fit the loss to these rows, which all have weight."""
        rows = y, weights, weighted, classes, members, groups
        return self._method_for(self.loss, *rows)

    def _method_for(self, given: LossLike, *rows: Any) -> Method:
        y, weights, weighted, classes, members, groups = rows
        loss = check_loss(
            given, y, weights, weighted=weighted, classes=classes, groups=groups
        )
        n_classes = None if classes is None else len(classes)
        prober = Prober(y, weights / weights.sum(), n_classes, members)
        method = choose_method(loss, prober, self._n_mismatches)
        why = ": it differs from the built-in that it resembles, at that one's optimum"
        self._check_solver(method, why if self._n_mismatches else "")
        return method

    def _confirm(self, method: Method, prediction: Floats) -> None:
        """Fit again if the final prediction belies what the loss was taken for."""
        if method.holds_at and not method.holds_at(prediction):
            raise _Mismatch

    def _check_solver(self, method: Method, where: str = "") -> None:
        if self.optimizer == "exact" and not method.has_solver:
            raise ValueError(
                "optimizer='exact' needs a loss with a solver, and "
                f"{method.given or method.loss!r} has none{where}. Use "
                "optimizer='mde', 'de', 'pso' or 'lshade'."
            )

    def _find_weights(
        self,
        problem: Problem,
        method: Method,
        settings: SearchSettings,
        parent: Task,
        fitted: Callable[[Floats], dict[str, Any]],
    ) -> Solution:
        """Solve, report progress, and return the history in the loss's units.

        ``fitted`` maps weights to the attributes that ``predict`` needs.
        """
        task = parent.begin("search", settings.budget(problem, method))

        def report(values: Floats) -> Floats:
            return method.report(values, problem.y, problem.sample_weight)

        def observe(generation: int, best: float, w: Callable[[], Floats]) -> bool:
            level = 1 if generation == 1 or generation % 50 == 0 else 2
            if self.verbose >= level:
                task.say(f"generation {generation}: {report(np.array(best)):.8g}")
            return task.begin("generation").end(lambda: fitted(w()))

        solution = fit_weights(
            problem, method, settings, observe if task.is_watched else None
        )
        solution.history = report(solution.history)
        if settings.optimizer == "exact":
            task.say("solved exactly")
        else:
            task.say(f"search ended after {len(solution.history)} generations")
        task.end(lambda: fitted(solution.weights))
        if solution.unfinished:
            warnings.warn(
                f"The search was still improving after {len(solution.history)} "
                "generations, and no polish finished it. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return solution
