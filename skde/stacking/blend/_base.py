"""What the two blends share. A blend's ``X`` is its members' predictions."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import SearchEstimator
from skde._progress import Task
from skde._utils import (
    Floats,
    check_choice,
    check_real,
    check_sample_weight,
    is_auto,
    number_groups,
    refuse_masks,
)
from skde._weights import Method, SearchSettings
from skde.stacking.blend import _cross_fitting as cross_fitting
from skde.stacking.blend._data import CONSTRAINTS, BlendData
from skde.stacking.blend._floor import find_floors, floored


class BaseBlend(SearchEstimator, ABC):
    """What the two blends share."""

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}
    constraint: str
    shrinkage: float | Literal["auto"] | None
    coef_: Floats
    intercept_: float

    @abstractmethod
    def _by_member(self, X: Floats) -> Floats:
        """Return the predictions with the members on the last axis."""

    def _check_settings(self) -> SearchSettings:
        check_choice(self.constraint, "constraint", [*CONSTRAINTS, "auto"])
        if not (self.shrinkage is None or is_auto(self.shrinkage, "shrinkage")):
            check_real(self.shrinkage, "shrinkage", 0, 1, "both")
        return self._search_settings()

    def _check_target(
        self,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: Any,
        members: Floats | None = None,
    ) -> tuple[NDArray[Any], Floats, Method]:
        """Return the target, as class numbers if it has labels, and its weights."""
        y = np.asarray(y, float) if classes is None else np.searchsorted(classes, y)
        weights = check_sample_weight(sample_weight, len(y))
        kept = slice(None) if weights.all() else weights > 0
        members = None if members is None else members[kept]
        weighted = sample_weight is not None
        method = self._choose_method(y[kept], weights[kept], weighted, classes, members)
        return y, weights, method

    def check_target(
        self, y: ArrayLike, sample_weight: ArrayLike | None = None, classes: Any = None
    ) -> None:
        """Raise the error that ``fit`` would for these arguments and the settings."""
        refuse_masks(y=y)
        if classes is None and is_classifier(self):
            classes = np.unique(y)
        self._check_settings()
        self._check_target(y, sample_weight, classes)

    def _data(
        self, X: Floats, y: ArrayLike, sample_weight: ArrayLike | None, groups: Any
    ) -> BlendData:
        """Gather the rows of positive weight."""
        refuse_masks(groups=groups)
        classes, members = getattr(self, "classes_", None), self._by_member(X)
        y, weights, method = self._check_target(y, sample_weight, classes, members)
        groups = None if groups is None else number_groups(groups, len(y))
        shares = weights / weights.sum()
        data = BlendData(members, y, shares, method, classes is not None, groups)
        data = data if weights.all() else data.take(weights > 0)
        return replace(data, method=method.with_scale(data.residual_scale))

    def _floored(self, data: BlendData) -> BlendData:
        members = floored(data.predictions, self.floor_, self.floor_limits_)
        return replace(data, predictions=members, floor=self.floor_)

    def _choose(self, data: BlendData, settings: SearchSettings) -> tuple[str, float]:
        """Settle the constraint and the shrinkage."""
        constraint, shrinkage = self.constraint, self.shrinkage
        if constraint == "auto":
            constraint = cross_fitting.choose_constraint(data, settings)
        if shrinkage == "auto":
            shrinkage = cross_fitting.choose_shrinkage(data, constraint, settings)
        elif shrinkage is None:
            prior_rows = data.method.for_weights().prior_rows(data.n_members)
            shrinkage = prior_rows / (prior_rows + len(data.y))
        return constraint, float(shrinkage)

    def _fit(
        self, X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None, groups: Any
    ) -> Self:
        settings = self._check_settings()
        data = self._data(X, y, sample_weight, groups)
        lowest = data.method.loss.lowest
        self.floor_, self.floor_limits_ = find_floors(
            data.predictions, data.y, data.weights, lowest
        )
        is_refused = lowest > -np.inf and data.predictions.min(axis=0) <= lowest
        data = self._floored(data)
        method = data.method.for_weights()
        task = Task.root(self, 1 + (method is not data.method), X, y, sample_weight)
        self.constraint_, self.shrinkage_ = self._choose(data, settings)
        problem, to_mix = data.pose(self.constraint_)

        def fitted(w: Floats) -> dict[str, Any]:
            mix = data.shrink(to_mix(w), self.shrinkage_)
            return {"intercept_": float(mix[0]), "coef_": mix[1:]}

        solution = self._find_weights(problem, method, settings, task, fitted)
        self.__dict__.update(fitted(solution.weights))
        self.loss_curve_ = solution.history
        mixed = data.predict(np.r_[self.intercept_, self.coef_])
        self.loss_ = data.rate(self._finish(data, mixed, settings, task))
        self.n_iter_, self.is_score_ = len(self.loss_curve_), data.is_score()
        plain = data.plain_losses()
        # Alone, a member has no floor.
        plain[:-1] = np.where(is_refused, np.inf, plain[:-1])
        self.member_losses_, self.mean_loss_ = plain[:-1], float(plain[-1])
        task.end(dict)
        return self

    def _finish(
        self, data: BlendData, mixed: Floats, settings: SearchSettings, task: Task
    ) -> Floats:
        """Fit whatever follows the mix, and return what the loss should rate."""
        return mixed

    def _predict_fold(
        self, train: BlendData, test: BlendData, mix: Floats, settings: SearchSettings
    ) -> Floats:
        return test.predict(mix)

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
        predictions = self._check_predictions(X)
        refuse_masks(y=y)
        check_consistent_length(predictions, y)
        data, prediction = self._cross_fit(
            predictions, column_or_1d(y), sample_weight, groups
        )
        return np.nan if np.isnan(prediction).any() else data.rate(prediction)

    def _cross_fit(
        self, X: Floats, y: ArrayLike, sample_weight: ArrayLike | None, groups: Any
    ) -> tuple[BlendData, Floats]:
        data = self._floored(self._data(X, y, sample_weight, groups))
        settings = replace(self._check_settings(), rng=np.random.default_rng(0))
        prediction = np.full(data.predictions.shape[:-1], np.nan)
        for train, test, held_out in cross_fitting.folds(data):
            constraint, shrinkage = self._choose(train, settings)
            mix = train.shrink(
                cross_fitting.quick_mix(train, constraint, settings), shrinkage
            )
            prediction[held_out] = self._predict_fold(train, test, mix, settings)
        return data, prediction

    def _check_predictions(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        refuse_masks(X=X)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _weighted_sum(self, X: ArrayLike) -> Floats:
        by_member = self._by_member(self._check_predictions(X))
        by_member = floored(by_member, self.floor_, self.floor_limits_)
        return floored(by_member @ self.coef_ + self.intercept_, self.floor_)
