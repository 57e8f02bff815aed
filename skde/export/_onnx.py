"""Convert a whole model, and check the graph against it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skde._utils import Floats, Ints
from skde.chebyshev._estimator import BaseChebyshev
from skde.chebyshev._inputs import read_offset
from skde.export._graph import Block, Graph, Rows, Tensor, as_labels
from skde.export._inputs import read_inputs
from skde.export._models import outputs
from skde.stacking._outputs import take

#: So many rows are checked from all over X, and so many where each column is missing.
_CHECKED_ROWS, _CHECKED_MISSING = 2000, 20
#: The error allowed, in standard deviations of the predictions. It grows from the first
#: to the second where they lie so far from zero that float32 can do no better.
_TOLERANCES = 1e-3, 1e-2


def to_onnx(model: Any, X: Any, *, offset: Any = None) -> Any:
    """Convert a fitted model, or a pipeline that holds one, to ONNX.

    The :doc:`guide </export>` says what converts, and how closely.

    Parameters
    ----------
    model : estimator
        A fitted estimator.
    X : array-like or data frame of shape (n_samples, n_features)
        Rows like those to be predicted, which set the inputs' types. They go in as one
        matrix, ``"X"``. A table that holds text, or a frame whose columns a
        ``ColumnTransformer`` picks, gives an input for each column instead.
    offset : array-like, default=None
        For a Chebyshev model, those rows' offsets. They add an input, ``"offset"``, of
        doubles with a column for each linear predictor.

    Returns
    -------
    onnx.ModelProto
        A regressor's output is ``"variable"``, with a column per target. A classifier's
        are ``"label"`` and ``"probabilities"``.

    Raises
    ------
    ValueError
        If a part of the model cannot be converted, or if the graph differs from the
        model on rows from all over ``X``.
    """
    check_is_fitted(model)
    inputs = read_inputs(model, X)
    if offset is not None:
        inputs = _with_offset(model, inputs, offset)
    checked = _checked_rows(inputs)
    X, inputs = take(X, checked), {name: x[checked] for name, x in inputs.items()}
    given = {} if offset is None else {"offset": inputs["offset"]}
    graph, predicted = Graph(taken=inputs), model.predict(X, **given)
    rows = Rows(
        [Block(Tensor(graph, k), x.dtype, x.shape[1]) for k, x in inputs.items()]
    )
    labels, values = None, None
    dtype = np.float32 if rows.is_single else np.float64
    if is_classifier(model):
        if np.ndim(predicted) > 1:
            raise ValueError("A multilabel model cannot be exported to ONNX.")
        labels, width = as_labels(predicted), len(model.classes_)
        if hasattr(model, "predict_proba"):
            values = model.predict_proba(X, **given)
        ends = {graph.new_name("label"): labels}
    else:
        values, ends = np.reshape(predicted, (len(checked), -1)), {}
        width = values.shape[1]
    last = graph.new_name("variable" if labels is None else "probabilities")
    ends[last] = np.empty((0, width), dtype)
    for (name, like), x in zip(ends.items(), outputs(model, rows, width), strict=True):
        x = x if like is labels else x.cast(dtype)
        x.apply("Identity", output=name)
    converted = graph.to_model(type(model).__name__, inputs, ends)
    _check(_run(converted, inputs), labels, values, model)
    return converted


def _with_offset(model: Any, inputs: dict[str, Any], offset: Any) -> dict[str, Any]:
    if not isinstance(model, BaseChebyshev) or "offset" in inputs:
        raise ValueError(
            "An offset needs a Chebyshev model on its own, and no other input named "
            "'offset'."
        )
    shape = len(next(iter(inputs.values()))), model.model_.coef.shape[1]
    return inputs | {"offset": read_offset(model, offset, *shape)}


def _checked_rows(inputs: dict[str, NDArray[Any]]) -> Ints:
    def spaced(rows: Ints, most: int) -> Ints:
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=int)]

    columns = [x for matrix in inputs.values() for x in matrix.T]
    missing = [
        np.flatnonzero(x == "" if x.dtype == object else x != x) for x in columns
    ]
    picked = [spaced(rows, _CHECKED_MISSING) for rows in missing]
    return np.unique(np.r_[spaced(np.arange(len(columns[0])), _CHECKED_ROWS), *picked])


def _run(converted: Any, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    from onnxruntime import InferenceSession

    try:
        return InferenceSession(converted.SerializeToString()).run(None, inputs)
    except Exception as error:  # Its errors have no closer base in common.
        raise ValueError(f"onnxruntime cannot run the graph: {error}") from error


def _check(found: list[Any], labels: Any, values: Floats | None, model: Any) -> None:
    advice = (
        "Either float32 is too coarse for a part that skl2onnx converts, or it "
        "converts that part wrongly; export each member or step alone to find which."
    )
    is_tied = False
    if values is not None:
        # Probabilities share a scale, and each target has its own.
        spread = values.std(axis=0 if labels is None else None, dtype=float)
        rounding = 16 * np.finfo(np.float32).eps * np.abs(values)
        is_constant = spread <= 1e-13 * np.abs(values).max(axis=0)
        allowed = np.clip(rounding, *(share * spread for share in _TOLERANCES))
        allowed = np.where(is_constant, rounding, allowed + 1e-14 * np.abs(values))
        errors = np.abs(found[-1] - values)
        if (is_wrong := ~(errors <= allowed).all(axis=1)).any():
            raise ValueError(
                f"The ONNX graph differs from the model by up to {errors.max():.3g}, "
                f"on {is_wrong.sum()} of the {len(values)} rows checked. {advice}"
            )
        if labels is not None:
            # Rounding may break a tie either way.
            classes = as_labels(model.classes_)
            signs = 1 * (found[0][:, None] == classes) - (labels[:, None] == classes)
            is_tied = np.abs((signs * values).sum(axis=1)) <= 2 * errors.max(axis=1)
    if labels is not None and (is_wrong := ~((found[0] == labels) | is_tied)).any():
        raise ValueError(
            f"The ONNX graph gives other labels than the model on {is_wrong.sum()} of "
            f"the {len(labels)} rows checked. {advice}"
        )
