"""All that a stack knows about one of its members."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from skde._utils import Floats
from skde.stacking._defaults import StandardizedClassifier
from skde.stacking._outputs import Labels, blame, member_columns


@dataclass(eq=False)
class FittedMember:
    """One member of a stack, as listed in its ``members_``.

    Parameters
    ----------
    name : str
        Its name in ``estimators``.
    model : estimator or FoldAverage
        What predicts for it.
    method : str
        The method of ``model`` whose output is stacked.
    classes : ndarray or None
        The classes as ``model`` knows them, if ``y`` is one column of labels.
    columns : ndarray of shape (n_held_out, n_columns)
        Its part of the stack's ``oof_predictions_``.
    fit_time : float
        Seconds spent fitting it, over all folds and the refit.
    calibrator : classifier or None
        What turns its decision scores into probabilities, if a blend needs that.
    numbers_labels : bool
        Whether numeric labels that it predicts become class numbers. Those of a prefit
        member do not, as in scikit-learn's stack.
    error : str or None
        Why it failed, if ``on_error="drop"`` left it out.
    """

    name: str
    model: Any
    method: str
    classes: Labels
    columns: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    fit_time: float = 0.0
    calibrator: Any = None
    numbers_labels: bool = False
    error: str | None = None

    @property
    def n_classes(self) -> int:
        """The length of ``classes``, or zero."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def learns(self) -> bool:
        """Whether fitting changes it, as it does not a frozen one."""
        return not isinstance(self.model, FrozenEstimator)

    def transform(self, X: Any) -> NDArray[Any]:
        """Return its columns for the rows of ``X``."""
        with blame(self.name, "to predict"):
            columns = member_columns(
                self.model, self.method, X, self.classes, self.numbers_labels
            )
            return columns if self.calibrator is None else _probabilities(self, columns)


def calibrate(member: FittedMember, y: NDArray[Any], weights: Floats | None) -> None:
    """Learn probabilities from a member's held-out scores, and put them in place."""
    if weights is not None:
        # Weights that sum to one would leave the calibration all penalty.
        weights = weights / min(weights[weights > 0].mean(), 1)
    calibrator = StandardizedClassifier(LogisticRegression(max_iter=1000))
    with blame(member.name, "to be calibrated"):
        member.calibrator = calibrator.fit(member.columns, y, weights)
    member.columns = _probabilities(member, member.columns)


def _probabilities(member: FittedMember, scores: NDArray[Any]) -> NDArray[Any]:
    numbers = np.arange(member.n_classes)
    return member_columns(member.calibrator, "predict_proba", scores, numbers)


def take_as_fitted(member: FittedMember, X: Any, drops_errors: bool) -> None:
    """Give a prefit member its columns, with all of ``X`` as the held-out rows."""
    try:
        check_is_fitted(member.model)
    except NotFittedError as error:
        raise NotFittedError(
            f"Member {member.name!r} is not fitted, but cv='prefit'. A search or "
            "cross-validation clones members, which unfits them: wrap each in "
            "sklearn.frozen.FrozenEstimator."
        ) from error
    try:
        with blame(member.name, "on the rows given"):
            member.columns = member_columns(
                member.model, member.method, X, member.classes
            )
    except Exception as error:
        if not drops_errors:
            raise
        member.error = str(error)


def exact_columns(member: FittedMember, y: NDArray[Any]) -> Floats:
    """Return the columns that a member would give if it made no error."""
    if member.method == "predict_proba" and member.n_classes > 2:
        return np.eye(member.n_classes)[y]
    return y.reshape(len(y), -1).astype(np.float64)


def warn_of_leak(member: FittedMember, y: NDArray[Any]) -> None:
    """Warn if a member's columns are those of one that makes no error."""
    columns, exact = member.columns, exact_columns(member, y)
    tolerance = 1e-10 * np.ptp(exact)
    if columns.shape == exact.shape and np.abs(columns - exact).max() < tolerance:
        warnings.warn(
            f"Prefit member {member.name!r} reproduces y exactly, which suggests "
            "leakage: it may have been fitted on these rows. Fit the stack on rows "
            "that its members have not seen.",
            stacklevel=5,
        )
