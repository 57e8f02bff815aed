"""Keep a blend's predictions where its loss is defined."""

import numpy as np

from skde._utils import Floats, weighted_quantile

_LOW_SHARE = 0.05
_MAX_ROWS = 50_000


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
    is_crossing, step = predictions.min(axis=0) <= 0, len(y) // _MAX_ROWS + 1
    predictions, y = predictions[::step], y[::step]
    weights = weights[::step] / weights[::step].sum()
    if np.median(predictions, axis=0).max() < 0:
        raise ValueError(
            "This loss needs positive predictions, and no member gives them on most "
            "rows. Add one that does, such as PoissonRegressor or DummyRegressor."
        )
    typical = np.median(predictions, axis=1)
    low = weights * (typical <= weighted_quantile(typical, weights, _LOW_SHARE))
    floor = float(max(low @ y / low.sum(), 1e-3 * weights @ y)) or 1e-300
    return floor, floor * is_crossing


def floored(
    values: Floats, floor: float | None, limits: Floats | float | None = 0
) -> Floats:
    if floor is None or limits is None or (values.min(axis=0) > limits).all():
        return values
    return np.where(values > limits, values, floor)
