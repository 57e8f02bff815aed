"""What the two blends share. A blend's ``X`` is its members' predictions."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from os.path import commonprefix
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import SearchEstimator
from skde._progress import Task
from skde._summary import Summary
from skde._utils import (
    Floats,
    Ints,
    Seed,
    check_choice,
    check_count,
    check_real,
    check_sample_weight,
    is_auto,
    number_groups,
    refuse_masks,
)
from skde._weights import Method, Problem, SearchSettings, fit_weights
from skde.losses import LossLike
from skde.optimize import Optimizer
from skde.stacking.blend import _cross_fitting as cross_fitting
from skde.stacking.blend._data import CONSTRAINTS, BlendData, Choice
from skde.stacking.blend._floor import find_floors, floored
from skde.stacking.blend._report import summarise

#: Returns a problem's best weights, given the name of the attribute that they become.
Solver = Callable[[Problem, str], Floats]


@dataclass(eq=False, repr=False)
class BaseBlend(SearchEstimator):
    """What the two blends share."""

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}
    #: The members to use, if the blend of several targets has chosen them for all.
    _allowed = None
    #: Whether ``fit`` ends at the weights, which is all that a choice of members needs.
    _weights_only = False

    loss: LossLike = "squared_error"
    _: KW_ONLY
    optimizer: str | Optimizer = "auto"
    constraint: str = "convex"
    shrinkage: float | Literal["auto"] | None = None
    max_members: int | None = None
    max_iter: int | None = None
    tol: float = 1e-7
    polish: bool = True
    random_state: Seed = None
    verbose: int = 0

    def _by_member(self, X: Floats) -> Floats:
        """Return the predictions with the members on the last axis."""
        return X

    def _by_target(self, X: ArrayLike) -> list[tuple[Self, Floats]]:
        """Return the fitted blend of each target, with its columns of ``X``."""
        check_is_fitted(self)
        refuse_masks(X=X)
        columns = validate_data(self, X, dtype=np.float64, reset=False)
        blends = getattr(self, "blends_", None) or [self]
        return [(b, columns[:, t :: len(blends)]) for t, b in enumerate(blends)]

    def _check_settings(self) -> SearchSettings:
        check_choice(self.constraint, "constraint", [*CONSTRAINTS, "auto"])
        if not (self.shrinkage is None or is_auto(self.shrinkage, "shrinkage")):
            check_real(self.shrinkage, "shrinkage", 0, 1, "both")
        if self.max_members is not None:
            check_count(self.max_members, "max_members", 1)
        return self._search_settings()

    def _check_target(
        self,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: Any,
        groups: ArrayLike | None,
        members: Floats | None = None,
    ) -> tuple[NDArray[Any], Floats, Method]:
        """Return the target, as class numbers if it has labels, and its weights."""
        y = np.asarray(y, float) if classes is None else np.searchsorted(classes, y)
        weights = check_sample_weight(sample_weight, len(y))
        kept = slice(None) if weights.all() else weights > 0
        members = None if members is None else members[kept]
        weighted = sample_weight is not None
        if groups is not None:
            number_groups(groups, len(y))
            groups = np.asarray(groups)[kept]
        method = self._choose_method(
            y[kept], weights[kept], weighted, classes, members, groups
        )
        return y, weights, method

    def check_target(
        self,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: Any = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Raise the error that ``fit`` would for these arguments and the settings."""
        refuse_masks(y=y)
        if classes is None and is_classifier(self):
            classes = np.unique(y)
        self._check_settings()
        for column in np.transpose(y) if np.ndim(y) == 2 else [y]:
            self._check_target(column, sample_weight, classes, groups)

    def _data(
        self, X: Floats, y: ArrayLike, sample_weight: ArrayLike | None, groups: Any
    ) -> BlendData:
        """Gather the rows of positive weight."""
        refuse_masks(groups=groups)
        classes, members = getattr(self, "classes_", None), self._by_member(X)
        y, weights, method = self._check_target(
            y, sample_weight, classes, groups, members
        )
        kept = slice(None) if weights.all() else weights > 0
        groups = None if groups is None else number_groups(groups, len(y))[kept]
        rows = members[kept], y[kept], weights[kept] / weights.sum()
        data = BlendData(*rows, method, classes is not None, groups)
        return replace(data, method=method.with_scale(data.residual_scale))

    def _floored(self, data: BlendData) -> BlendData:
        members = floored(data.predictions, self.floor_, self.floor_limits_)
        return replace(data, predictions=members, floor=self.floor_)

    def _fit_floors(self, data: BlendData) -> BlendData:
        self.floor_, self.floor_limits_ = find_floors(
            data.predictions, data.y, data.weights, data.method.loss.lowest
        )
        return self._floored(data)

    def _choose_constraint(self, data: BlendData, settings: SearchSettings) -> Choice:
        if self.constraint == "auto":
            return cross_fitting.choose_constraint(data, settings)
        if self.constraint == "ridge":
            return cross_fitting.choose_ridge(data)
        return Choice(self.constraint)

    def _choose_members(
        self,
        targets: list[BlendData],
        settings: SearchSettings,
        choice: Choice | None = None,
    ) -> Ints:
        n_members = targets[0].n_members
        if self._allowed is not None:
            return self._allowed
        if self.max_members is None or self.max_members >= n_members:
            return np.arange(n_members)
        pairs = [(d, choice or self._choose_constraint(d, settings)) for d in targets]
        return cross_fitting.prune(pairs, self.max_members, settings)

    def _choose(self, data: BlendData, settings: SearchSettings) -> Choice:
        choice, shrinkage = self._choose_constraint(data, settings), self.shrinkage
        if shrinkage == "auto":
            shrinkage = cross_fitting.choose_shrinkage(data, choice, settings)
        return choice._replace(shrinkage=float(shrinkage or 0))

    def _fit(
        self, X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None, groups: Any
    ) -> Self:
        settings = self._check_settings()
        data = self._data(X, y, sample_weight, groups)
        lowest = data.method.loss.lowest
        is_refused = lowest > -np.inf and data.predictions.min(axis=0) <= lowest
        data = self._fit_floors(data)
        method = data.method.for_weights()
        task = Task.root(self, 1 + (method is not data.method), X, y, sample_weight)
        kept = self._choose_members([data], settings)
        used = data.select(kept)
        choice = self._choose(used, settings)
        self.constraint_, self.alpha_, self.shrinkage_ = choice
        problem, to_mix = used.pose(choice)

        def fitted(w: Floats) -> dict[str, Any]:
            mix = used.shrink(to_mix(w), choice.shrinkage)
            coef = np.zeros(data.n_members)
            coef[kept] = mix[1:]
            return {"intercept_": float(mix[0]), "coef_": coef}

        def solve(problem: Problem, name: str) -> Floats:
            found = self._find_weights(
                problem, data.method, settings, task, lambda w: {name: w}
            )
            self.loss_curve_ = found.history
            return found.weights

        solution = self._find_weights(problem, method, settings, task, fitted)
        self.__dict__.update(fitted(solution.weights), loss_curve_=solution.history)
        mixed = data.predict(np.r_[self.intercept_, self.coef_])
        self._fit_output(data, mixed, solve)
        self._confirm(data.method, rated := self._output(mixed))
        self.loss_ = data.rate(rated)
        self.n_iter_, self.is_score_ = len(self.loss_curve_), data.is_score()
        plain = data.plain_losses()
        # Alone, a member has no floor.
        plain[:-1] = np.where(is_refused, np.inf, plain[:-1])
        self.member_losses_, self.mean_loss_ = plain[:-1], float(plain[-1])
        self.cv_loss_ = np.nan
        if not self._weights_only:
            predict = partial(self._learn_fold, self._fold_settings(), choice)
            estimate = cross_fitting.estimate_loss(data, predict, self.loss_)
            some, left_out, self.cv_loss_ = estimate
            self._use_left_out(some, left_out)
        task.end(dict)
        return self

    def _fit_output(self, data: BlendData, mixed: Floats, solve: Solver) -> None:
        """Fit whatever follows the weighted sums: calibration, or cut points."""

    def _output(self, mixed: Floats) -> Floats:
        """Turn weighted sums into what the loss rates."""
        return mixed

    def _use_left_out(self, data: BlendData, left_out: Floats) -> None:
        """Learn from cross-fitted predictions, which are NaN if rows are too few."""

    def _fold_settings(self) -> SearchSettings:
        return replace(self._check_settings(), rng=np.random.default_rng(0))

    def _learn_fold(
        self,
        settings: SearchSettings,
        choice: Choice | None,
        train: BlendData,
        test: BlendData,
    ) -> Floats:
        """Fit on some rows and predict others. Without a choice, make one anew."""
        kept = self._choose_members([train], settings, choice)
        train, test = train.select(kept), test.select(kept)
        choice = choice or self._choose(train, settings)
        mix = cross_fitting.quick_mix(train, choice, settings)
        mix, fold = train.shrink(mix, choice.shrinkage), copy(self)

        def solve(problem: Problem, name: str) -> Floats:
            return fit_weights(problem, train.method, settings).weights

        fold._fit_output(train, train.predict(mix), solve)
        return fold._output(test.predict(mix))

    def cross_fitted_loss(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Rate each row's prediction by weights, and choices, made without it.

        It takes the arguments of ``fit``, and gives NaN if there are too few rows.
        """
        parts, losses = self._by_target(X), []
        refuse_masks(y=y)
        check_consistent_length(X, y)
        targets = np.reshape(y, (len(parts[0][1]), -1)).T
        for (blend, columns), target in zip(parts, targets, strict=True):
            data, left_out = blend._cross_fit(columns, target, sample_weight, groups)
            losses.append(np.nan if np.isnan(left_out).any() else data.rate(left_out))
        return float(np.mean(losses))

    def _cross_fit(
        self, X: Floats, y: ArrayLike, sample_weight: ArrayLike | None, groups: Any
    ) -> tuple[BlendData, Floats]:
        data = self._floored(self._data(X, y, sample_weight, groups))
        predict = partial(self._learn_fold, self._fold_settings(), None)
        return data, cross_fitting.predict_left_out(data, predict)

    def summary(self) -> Summary:
        """Compare the members, their plain mean and the blend.

        The blend's loss is ``cv_loss_``, so it can be worse than ``loss_``, or than a
        member's. Members take their names from the columns, if those have any.

        Returns
        -------
        Summary
            A row per member, then ``"mean"`` and ``"blend"``. The keys are those of a
            stack's summary, but no ``fit_time`` is known.
        """
        check_is_fitted(self)
        members = [{"name": name} for name in self._member_names()]
        return summarise(self, members, self.cv_loss_, np.nan)

    def _member_names(self) -> list[str]:
        """Name each member by what its columns' names begin with, if that is unique."""
        n_members = len(self.member_losses_)
        columns = np.reshape(getattr(self, "feature_names_in_", []), (n_members, -1))
        names = [commonprefix(list(own)) for own in columns]  # noqa: RUF071
        if columns.shape[1] > 1:
            names = [name.rstrip(" _-.:") for name in names]
        if all(names) and len(set(names)) == n_members:
            return names
        return [f"member {i}" for i in range(n_members)]

    def _weighted_sum(self, X: Floats) -> Floats:
        by_member = floored(self._by_member(X), self.floor_, self.floor_limits_)
        return floored(by_member @ self.coef_ + self.intercept_, self.floor_)
