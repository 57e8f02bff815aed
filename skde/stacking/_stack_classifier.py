"""The stack for classification."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel

from skde._utils import Floats, check_choice
from skde.losses import LossLike
from skde.stacking._defaults import default_classifiers
from skde.stacking._outputs import Labels, member_output, true_numbers
from skde.stacking._stack import BaseStack, top_layer_has
from skde.stacking._wrapper import check_classes, read_target
from skde.stacking.blend import DEBlendClassifier

_METHODS = ("predict_proba", "decision_function", "predict")


@dataclass(eq=False, repr=False, kw_only=True)
class DEStackingClassifier(ClassifierMixin, BaseStack):
    """A stack of classifiers with blending weights found by evolution.

    It replaces :class:`sklearn.ensemble.StackingClassifier`. A
    :class:`DEBlendClassifier` weights the members' held-out probabilities to
    minimise ``loss``. A member with only a decision function is first calibrated
    on its held-out scores. See the :doc:`guide </stacking>`.

    No blend is defined for ``passthrough=True``, multilabel targets, regressors as
    members, or members that give only labels. The default top layer then becomes
    scikit-learn's, with a warning.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The members; None means :func:`default_classifiers`. They learn the real
        labels, or class numbers if they refuse those.
    final_estimator, cv
        As in :class:`DEStackingRegressor`; folds are stratified by default.
    stack_method : str, default="auto"
        The members' method to call: ``"predict_proba"``, ``"decision_function"``,
        ``"predict"``, or ``"auto"`` for the first of these that each has.
    loss, optimizer, constraint, shrinkage, calibrate, max_iter, tol, polish
        As in :class:`DEBlendClassifier`.
    n_jobs, passthrough, refit, early_stopping, memory, on_error, max_members
        As in :class:`DEStackingRegressor`.
    random_state, verbose
        As in :class:`DEStackingRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them if multilabel
        The sorted labels.
    class_offsets_, threshold_
        As in :class:`DEBlendClassifier`, if the top layer is one.
    calibrators_ : dict
        By member name, the logistic models that turn scores into probabilities.
    estimators_, named_estimators_, final_estimator_, stack_method_, weights_
        As in :class:`DEStackingRegressor`.
    intercept_, loss_, loss_curve_, n_iter_, oof_predictions_, oof_indices_
        As in :class:`DEStackingRegressor`.
    members_, dropped_, weighted_members_, top_classes_, fit_times_, feature_names_in_
        As in :class:`DEStackingRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skde import DEStackingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> stack = DEStackingClassifier(random_state=0).fit(X[::2], y[::2])
    >>> stack.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _blend_class = DEBlendClassifier
    _default_members = staticmethod(default_classifiers)

    stack_method: str = "auto"
    loss: LossLike = "log_loss"
    calibrate: bool = True

    @property
    def _is_multilabel(self) -> bool:
        return isinstance(getattr(self, "classes_", None), list)

    @property
    def calibrators_(self) -> dict[str, Any]:
        """By member name, the logistic models that turn scores into probabilities."""
        return {m.name: m.calibrator for m in self.members_ if m.calibrator is not None}

    @property
    def class_offsets_(self) -> Floats:
        """What :meth:`predict` adds to the log-probabilities."""
        return self.final_estimator_.class_offsets_

    @property
    def threshold_(self) -> float:
        """For two classes, the probability above which the second is predicted."""
        return self.final_estimator_.threshold_

    def _check_target(self, y: Any) -> tuple[NDArray[Any], Labels]:
        check_choice(self.stack_method, "stack_method", ["auto", *_METHODS])
        if y is not None and is_multilabel(y):
            encoded = [np.unique(c, return_inverse=True) for c in check_array(y).T]
            self.classes_: Any = [labels for labels, _ in encoded]
            return np.column_stack([numbers for _, numbers in encoded]), None
        self.classes_ = np.unique(y := read_target(y, is_labels=True))
        if isinstance(self._current_top_layer(), DEBlendClassifier):
            # The rows given may lack a rare class that a fitted member knows.
            for member in filter(self._comes_fitted, self._active_members().values()):
                known = getattr(member, "classes_", [])
                if set(self.classes_) < set(known):
                    self.classes_ = np.asarray(known)
        check_classes(self.classes_)
        return np.searchsorted(self.classes_, y), self.classes_

    def _method(self, name: str, member: Any) -> str:
        wanted = _METHODS if self.stack_method == "auto" else (self.stack_method,)
        for method in wanted:
            if hasattr(member, method):
                return method
        raise ValueError(
            f"Underlying estimator {name} does not implement the method "
            f"{' or '.join(wanted)}."
        )

    def _fallback_top_layer(self) -> Any:
        top = LogisticRegression()
        return OneVsRestClassifier(top) if self._is_multilabel else top

    @available_if(top_layer_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> NDArray[Any]:
        """Predict labels, without running the members of weight zero.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.
        **predict_params : dict
            Passed to the final estimator's ``predict``.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            The labels.
        """
        predicted = self._predict(X, predict_params)
        if self._is_blended:
            return predicted
        if self._is_multilabel:
            numbers = np.asarray(predicted, dtype=np.intp)
            pairs = zip(self.classes_, numbers.T, strict=True)
            return np.column_stack([labels[column] for labels, column in pairs])
        predicted = true_numbers(self.final_estimator_, predicted)
        return self.classes_[np.searchsorted(self.top_classes_, predicted)]

    @available_if(top_layer_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the top layer's probabilities.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples, n_labels)
            Probabilities, in the order of ``classes_``.
        """
        return self._top_layer_output("predict_proba", X)

    @available_if(top_layer_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the top layer's decision scores.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores; a blend's are log-odds, or log-probabilities.
        """
        return self._top_layer_output("decision_function", X)

    def _top_layer_output(self, method: str, X: Any) -> Floats:
        features = self._features(X, skip_unweighted=True)
        if not self._is_multilabel:
            classes = None if self._is_blended else self.top_classes_
            return member_output(self.final_estimator_, method, features, classes)
        output = getattr(self.final_estimator_, method)(features)
        if isinstance(output, list):
            # The first column, the chance of *no* label, as scikit-learn's stack gives.
            return np.column_stack([label[:, 0] for label in output])
        return output
