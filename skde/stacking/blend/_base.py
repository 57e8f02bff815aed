"""What the two blends share. A blend's ``X`` is its members' predictions."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import SearchEstimator
from skde._progress import Task
from skde._utils import (
    Floats,
    check_choice,
    check_real,
    check_sample_weight,
    is_auto,
)
from skde._weights import SearchSettings
from skde.losses import Loss, check_loss
from skde.stacking.blend._mixing import CONSTRAINTS, Blend, floored


class BaseBlend(SearchEstimator, ABC):
    """What the two blends share."""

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

    def check_target(
        self, y: Any, sample_weight: ArrayLike | None = None, classes: Any = None
    ) -> None:
        """Raise the error that ``fit`` would for these settings and targets."""
        numbers = y if classes is None else np.searchsorted(classes, y)
        self._check_loss(numbers, sample_weight, classes)

    def _check_loss(
        self, y: NDArray[Any], sample_weight: ArrayLike | None, classes: Any
    ) -> Loss:
        """Check the settings and the target; a classifier's ``y`` holds numbers."""
        settings = self._check_settings()
        weights = check_sample_weight(sample_weight, len(y))
        loss = check_loss(
            self.loss,
            y[weights > 0],
            weights[weights > 0],
            weighted=sample_weight is not None,
            classes=classes,
        )
        settings.check(loss)
        return loss

    def _blend(
        self, X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None
    ) -> Blend:
        """Gather the rows of positive weight; a classifier's ``y`` holds labels."""
        classes = getattr(self, "classes_", None)
        if classes is not None:
            y = np.searchsorted(classes, y)
        loss = self._check_loss(y, sample_weight, classes)
        weights = check_sample_weight(sample_weight, len(y))
        blend = Blend(
            self._by_member(X), y, weights / weights.sum(), loss, classes is not None
        )
        return (blend if weights.all() else blend.take(weights > 0)).with_loss_scale()

    def _choose(self, blend: Blend, settings: SearchSettings) -> tuple[str, float]:
        """Settle the constraint and the shrinkage."""
        constraint, shrinkage = self.constraint, self.shrinkage
        if constraint == "auto":
            constraint = (
                "convex"
                if blend.is_classification
                else blend.choose_constraint(settings)
            )
        if shrinkage == "auto":
            return constraint, blend.choose_shrinkage(constraint, settings)
        if shrinkage is None and blend.loss.is_stepwise:
            # Equal weights count for a row per member. Cross-fitting did no better.
            return constraint, blend.n_members / (blend.n_members + len(blend.y))
        return constraint, float(shrinkage or 0)

    def _fit(self, X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None) -> Self:
        settings = self._check_settings()
        blend = self._blend(X, y, sample_weight)
        task = Task.root(self, 1, X, y, sample_weight)
        self.constraint_, self.shrinkage_ = self._choose(blend, settings)
        self._floor = blend.floor
        problem, to_mix = blend.pose(self.constraint_)

        def fitted(w: Floats) -> dict[str, Any]:
            mix = blend.shrink(to_mix(w), self.shrinkage_)
            return {"intercept_": float(mix[0]), "coef_": mix[1:]}

        solution = self._find_weights(problem, settings, task, fitted)
        self.__dict__.update(fitted(solution.weights))
        self.loss_ = blend.rate(blend.predict(np.r_[self.intercept_, self.coef_]))
        self.loss_curve_, self.n_iter_ = solution.history, len(solution.history)
        plain_losses = blend.plain_losses()
        self.member_losses_, self.mean_loss_ = (
            plain_losses[:-1],
            float(plain_losses[-1]),
        )
        task.end(dict)
        return self

    def cross_fitted_loss(
        self, X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None
    ) -> float:
        """Rate each row's prediction by weights, and choices, made without it."""
        blend = self._blend(X, y, sample_weight)
        settings = replace(self._check_settings(), rng=np.random.default_rng(0))
        prediction = np.full(blend.predictions.shape[:-1], np.nan)
        for train, test, held_out in blend.folds():
            constraint, shrinkage = self._choose(train, settings)
            mix = train.shrink(train.quick_mix(constraint, settings), shrinkage)
            prediction[held_out] = test.predict(mix)
        return np.nan if np.isnan(prediction).any() else blend.rate(prediction)

    def _mix(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        predictions = validate_data(self, X, dtype=np.float64, reset=False)
        mixed = self._by_member(predictions) @ self.coef_ + self.intercept_
        return floored(mixed, self._floor)
