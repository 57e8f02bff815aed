"""What the wrappers of a member share: they read a raw table, and scale a target."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skde._utils import Floats, check_sample_weight, refuse_masks


def read_target(y: Any, is_labels: bool) -> NDArray[Any]:
    """Return one column of labels, or of finite numbers."""
    y, dtype = column_or_1d(y, warn=True), None if is_labels else np.float64
    y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if is_labels:
        check_classification_targets(y)
    return y


def check_classes(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        raise ValueError("A classifier needs two classes; y has only one class.")


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Unlike a ``Pipeline``, it takes weights alike with routing on or off."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}

    def _read_target(self, X: Any, y: Any, weights: Any) -> tuple[NDArray[Any], Floats]:
        refuse_masks(X=X, y=y)
        y = read_target(y, is_classifier(self))
        check_consistent_length(X, y)
        return y, check_sample_weight(weights, len(y))

    def _output(self, method: str, X: Any) -> NDArray[Any]:
        """Call a method of the wrapped model on the encoded rows."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class RegressorWrapper(RegressorMixin, Wrapper):
    def predict(self, X: Any) -> Floats:
        """Predict in the target's own units."""
        return self._output("predict", X) * self.target_scale_ + self.target_center_


class ClassifierWrapper(ClassifierMixin, Wrapper):
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        return self._output("predict_proba", X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class."""
        return self._output("predict", X)
