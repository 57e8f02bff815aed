"""The blend for classification."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skde._base import atomic_fit
from skde._decisions import DecidingClassifier, by_class
from skde._utils import Floats, check_flag, floored_log, refuse_masks
from skde._weights import SearchSettings
from skde.losses import LossLike
from skde.stacking._wrapper import check_classes
from skde.stacking.blend._base import BaseBlend, Solver
from skde.stacking.blend._calibration import Calibration
from skde.stacking.blend._data import BlendData

#: Naive Bayes in single precision, on many features, errs by this much.
_PROBABILITY_TOLERANCE = 0.02
#: Shared by all members, or one that was lucky on few rows would take all the weight.
_PRIOR_ROWS = 5


@dataclass(eq=False, repr=False)
class DEBlendClassifier(DecidingClassifier, BaseBlend):
    """Convex weights over members' class probabilities, found by evolution.

    ``X`` is laid out as a stack's ``transform`` does it. For two classes it has one
    column per member, the probability of the second class. Otherwise it has one
    column per class, member after member. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    loss : str, Loss, function or scorer, default="log_loss"
        What to minimise; see :mod:`skde.losses`. Under a metric on labels, the
        weights minimise log loss, and ``class_offsets_`` the metric.
    constraint : {"convex", "auto"}, default="convex"
        Both mean convex: no other mix of probabilities is sure to be one.
    calibrate : bool, default=True
        Give the mix a floor, a temperature and a bias per class, so that its
        probabilities hold on fresh rows. False gives the plain mix.
    optimizer, shrinkage, max_members, max_iter, tol, polish, random_state, verbose
        As in :class:`DEBlendRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_members,)
        The weights.
    class_offsets_ : ndarray of shape (n_classes,)
        What :meth:`predict` adds to the log-probabilities. They are zero unless the
        loss is a metric on labels.
    threshold_ : float
        For two classes, the probability above which the second is predicted.
    regrets_ : ndarray of shape (n_classes, n_classes) or None
        The cost of each mistake, if decisions go by expected cost.
    calibration_ : dict or None
        The ``floors``, ``temperature`` and ``biases`` that make the probabilities:
        ``softmax(log(mix + floors) / temperature + biases)``.
    is_score_, intercept_, constraint_, shrinkage_, loss_, member_losses_, mean_loss_
        As in :class:`DEBlendRegressor`.
    alpha_, cv_loss_, floor_, floor_limits_, loss_curve_, n_iter_
        As in :class:`DEBlendRegressor`.
    n_features_in_, feature_names_in_
        As in :class:`DEBlendRegressor`.

    Examples
    --------
    >>> from skde import DEBlendClassifier
    >>> probabilities = [[0.1, 0.6], [0.2, 0.5], [0.8, 0.4], [0.9, 0.5]]
    >>> blend = DEBlendClassifier(random_state=0).fit(probabilities, list("nnyy"))
    >>> blend.coef_.round(1)
    array([0.9, 0.1])
    """

    __metadata_request__fit: ClassVar[dict[str, str]] = {"classes": UNUSED}

    loss: LossLike = "log_loss"
    _: KW_ONLY
    calibrate: bool = True

    def _check_settings(self) -> SearchSettings:
        settings = super()._check_settings()
        check_flag(self.calibrate, "calibrate")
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
        check_classes(self.classes_)
        first, second = probabilities[:, :-1:2], probabilities[:, 1::2]
        has_pairs = len(self.classes_) == 2 and first.shape[1] > 1
        if has_pairs and np.allclose(first + second, 1):
            warnings.warn(
                "Columns of X sum to one in pairs. For two classes, give only each "
                "member's probability of the second: predict_proba(X)[:, 1].",
                stacklevel=4,
            )
        self.calibration_: dict[str, Any] | None = None
        self.regrets_, self.class_offsets_ = None, np.zeros(len(self.classes_))
        return self._fit(probabilities, labels, sample_weight, groups)

    def _data(
        self, X: Floats, y: ArrayLike, sample_weight: ArrayLike | None, groups: Any
    ) -> BlendData:
        data = super()._data(X, y, sample_weight, groups)
        averages = self.shrinkage is None and data.method.overfits
        prior_rows = _PRIOR_ROWS * self.calibrate
        return replace(data, prior_rows=prior_rows, averages_with_log_loss=averages)

    def _fit_output(self, data: BlendData, mixed: Floats, solve: Solver) -> None:
        if self.calibrate:
            calibration = Calibration.fit(by_class(mixed), data.y, data.weights)
            self.calibration_ = calibration._asdict()
        self.regrets_ = data.method.regrets(len(self.classes_))
        logs = floored_log(self._calibrated(mixed))
        if problem := data.method.decision_problem(logs, data.y, data.weights):
            self.class_offsets_ = solve(problem, "class_offsets_")

    def _calibrated(self, mixed: Floats) -> Floats:
        plain, fields = by_class(mixed), self.calibration_
        return plain if fields is None else Calibration(**fields)(plain)

    def _output(self, mixed: Floats) -> Floats:
        return self._as_rated(self._calibrated(mixed), self.class_offsets_)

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
        """Return the members' weighted mean probabilities, calibrated.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            The members' probabilities.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        [(_, columns)] = self._by_target(X)
        return self._calibrated(self._weighted_sum(columns))
