"""Types and small helpers that every layer uses."""

import sys
from collections.abc import Collection, Iterator
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_scalar

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

EPSILON = float(np.finfo(np.float64).eps)


def publish(module_name: str) -> None:
    """Make pickles record a package's classes under its public name."""
    module = sys.modules[module_name]
    for name in module.__all__:
        if isinstance(member := getattr(module, name), type):
            member.__module__ = module_name


def blocks(length: int, size: int) -> Iterator[slice]:
    """Cover ``range(length)`` with slices of at most ``size`` items."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, length, size))


def narrow(integers: Ints) -> NDArray[Any]:
    """Return them in the smallest type that holds them, for storage."""
    largest = int(np.abs(integers).max(initial=0))
    return integers.astype(np.min_scalar_type(-1 - largest))


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def check_flag(value: object, name: str) -> None:
    check_scalar(value, name, (bool, np.bool_))


def check_count(value: Any, name: str, low: int, high: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, got {value!r}.")
    check_scalar(value, name, Integral, min_val=low, max_val=high)


def check_real(
    value: Any,
    name: str,
    low: float,
    high: float | None = None,
    closed: Literal["left", "right", "both", "neither"] = "left",
) -> None:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise ValueError(f"{name} must be a finite number, got {value!r}.")
    check_scalar(
        value, name, Real, min_val=low, max_val=high, include_boundaries=closed
    )


def refuse_masks(**arrays: Any) -> None:
    """Raise if an entry is masked, since validation would read what lies beneath."""
    for name, values in arrays.items():
        if _is_masked(values):
            raise ValueError(
                f"{name} has masked entries, and a mask is not supported. Fill them "
                "in, or leave those rows out."
            )


def _is_masked(values: Any) -> bool:
    if isinstance(values, np.ma.MaskedArray):
        # Unlike any(), this also reads the mask of an array with named fields.
        return bool(np.count_nonzero(values.mask))
    if not isinstance(values, list | tuple):
        return False
    # The types come first, to spare a long list of numbers a call for each.
    holders = (list, tuple, np.ma.MaskedArray)
    is_nested = any(issubclass(kind, holders) for kind in set(map(type, values)))
    return is_nested and any(map(_is_masked, values))


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return one finite, non-negative weight per row, not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    refuse_masks(sample_weight=sample_weight)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), got {weights.shape}."
        )
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return weights


def is_auto(value: object, name: str) -> bool:
    """Tell "auto" from a number, and refuse anything else."""
    if not (isinstance(value, Real) or (isinstance(value, str) and value == "auto")):
        raise ValueError(f"{name} must be a number or 'auto', got {value!r}.")
    return isinstance(value, str)


def make_rng(random_state: Seed) -> np.random.Generator:
    """Build a generator; ``None`` uses fresh entropy, never the global state."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if not isinstance(random_state, np.random.Generator | None):
        check_count(random_state, "random_state", 0)
    return np.random.default_rng(random_state)


def weighted_quantile(values: Floats, weights: Floats, level: Any) -> Any:
    """Quantiles along axis 0 under which a weight of two is a repeated row."""
    # The nudge keeps rounding from deciding a level that falls between two rows.
    level = np.asarray(level) * (1 - 1e-10)
    if weights.min() < weights.max():
        return np.quantile(
            values, level, axis=0, weights=weights, method="inverted_cdf"
        )
    # Several times faster than NumPy's own, which also places the extremes.
    ranks = np.maximum(np.ceil(level * len(values)).astype(np.intp) - 1, 0)
    return np.partition(values, ranks, axis=0)[ranks]


def robust_scale(deviations: Floats, weights: Floats) -> float:
    """Estimate a standard deviation from the median absolute deviation.

    When most deviations are zero to rounding, their mean size stands in.
    """
    sizes = np.abs(deviations)
    median = float(weighted_quantile(sizes, weights, 0.5))
    if median > 1e-12 * weighted_quantile(sizes, weights, 0.9):
        return 1.4826 * median
    return float(np.average(sizes, weights=weights))


def number_groups(groups: Any, n_rows: int) -> Ints:
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), got {labels.shape}.")
    try:
        distinct, numbers = np.unique(labels, return_inverse=True)
        if (distinct == distinct).all():
            return numbers
    except TypeError:
        pass
    raise ValueError("groups must be labels of one type, and none may be missing.")


def feature_names(estimator: Any) -> list[str]:
    numbered = (f"x{j}" for j in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def floored_log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, EPSILON**2))


def mean_curve(curves: list[Floats]) -> Floats:
    """Average searches' histories, each held at its last value."""
    length = max(map(len, curves))
    return np.mean(
        [np.pad(c, (0, length - len(c)), mode="edge") for c in curves], axis=0
    )
