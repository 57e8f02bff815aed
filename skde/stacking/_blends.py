"""The top layer alone: estimators whose ``X`` is the members' predictions."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import SearchEstimator, atomic_fit
from skde._progress import Task
from skde._utils import (
    EPSILON,
    Floats,
    Seed,
    check_choice,
    check_real,
    check_sample_weight,
    is_auto,
)
from skde._weights import SearchSettings
from skde.losses import Loss, LossLike, check_loss
from skde.optimize import Optimizer
from skde.stacking._blending import CONSTRAINTS, Blend, floored

_PROBABILITY_TOLERANCE = 1e-4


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

    def _cross_fitted_loss(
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


class DEBlendRegressor(RegressorMixin, BaseBlend):
    """Weights over members' predictions, found by evolution.

    Use it on out-of-fold predictions that you hold already, or as the
    ``final_estimator`` of a stack. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    loss : str, Loss, function or scorer, default="squared_error"
        What to minimise; see :mod:`skde.losses`.
    optimizer : str or Optimizer, default="de"
        ``"de"``, ``"pso"``, ``"mde"``, ``"lshade"``, an instance, or ``"exact"``,
        which skips the search and leaves ``max_iter``, ``tol``, ``polish`` and
        ``random_state`` unused.
    constraint : {"convex", "nonnegative", "free", "auto"}, default="convex"
        Convex weights are non-negative and sum to one. ``"nonnegative"`` and
        ``"free"`` drop the sum and add an intercept. ``"auto"`` takes the best by
        cross-fitting, but stays convex unless that is a standard error behind.
    shrinkage : float, "auto" or None, default=None
        How far to pull the weights towards equal, in [0, 1]. ``"auto"`` picks it
        by cross-fitting. None is 0, except for a built-in step or rank loss, where
        it is ``n_members / (n_members + n_samples)``.
    max_iter : int, default=None
        Budget in generations. None suits it to the loss and the polish.
    tol : float, default=1e-7
        When the search stops; see :func:`skde.optimize.minimize`. Losses other
        than squared error get a hundredth of it.
    polish : bool, default=True
        Finish with an exact or local solver.
    random_state : int, Generator or RandomState, default=None
        Seed of the search.
    verbose : int, default=0
        1 reports every 50th generation, and 2 every one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_members,)
        The weights. Members that predict the same share their weight equally.
    intercept_ : float
        Zero for convex weights, except under :class:`~skde.losses.Quantile`.
    constraint_ : str
        The constraint used.
    shrinkage_ : float
        The shrinkage used.
    loss_ : float
        The blend's loss on the training rows.
    member_losses_ : ndarray of shape (n_members,)
        Each member's loss on those rows.
    mean_loss_ : float
        The plain mean's loss on those rows.
    loss_curve_ : ndarray of shape (``n_iter_``,)
        The search's best loss after each generation, before polish or shrinkage.
    n_iter_ : int
        Number of generations; 1 for ``optimizer="exact"``.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.

    Examples
    --------
    >>> from skde import DEBlendRegressor
    >>> predictions = [[0, 4, 9], [1, 5, 9], [2, 6, 9]]
    >>> DEBlendRegressor(random_state=0).fit(predictions, [1, 2, 3]).coef_
    array([0.75, 0.25, 0.  ])
    """

    def __init__(
        self,
        loss: LossLike = "squared_error",
        *,
        optimizer: str | Optimizer = "de",
        constraint: str = "convex",
        shrinkage: float | Literal["auto"] | None = None,
        max_iter: int | None = None,
        tol: float = 1e-7,
        polish: bool = True,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.optimizer = optimizer
        self.constraint = constraint
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol
        self.polish = polish
        self.random_state = random_state
        self.verbose = verbose

    @atomic_fit
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            Predictions for rows that the members were not fitted on.
        y : array-like of shape (n_samples,)
            Targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        predictions, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True
        )
        target = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        return self._fit(predictions, target, sample_weight)

    def _by_member(self, X: Floats) -> Floats:
        return X

    def predict(self, X: ArrayLike) -> Floats:
        """Return ``X @ coef_ + intercept_``.

        Under a Poisson or Tweedie loss, a result of zero or less becomes a
        millionth of the mean target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            The members' predictions.

        Returns
        -------
        ndarray of shape (n_samples,)
            The blend's predictions.
        """
        return self._mix(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Arbitrary features are not predictions, so no convex mix of them fits.
        tags.regressor_tags.poor_score = True
        return tags


class DEBlendClassifier(ClassifierMixin, BaseBlend):
    """Convex weights over members' class probabilities, found by evolution.

    ``X`` is laid out as a stack's ``transform`` does it. For two classes it has one
    column per member, the probability of the second class. Otherwise it has one
    column per class, member after member. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    loss : str, Loss, function or scorer, default="log_loss"
        What to minimise; see :mod:`skde.losses`.
    constraint : {"convex", "auto"}, default="convex"
        Both mean convex: no other mix of probabilities is sure to be one.
    optimizer, shrinkage, max_iter, tol, polish, random_state, verbose
        As in :class:`DEBlendRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_members,)
        The weights.
    intercept_, constraint_, shrinkage_, loss_, member_losses_, mean_loss_
        As in :class:`DEBlendRegressor`.
    loss_curve_, n_iter_, n_features_in_, feature_names_in_
        As in :class:`DEBlendRegressor`.

    Examples
    --------
    >>> from skde import DEBlendClassifier
    >>> probabilities = [[0.1, 0.6], [0.2, 0.5], [0.8, 0.4], [0.9, 0.5]]
    >>> blend = DEBlendClassifier(random_state=0).fit(probabilities, list("nnyy"))
    >>> blend.coef_
    array([1., 0.])
    """

    __metadata_request__fit: ClassVar[dict[str, str]] = {"classes": UNUSED}

    def __init__(
        self,
        loss: LossLike = "log_loss",
        *,
        optimizer: str | Optimizer = "de",
        constraint: str = "convex",
        shrinkage: float | Literal["auto"] | None = None,
        max_iter: int | None = None,
        tol: float = 1e-7,
        polish: bool = True,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.optimizer = optimizer
        self.constraint = constraint
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol
        self.polish = polish
        self.random_state = random_state
        self.verbose = verbose

    def _check_settings(self) -> SearchSettings:
        settings = super()._check_settings()
        if self.constraint not in ("convex", "auto"):
            raise ValueError(
                f"constraint={self.constraint!r} would not give probabilities. A "
                "classifier takes 'convex'; for a free linear layer, use a "
                "LogisticRegression as the stack's final_estimator."
            )
        return settings

    @atomic_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            Probabilities for rows that the members were not fitted on.
        y : array-like of shape (n_samples,)
            Labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.
        classes : array-like of shape (n_classes,), default=None
            All the labels that ``X`` has columns for, if ``y`` lacks some.

        Returns
        -------
        self
            The fitted estimator.
        """
        probabilities, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels if classes is None else classes)
        if not np.isin(labels, self.classes_).all():
            raise ValueError("y has labels that are not in classes.")
        if len(self.classes_) < 2:
            raise ValueError("A blend needs two classes or more; y has only one class.")
        first, second = probabilities[:, :-1:2], probabilities[:, 1::2]
        if (
            len(self.classes_) == 2
            and first.shape[1] > 1
            and np.allclose(first + second, 1)
        ):
            warnings.warn(
                "Columns of X sum to one in pairs. For two classes, give only each "
                "member's probability of the second: predict_proba(X)[:, 1].",
                stacklevel=4,
            )
        return self._fit(probabilities, labels, sample_weight)

    def _by_member(self, X: Floats) -> Floats:
        n_classes = len(self.classes_)
        if X.min() < -1e-7 or X.max() > 1 + 1e-7:
            raise ValueError(
                f"X must hold probabilities, but its values run from {X.min():g} to "
                f"{X.max():g}. Calibrate decision scores first."
            )
        if X.min() < 0 or X.max() > 1:
            X = X.clip(0, 1)
        if n_classes == 2:
            return X
        if X.shape[1] % n_classes:
            raise ValueError(
                f"X must hold {n_classes} probabilities for each member, one per "
                f"class, but it has {X.shape[1]} columns."
            )
        by_member = X.reshape(len(X), -1, n_classes)
        totals = by_member.sum(axis=2, keepdims=True)
        if np.abs(totals - 1).max() > _PROBABILITY_TOLERANCE:
            raise ValueError(
                f"X must hold probabilities, but a member's {n_classes} columns do "
                "not sum to one. They go member by member, one per class."
            )
        return np.divide(by_member.transpose(0, 2, 1), totals.mT, order="C")

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the weighted mean of the members' probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            The members' probabilities.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        mixed = self._mix(X).clip(0, 1)
        return np.column_stack([1 - mixed, mixed]) if mixed.ndim == 1 else mixed

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the log-odds of the second class, or for more, log-probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            The members' probabilities.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Finite scores.
        """
        logs = np.log(np.maximum(self.predict_proba(X), EPSILON**2))
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the likeliest class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            The members' probabilities.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
