"""Fit a classifier on the real labels or, if it refuses them, on class numbers."""

from collections.abc import Callable
from contextlib import suppress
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
    labels. Some models, such as XGBoost's, take only numbers without gaps. ``fit``
    gets the clone, and the map from class numbers to what it should learn.
    """

    def fitted(encode: Callable[[Any], Any] = np.asarray) -> Any:
        fresh = clone(model)
        _drop_weights(fresh, absent)
        fit(fresh, encode)
        return fresh

    absent = [] if labels is None else np.delete(labels, np.unique(y)).tolist()
    if labels is None:
        return fitted(), None
    numbers, present = np.arange(len(labels)), np.unique(y)
    if not is_classifier(model):
        return fitted(), numbers
    is_numbered = labels.tolist() == numbers.tolist()
    try:
        return fitted(labels.take), numbers if is_numbered else labels
    except Exception:
        if not is_numbered:
            with suppress(Exception):
                return fitted(), numbers
        if present[-1] >= len(present):
            with suppress(Exception):
                renumbered = fitted(present.searchsorted)
                renumbered._skde_class_numbers = present
                return renumbered, numbers
        raise


def _drop_weights(model: Any, absent: list[Any]) -> None:
    """Take the classes that a fold lacks out of ``class_weight``, or it is refused."""
    for name, value in model.get_params().items() if absent else ():
        if name.endswith("class_weight") and isinstance(value, dict):
            kept = {label: w for label, w in value.items() if label not in absent}
            model.set_params(**{name: kept})
