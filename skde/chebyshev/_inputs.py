"""Read users' rows, groups and domain as arrays of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from skde._times import count_times
from skde._utils import Floats, Ints, check_sample_weight, number_groups, refuse_masks
from skde.chebyshev._columns import Reader


@dataclass(frozen=True)
class Rows:
    """The training rows of positive weight, with one column of ``Y`` per target."""

    X: Floats
    Y: NDArray[Any]
    #: They sum to one.
    weights: Floats
    #: The same on the user's scale, which their own metric may depend on.
    given_weights: Floats
    groups: Ints | None
    reader: Reader
    #: How many cases each row stands for, where the weights tell.
    counts: Ints | None = None


def read_rows(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Rows:
    """Check the training data, and record the columns' names in the estimator."""
    refuse_masks(X=X, y=y, groups=groups)
    validate_data(estimator, X, y, skip_check_array=True)
    Y = estimator._read_targets(y)
    check_consistent_length(X, Y)
    weights = check_sample_weight(sample_weight, len(Y))
    reader, features = Reader.learn(X, weights > 0, estimator.categorical_features)
    estimator.n_features_in_ = features.shape[1]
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
    return Rows(features[kept], Y[kept], shares / shares.sum(), given, groups, reader)


def read_new_rows(estimator: Any, X: Any, reader: Reader) -> Floats:
    """Check rows to predict against those of training."""
    refuse_masks(X=X)
    if hasattr(X, "columns"):
        # A wrong name explains more than the missing values that it leaves.
        validate_data(estimator, X, reset=False, skip_check_array=True)
    features = reader.read(X)
    if not hasattr(X, "columns"):
        validate_data(estimator, features, reset=False, skip_check_array=True)
    return features


def read_domain(domain: Any, rows: Rows) -> Floats:
    """Return the lower and upper ends for each feature: shape (2, n_features)."""
    seen = np.nan_to_num([np.fmin.reduce(rows.X), np.fmax.reduce(rows.X)])
    if domain is None:
        return seen
    n_features, categorical = rows.X.shape[1], list(rows.reader.categories)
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
    numeric = np.delete(ends, categorical, axis=1)
    if not (np.isfinite(numeric).all() and (numeric[0] < numeric[1]).all()):
        raise ValueError(f"domain needs finite ends with low < high, got {domain!r}.")
    ends[:, categorical] = seen[:, categorical]
    return ends
