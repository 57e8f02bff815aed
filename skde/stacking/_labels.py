"""Class weights for models that learn class numbers in place of labels.

Members learn numbers, as in scikit-learn's stacks, because some (XGBoost) take
nothing else.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator

_HOLDERS = ("class_weight", "param_grid", "param_distributions")


def number_class_weights(
    estimator: Any, classes: NDArray[Any], y: NDArray[Any]
) -> None:
    """Key each ``class_weight`` of a clone by the class numbers found in ``y``."""
    if isinstance(estimator, FrozenEstimator):
        return
    numbers = {label: number for number, label in enumerate(classes.tolist())}

    def renumber(name: str, value: Any) -> Any:
        setting = name.rpartition("__")[2]
        if setting not in _HOLDERS:
            return value
        if isinstance(value, list | tuple):
            return [renumber(name, item) for item in value]
        if not isinstance(value, dict):
            return value
        if setting != "class_weight":
            return {key: renumber(key, item) for key, item in value.items()}
        if all(label in numbers for label in value):
            value = {numbers[label]: weight for label, weight in value.items()}
        elif not all(key in range(len(classes)) for key in value):
            raise ValueError(
                f"{name}={value} has keys that are not among the classes {classes}."
            )
        # A weight for a class that this fold lacks would be refused.
        return {number: value.get(number, 1.0) for number in np.unique(y).tolist()}

    for name, value in estimator.get_params(deep=True).items():
        if (renumbered := renumber(name, value)) is not value:
            estimator.set_params(**{name: renumbered})
