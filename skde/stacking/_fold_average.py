"""A member that was not refitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from skde._utils import Floats, Ints
from skde.stacking._outputs import member_output, take


def _models_have(method: str) -> Callable[["FoldAverage"], bool]:
    return lambda self: hasattr(self.estimators_[0], method)


class FoldAverage:
    """The mean of a member's fold models, which a stack holds under ``refit=False``.

    Parameters
    ----------
    estimators : list of estimators
        The fitted models, kept as ``estimators_``.
    classes : ndarray, default=None
        A classifier's labels, kept as ``classes_``.
    train_indices : list of ndarray, default=None
        For models of a precomputed kernel, the rows that each was fitted on.
    """

    def __init__(
        self,
        estimators: list[Any],
        classes: NDArray[Any] | None = None,
        train_indices: list[Ints] | None = None,
    ) -> None:
        self.estimators_ = estimators
        self.classes_ = classes
        self.train_indices_ = train_indices
        if train_indices is None:
            for name in ("n_features_in_", "feature_names_in_"):
                if hasattr(estimators[0], name):
                    setattr(self, name, getattr(estimators[0], name))

    def __repr__(self) -> str:
        return f"FoldAverage({len(self.estimators_)} x {self.estimators_[0]!r})"

    def _outputs(self, method: str, X: Any) -> list[NDArray[Any]]:
        classes, indices = self.classes_, self.train_indices_
        return [
            member_output(
                model, method, take(X, indices[i], axis=1) if indices else X, classes
            )
            for i, model in enumerate(self.estimators_)
        ]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the mean prediction or, for classifiers, the majority's."""
        outputs = self._outputs("predict", X)
        if not is_classifier(self.estimators_[0]):
            return np.mean(outputs, axis=0)
        labels, numbers = np.unique(outputs, return_inverse=True)
        return labels[stats.mode(numbers, axis=0).mode]

    @available_if(_models_have("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the mean probabilities."""
        return np.mean(self._outputs("predict_proba", X), axis=0)

    @available_if(_models_have("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the mean decision scores."""
        return np.mean(self._outputs("decision_function", X), axis=0)
