"""Keep a blend's predictions where its loss is defined."""

import numpy as np

from skde._utils import Floats, weighted_quantile

_LOW_SHARE = 0.05


def find_floors(
    predictions: Floats, y: Floats, weights: Floats, lowest: float
) -> tuple[float | None, Floats | None]:
    """Return what stands in for a prediction that is too low, and each member's limit.

    A member that crosses zero on these rows is not believed near it either.
    """
    if lowest == -np.inf:
        return None, None
    if lowest < 0:
        return 0.0, np.zeros(predictions.shape[1])
    typical = np.median(predictions, axis=1)
    low = weights * (typical <= weighted_quantile(typical, weights, _LOW_SHARE))
    floor = float(max(low @ y / low.sum(), 1e-3 * weights @ y)) or 1e-300
    return floor, floor * (predictions.min(axis=0) <= 0)


def floored(
    values: Floats, floor: float | None, limits: Floats | float | None = 0
) -> Floats:
    if floor is None or limits is None:
        return values
    return np.where(values > limits, values, floor)
