"""The blend for classification."""

import warnings
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skde._base import atomic_fit
from skde._utils import Floats, Seed, log_scores, refuse_masks
from skde._weights import SearchSettings
from skde.losses import LossLike
from skde.optimize import Optimizer
from skde.stacking.blend._base import BaseBlend

#: Naive Bayes in single precision, on many features, errs by this much.
_PROBABILITY_TOLERANCE = 0.02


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
        optimizer: str | Optimizer = "auto",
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
        groups: ArrayLike | None = None,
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
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that cross-fitting should keep together.

        Returns
        -------
        self
            The fitted estimator.
        """
        refuse_masks(X=X, y=y)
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
        return self._fit(probabilities, labels, sample_weight, groups)

    def _by_member(self, X: Floats) -> Floats:
        n_classes = len(self.classes_)
        if X.min() < -1e-7 or X.max() > 1 + _PROBABILITY_TOLERANCE:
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
        mixed = self._weighted_sum(X).clip(0, 1)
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
        return log_scores(self.predict_proba(X))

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
