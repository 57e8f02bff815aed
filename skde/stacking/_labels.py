"""Fit a classifier on the real labels or, if it refuses them, on class numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from skde.stacking._outputs import Labels


def fit_on_labels(
    model: Any,
    y: NDArray[Any],
    labels: Labels,
    fit: Callable[[Any, Callable[[Any], Any]], object],
) -> tuple[Any, Labels]:
    """Return a fitted clone, and the classes as it knows them. ``y`` numbers them.

    Settings such as a scorer's positive label mean what they say only on the real
    labels. Some models, such as XGBoost's, take nothing but numbers. ``fit`` gets
    the clone, and the map from class numbers to what it should learn.
    """

    def fitted(encode: Callable[[Any], Any] = np.asarray) -> Any:
        fresh = clone(model)
        if labels is not None:
            _drop_weights(
                fresh, set(labels.tolist()) - set(labels[np.unique(y)].tolist())
            )
        fit(fresh, encode)
        return fresh

    if labels is None:
        return fitted(), None
    numbers = np.arange(len(labels))
    if not is_classifier(model) or labels.tolist() == numbers.tolist():
        return fitted(labels.take if is_classifier(model) else np.asarray), numbers
    try:
        return fitted(labels.take), labels
    except Exception as refusal:
        try:
            return fitted(), numbers
        except Exception:
            raise refusal from None


def _drop_weights(model: Any, absent: set[Any]) -> None:
    """Take the classes that a fold lacks out of ``class_weight``, or it is refused."""
    for name, value in model.get_params().items() if absent else ():
        if name.endswith("class_weight") and isinstance(value, dict):
            model.set_params(
                **{name: {k: w for k, w in value.items() if k not in absent}}
            )
