"""Register the estimators with skl2onnx, and convert whole models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skde._data import is_frame, read_columns
from skde._utils import Floats
from skde.chebyshev import DEChebyshevClassifier, DEChebyshevRegressor
from skde.export import _models as models
from skde.export._foreign import Rows, plain_outputs
from skde.export._graph import Graph, Tensor
from skde.stacking import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    StandardizedClassifier,
    StandardizedRegressor,
)

_CHECKED_ROWS, _TOLERANCE = 100, 1e-4
_TYPES = {"f": FloatTensorType, "d": DoubleTensorType, "O": StringTensorType}
_REGRESSORS = (
    DEChebyshevRegressor,
    DEBlendRegressor,
    DEStackingRegressor,
    StandardizedRegressor,
)
_CLASSIFIERS = (
    DEChebyshevClassifier,
    DEBlendClassifier,
    DEStackingClassifier,
    StandardizedClassifier,
)


def to_onnx(model: Any, X: Any) -> Any:
    """Convert a fitted model, or a pipeline that holds one, to ONNX.

    See the :doc:`guide </export>` for what converts, and how closely.

    Parameters
    ----------
    model : estimator
        A fitted estimator.
    X : array-like or data frame of shape (n_samples, n_features)
        Rows like those to be predicted. The graph is checked on the first hundred.
        They go in as one matrix, ``"X"``. A frame that holds text, or whose columns a
        ``ColumnTransformer`` picks, gives an input for each column instead. Numbers
        are float32 if they are so here, and otherwise float64.

    Returns
    -------
    onnx.ModelProto
        A regressor's output is ``"variable"``, with a column per target. A classifier's
        are ``"label"`` and ``"probabilities"``.
    """
    check_is_fitted(model)
    X = X[:_CHECKED_ROWS]
    has_chances = is_classifier(model) and hasattr(model, "predict_proba")
    expected = model.predict_proba(X) if has_chances else model.predict(X)
    inputs = _inputs(model, X)
    types = [
        (name, _TYPES[x.dtype.char]([None, x.shape[1]])) for name, x in inputs.items()
    ]
    graph = convert_sklearn(
        model, type(model).__name__, types, options=plain_outputs(model)
    )
    if has_chances or not is_classifier(model):
        _check(graph, list(inputs.values()), expected)
    return graph


def _inputs(model: Any, X: Any) -> dict[str, NDArray[Any]]:
    if not is_frame(X):
        return {
            "X": check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
        }
    named = {str(column.name): _as_input(column)[:, None] for column in read_columns(X)}
    columns = list(named.values())
    parts = model, *model.get_params().values()
    if any(isinstance(part, ColumnTransformer) for part in parts) or any(
        column.dtype == object for column in columns
    ):
        return named
    # skl2onnx would join separate columns in single precision.
    return {"X": np.hstack(columns)}


def _as_input(column: Any) -> NDArray[Any]:
    is_as_given = column.kind == "text" or column.values.dtype == np.float32
    return column.values[column.rows] if is_as_given else column.numbers()


def _check(graph: Any, inputs: list[NDArray[Any]], expected: Floats) -> None:
    """Run the graph, since some of skl2onnx's own converters give wrong values."""
    try:
        session = InferenceSession(graph.SerializeToString())
    except Exception as error:
        raise ValueError(
            f"onnxruntime cannot run the graph: {error}. Some of skl2onnx's steps, "
            "such as imputers, need X as float32."
        ) from error
    names = (each.name for each in session.get_inputs())
    found = session.run(None, dict(zip(names, inputs, strict=True)))[-1]
    errors = np.abs(found.reshape(expected.shape) - expected)
    # Rounding can send a few rows down another branch of a tree.
    if not np.quantile(errors, 0.75) <= _TOLERANCE * np.abs(expected).max():
        raise ValueError(
            f"The ONNX graph differs from the model by up to {errors.max():.3g} on X. "
            "Either float32 is too coarse for it, or skl2onnx converts one of its "
            "parts wrongly; export each member or step alone to find which."
        )


def _rows(operator: Any, graph: Any = None) -> Rows:
    return Rows(
        [(v.raw_name, v.type, Tensor(graph, v.full_name)) for v in operator.inputs]
    )


def _n_targets(model: Any) -> int:
    if isinstance(model, DEStackingRegressor):
        return int(model.members_[0].columns.shape[1])
    return int(np.size(getattr(model, "intercept_", 0)))


def _set_types(operator: Any) -> None:
    model, outputs = operator.raw_operator, operator.outputs
    number = FloatTensorType if _rows(operator).is_single else DoubleTensorType
    if not is_classifier(model):
        outputs[0].type = number([None, _n_targets(model)])
        return
    # Maps from labels to probabilities hold only singles.
    if operator.scope_inst.get_options(model, {"zipmap": True})["zipmap"] is True:
        number = FloatTensorType
    is_named = models.as_labels(model.classes_).dtype == object
    outputs[0].type = (StringTensorType if is_named else Int64TensorType)([None])
    outputs[1].type = number([None, len(model.classes_)])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, (*label, last) = operator.raw_operator, operator.outputs
    rows = _rows(operator, graph := Graph(scope, container))
    if is_classifier(model):
        places, values = models.classify(model, rows)
        labels = graph.constant(models.as_labels(model.classes_))
        labels.apply("Gather", places, output=label[0].full_name)
    else:
        values = models.predict(model, rows, _n_targets(model))
    kind = last.type.to_onnx_type().tensor_type.elem_type
    values.apply("Cast", to=kind, output=last.full_name)


def register() -> None:
    options = {
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [False, True],
    }
    for kind in (*_REGRESSORS, *_CLASSIFIERS):
        own = options if kind in _CLASSIFIERS else None
        update_registered_converter(
            kind, f"Skde{kind.__name__}", _set_types, _convert, options=own
        )
