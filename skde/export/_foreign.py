"""Let skl2onnx convert another library's model, and splice its nodes in."""

from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from onnx import TensorProto, compose, helper, numpy_helper
from onnx.shape_inference import InferenceError, infer_shapes
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from skde.export._graph import Graph, Tensor, joined

#: Operators that runtimes do not offer in double precision.
_SINGLE_ONLY = {
    "Binarizer",
    "Imputer",
    "LinearClassifier",
    "LinearRegressor",
    "Normalizer",
    "Scaler",
    "SVMClassifier",
    "SVMRegressor",
}


class Rows(NamedTuple):
    """A model's input: named tensors of skl2onnx's types, side by side."""

    parts: list[tuple[str, Any, Tensor]]

    @classmethod
    def of(cls, X: Tensor, width: int, is_single: bool) -> "Rows":
        """Take a matrix of doubles, and round it if the graph is of singles."""
        rows = cls([("X", DoubleTensorType([None, width]), X)])
        return rows.as_singles() if is_single else rows

    def as_singles(self) -> "Rows":
        return Rows(
            [
                (
                    name,
                    FloatTensorType(kind.shape),
                    x.apply("Cast", to=TensorProto.FLOAT),
                )
                if isinstance(kind, DoubleTensorType)
                else (name, kind, x)
                for name, kind, x in self.parts
            ]
        )

    @property
    def graph(self) -> Graph:
        return self.parts[0][2].graph

    @property
    def width(self) -> int:
        return sum(kind.shape[1] for _, kind, _ in self.parts)

    @property
    def is_single(self) -> bool:
        kinds = {type(kind) for _, kind, _ in self.parts}
        return FloatTensorType in kinds and DoubleTensorType not in kinds

    def matrix(self) -> Tensor:
        return joined([tensor.doubles() for *_, tensor in self.parts])


def ends_of(model: Any) -> tuple[Any, Any]:
    """Return the first and the last step, of however many nested pipelines."""
    if not isinstance(model, Pipeline):
        return model, model
    return ends_of(model[0])[0], ends_of(model[-1])[1]


def plain_outputs(model: Any) -> dict[int, dict[str, bool]]:
    """Return the options under which probabilities are a matrix, and not maps."""
    last = ends_of(model)[1]
    has_maps = is_classifier(last) and hasattr(last, "predict_proba")
    # Without an entry, a pipeline hands the option to steps that refuse it.
    return {id(last): {"zipmap": False} if has_maps else {}}


def _convert(model: Any, rows: Rows, wants_scores: bool) -> Any:
    options, last = plain_outputs(model), ends_of(model)[1]
    if wants_scores:
        options[id(last)]["raw_scores"] = True
    return convert_sklearn(
        model,
        initial_types=[(name, copy(kind)) for name, kind, _ in rows.parts],
        target_opset=rows.graph.container.target_opset_all,
        options=options,
    )


def _finest(model: Any, rows: Rows, wants_scores: bool) -> tuple[Any, Rows]:
    """Convert in the precision of the rows if ONNX has the means, or else in single."""
    with suppress(NotImplementedError, InferenceError):
        converted = _convert(model, rows, wants_scores)
        infer_shapes(converted, check_type=True, strict_mode=True)
        if not _SINGLE_ONLY & {node.op_type for node in converted.graph.node}:
            return converted, rows
    rows = rows.as_singles()
    return _convert(model, rows, wants_scores), rows


def foreign_outputs(model: Any, rows: Rows, wants_scores: bool = False) -> list[Tensor]:
    """Return a regressor's predictions, or a classifier's labels and probabilities."""
    if not isinstance(ends_of(model)[0], ColumnTransformer):
        rows = Rows.of(rows.matrix(), rows.width, rows.is_single)
    converted, rows = _finest(model, rows, wants_scores)
    scope, container = rows.graph.scope, rows.graph.container
    graph = compose.add_prefix_graph(
        converted.graph, scope.get_unique_variable_name("member") + "_"
    )
    for given, (*_, tensor) in zip(graph.input, rows.parts, strict=True):
        tensor.apply("Identity", output=given.name)
    for values in graph.initializer:
        rows.graph.constant(numpy_helper.to_array(values), values.name)
    versions = {each.domain: each.version for each in converted.opset_import}
    for node in graph.node:
        # Not every converter has an option to leave these maps out.
        if node.op_type == "ZipMap":
            Tensor(rows.graph, node.input[0]).apply("Identity", output=node.output[0])
            continue
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=versions[node.domain],
            name=node.name,
            **{a.name: helper.get_attribute_value(a) for a in node.attribute},
        )
    return [Tensor(rows.graph, output.name) for output in graph.output]
