"""A member's predictions as the columns that the top layer sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, get_tags, indexable

from skde._data import is_frame, read_columns
from skde._utils import Ints

#: The classes that a model might have learnt; None unless y is one column of them.
Labels = NDArray[Any] | None


def take(data: Any, indices: Ints, axis: int = 0) -> Any:
    if is_frame(data) and axis == 0:
        return nw.from_native(data)[indices, :].to_native()
    # Some sparse formats cannot be sliced as they are.
    return _safe_indexing(indexable(data)[0], indices, axis=axis)


def append(features: NDArray[Any], X: Any, names: list[str] | None) -> Any:
    """Put ``X`` after the members' columns. With their names, it keeps its types."""
    if sparse.issparse(X):
        return sparse.hstack([features, X], format=X.format)
    if names is None:
        parts = [column.numbers() for column in read_columns(X)] if is_frame(X) else [X]
        return np.column_stack([features, *parts])
    if not is_frame(X):
        cells = np.asarray(X, dtype=object)
        if getattr(X, "dtype", cells.dtype).kind in "mM":
            cells = np.reshape(np.fromiter(X.flat, object), X.shape)
        return np.hstack([features, cells])
    frame = nw.from_native(X)
    if not all(isinstance(name, str) for name in frame.columns):
        # Only pandas allows such names, and scikit-learn refuses them beside text.
        frame = nw.from_native(X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1))
    joined = frame.with_columns(
        nw.new_series(name, column, backend=frame.implementation)
        for name, column in zip(names, features.T, strict=True)
    )
    return joined[:, np.roll(np.arange(joined.shape[1]), len(names))].to_native()


def is_pairwise(estimator: Any) -> bool:
    return bool(get_tags(estimator).input_tags.pairwise)


@contextmanager
def blame(name: str, occasion: str) -> Iterator[None]:
    """Put the member's name on any error, which keeps its type where it can."""
    try:
        yield
    except Exception as error:
        message = f"Member {name!r} failed {occasion}: {error}"
        if error.args != (str(error),):
            raise RuntimeError(f"{message} ({type(error).__name__})") from error
        error.args = (message,)
        raise


def member_output(model: Any, method: str, X: Any, classes: Labels) -> NDArray[Any]:
    """Call a fitted model, and return one array with a column for every class."""
    output = getattr(model, method)(X)
    if isinstance(output, list) and method == "predict_proba":
        # Multilabel: an array per label, with one column if the label never varied.
        pairs = zip(output, model.classes_, strict=True)
        return np.column_stack([p @ (np.asarray(seen) == 1) for p, seen in pairs])
    output = np.asarray(output)
    if method == "predict":
        return true_numbers(model, output)
    return output if classes is None else align_classes(model, method, output, classes)


def true_numbers(model: Any, labels: Any) -> NDArray[Any]:
    """Undo the renumbering of classes for a model that takes no gaps in them."""
    numbers = getattr(model, "_skde_class_numbers", None)
    return np.asarray(labels) if numbers is None else numbers[labels]


def member_columns(
    model: Any, method: str, X: Any, classes: Labels, numbers_labels: bool = False
) -> NDArray[Any]:
    """Lay a model's output out as scikit-learn's stacks do."""
    output = member_output(model, method, X, classes)
    has_labels = classes is not None and method == "predict"
    if has_labels and (numbers_labels or output.dtype.kind in "OSU"):
        output = _number(output, classes)
    if not np.isfinite(output).all():
        raise ValueError(f"its {method} returned NaN or infinity.")
    if method == "predict_proba" and classes is not None and len(classes) == 2:
        return output[:, 1:]
    return output.reshape(len(output), -1)


def _number(output: NDArray[Any], classes: Any) -> NDArray[Any]:
    # A regressor among classifiers learns class numbers, and predicts between them.
    is_numbered = classes.tolist() == list(range(len(classes)))
    return output if is_numbered else np.searchsorted(classes, output)


def align_classes(
    model: Any, method: str, output: NDArray[Any], classes: NDArray[Any]
) -> NDArray[Any]:
    """Give every class a column, in order, including those that the model never saw."""
    seen = true_numbers(model, getattr(model, "classes_", classes))
    wanted = classes.tolist()
    # A prefit model may have learnt class numbers, or more classes than y has.
    if set(seen.tolist()) > set(wanted):
        return output
    if set(seen.tolist()) == set(range(len(wanted))) != set(wanted):
        wanted = list(range(len(wanted)))
    if seen.tolist() == wanted:
        return output
    if is_one_score := output.ndim == 1:
        output = np.column_stack([-output, output])
    if output.shape[1] != len(seen) or not set(seen.tolist()) <= set(wanted):
        raise ValueError(
            f"its {method} has {output.shape[1]} columns for the classes {seen}, "
            f"which cannot be matched to {classes}."
        )
    aligned = np.zeros((len(output), len(wanted)))
    if method == "decision_function":
        aligned += output.min(axis=1, keepdims=True)
    aligned[:, list(map(wanted.index, seen.tolist()))] = output
    return aligned[:, 1] if is_one_score and len(wanted) == 2 else aligned
