"""Class weights for models that learn class numbers in place of labels.

Members learn numbers, as in scikit-learn's stacks, because some (XGBoost) take
nothing else.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator


def number_class_weights(
    estimator: Any, classes: NDArray[Any], y: NDArray[Any]
) -> None:
    """Key each ``class_weight`` of a clone by the class numbers found in ``y``."""
    if isinstance(estimator, FrozenEstimator):
        return
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    for name, weights in estimator.get_params(deep=True).items():
        if name.rpartition("__")[2] != "class_weight" or not isinstance(weights, dict):
            continue
        if all(label in numbers for label in weights):
            weights = {numbers[label]: weight for label, weight in weights.items()}
        elif not all(key in range(len(classes)) for key in weights):
            raise ValueError(
                f"{name}={weights} has keys that are not among the classes {classes}."
            )
        # A weight for a class that this fold lacks would be refused.
        present = np.unique(y).tolist()
        estimator.set_params(**{name: {k: weights.get(k, 1.0) for k in present}})
