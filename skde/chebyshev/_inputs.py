"""Read users' rows, groups and domain as arrays of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import validate_data

from skde._times import count_times
from skde._utils import Floats, Ints, check_sample_weight, number_groups, refuse_masks

TIME_UNIT = "s"


@dataclass(frozen=True)
class Rows:
    """The training rows of positive weight, with one column of ``Y`` per target."""

    X: Floats
    Y: Floats
    #: They sum to one.
    weights: Floats
    #: The same on the user's scale, which their own metric may depend on.
    given_weights: Floats
    groups: Ints | None
    #: The columns that held a "date" or a "duration".
    times: dict[int, str]


def read_rows(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Rows:
    """Check the training data, and record the columns' names in the estimator."""
    refuse_masks(X=X, y=y, groups=groups)
    validate_data(estimator, X, y, skip_check_array=True)
    features, times = _numbers(estimator, X, TIME_UNIT)
    estimator.n_features_in_ = features.shape[1]
    Y = check_array(
        count_times(y)[0], ensure_2d=False, dtype=np.float64, input_name="y"
    )
    check_consistent_length(features, Y)
    weights = check_sample_weight(sample_weight, len(Y))
    kept = slice(None) if weights.all() else weights > 0
    if groups is not None:
        groups = number_groups(groups, len(Y))[kept]
        if not np.ptp(groups):
            raise ValueError(
                "groups must have at least two different values on rows of positive "
                "weight, since a whole group is left out at a time."
            )
    given = weights[kept]
    shares = given / given.max()
    Y = Y.reshape(len(Y), -1)
    return Rows(features[kept], Y[kept], shares / shares.sum(), given, groups, times)


def read_new_rows(
    estimator: Any, X: Any, times: dict[int, str], time_unit: str | None
) -> Floats:
    """Check rows to predict against those of training."""
    refuse_masks(X=X)
    if hasattr(X, "columns"):
        # A wrong name explains more than the missing values that it leaves.
        validate_data(estimator, X, reset=False, skip_check_array=True)
    features, found = _numbers(estimator, X, time_unit)
    if not hasattr(X, "columns"):
        validate_data(estimator, features, reset=False, skip_check_array=True)
    if found != times:
        j = min(j for j, _ in found.items() ^ times.items())
        raise ValueError(
            f"Feature {j} holds {found.get(j, 'number')}s, but the model was fitted "
            f"on {times.get(j, 'number')}s there."
        )
    return features


def _numbers(
    estimator: Any, X: Any, time_unit: str | None
) -> tuple[Floats, dict[int, str]]:
    X, times = count_times(X, time_unit)
    return check_array(X, dtype=np.float64, input_name="X", estimator=estimator), times


def read_domain(domain: Any, rows: Rows) -> Floats:
    """Return the lower and upper ends for each feature: shape (2, n_features)."""
    if domain is None:
        return np.array([rows.X.min(axis=0), rows.X.max(axis=0)])
    n_features = rows.X.shape[1]
    try:
        low, high = (
            np.broadcast_to(np.ravel(count_times(end)[0]), n_features) for end in domain
        )
        ends = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "domain must be (low, high), each a number or an array with one value "
            f"for each of the {n_features} features, got {domain!r}."
        ) from error
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    return ends
