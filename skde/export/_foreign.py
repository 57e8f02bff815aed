"""Exchange nodes with skl2onnx: its own into our graphs, and ours into its graphs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import compose, helper, numpy_helper
from onnx.shape_inference import InferenceError, infer_shapes
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common._registration import get_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.base import is_classifier

from skde.export._graph import ML, Block, Graph, Node, Rows, Tensor, as_labels, joined
from skde.export._inputs import picks_columns

#: From a model, its input and whether scores are wanted, to its outputs.
Writer = Callable[[Any, Rows, bool], list[Tensor]]

_TYPES = {"f": FloatTensorType, "d": DoubleTensorType, "O": StringTensorType}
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
#: The last version that skl2onnx writes. Its nodes mean the same in ours.
_ML_OPSET = 3


def _dtype(tensor_type: Any) -> Any:
    return helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)


def _finest(
    model: Any, rows: Rows, wants_scores: bool, writers: Mapping[type, Writer]
) -> tuple[Any, Rows]:
    """Convert in the precision of the rows if ONNX has the means, or else in single."""
    options = {"raw_scores": True} if wants_scores else {}
    if is_classifier(model) and hasattr(model, "predict_proba"):
        options["zipmap"] = False
    names = list(getattr(model, "feature_names_in_", ()))
    if len(names) != len(rows.blocks):
        names = [f"x{j}" for j in range(len(rows.blocks))]

    def convert(rows: Rows) -> Any:
        return convert_sklearn(
            model,
            initial_types=[
                (name, _TYPES[np.dtype(dtype).char]([None, width]))
                for name, (_, dtype, width) in zip(names, rows.blocks, strict=True)
            ],
            target_opset={"": rows.graph.opset, ML: _ML_OPSET},
            options={id(model): options},
            custom_conversion_functions={k: _converter(w) for k, w in writers.items()},
        )

    with suppress(RuntimeError, InferenceError):
        converted = convert(rows)
        infer_shapes(converted, check_type=True, strict_mode=True)
        if not _SINGLE_ONLY & {node.op_type for node in converted.graph.node}:
            return converted, rows
    rows = rows.as_singles()
    return convert(rows), rows


def _copy(node: Any, graph: Graph) -> None:
    inputs = [Tensor(graph, name) for name in node.input]
    if node.op_type == "ZipMap":
        # Not every converter has an option to leave these maps out.
        inputs[0].apply("Identity", output=node.output[0])
    elif node.op_type == "ArrayFeatureExtractor":
        # The same, except that onnxruntime then takes an empty batch.
        picked = inputs[0].apply("Gather", inputs[1].shaped(), axis=-1)
        picked.apply("Expand", graph.constant(np.array([1, 1])), output=node.output[0])
    else:
        values = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        ends = [*node.input], [*node.output]
        graph.nodes.append(Node(node.op_type, *ends, node.domain, values))


def splice(
    model: Any, rows: Rows, wants_scores: bool, writers: Mapping[type, Writer]
) -> list[Block]:
    """Add skl2onnx's nodes for a model to the graph, and return their outputs.

    The ``writers`` replace its converters for those types, wherever they are nested.
    """
    if picks_columns(model):
        rows = rows.split()
    elif all(is_text for _, is_text in rows.columns()):
        texts = joined([block.tensor for block in rows.blocks])
        rows = Rows([Block(texts, object, rows.width)])
    else:
        # skl2onnx would join separate columns in single precision.
        rows = Rows.of(rows.matrix(), rows.width, rows.is_single)
    converted, rows = _finest(model, rows, wants_scores, writers)
    graph = rows.graph
    inner = compose.add_prefix_graph(converted.graph, graph.new_prefix())
    for given, block in zip(inner.input, rows.blocks, strict=True):
        block.tensor.apply("Identity", output=given.name)
    graph.constants |= {x.name: numpy_helper.to_array(x) for x in inner.initializer}
    graph.opsets = {x.domain: x.version for x in converted.opset_import} | graph.opsets
    graph.functions |= {each.name: each for each in converted.functions}
    for node in inner.node:
        _copy(node, graph)
    types = {x.name: x.type.tensor_type for x in inner.output}
    return [
        Block(Tensor(graph, name), _dtype(t), t.shape.dim[-1].dim_value)
        if t.shape.dim
        else Block(Tensor(graph, name), np.float32, 0)
        for name, t in types.items()
    ]


def _rows(operator: Any, graph: Graph) -> Rows:
    return Rows(
        [
            Block(
                Tensor(graph, x.full_name),
                _dtype(x.type.to_onnx_type().tensor_type),
                # Some converters declare no shape for what they hand on.
                x.type.shape[1]
                if len(operator.inputs) > 1
                else operator.raw_operator.n_features_in_,
            )
            for x in operator.inputs
        ]
    )


def _converter(write: Writer) -> Callable[..., None]:
    """Return a converter for skl2onnx, which hands it the nodes that we write."""

    def convert(scope: Any, operator: Any, container: Any) -> None:
        prefix = scope.get_unique_variable_name("skde") + "/"
        graph, model = Graph(container.target_opset, prefix), operator.raw_operator
        options = container.get_options(model, fail=False) or {}
        wants_scores = bool(options.get("raw_scores"))
        try:
            results = write(model, _rows(operator, graph), wants_scores)
        except NotImplementedError:
            get_converter(operator.type)(scope, operator, container)
            return
        for x, output in zip(results, operator.outputs, strict=True):
            if (dtype := _dtype(output.type.to_onnx_type().tensor_type)).kind == "f":
                x = x.cast(dtype)
            x.apply("Identity", output=output.full_name)
        nodes, constants = graph.needed_for(x.full_name for x in operator.outputs)
        for name, x in constants.items():
            kind = helper.np_dtype_to_tensor_dtype(x.dtype)
            container.add_initializer(name, kind, x.shape, x.ravel().tolist())
        for node in nodes:
            version = _ML_OPSET if node.domain == ML else graph.opsets[node.domain]
            attributes = node.onnx_attributes() | {"name": node.outputs[0]}
            container.add_node(*node[:4], op_version=version, **attributes)

    return convert


def register(
    kinds: tuple[type, ...],
    write: Callable[[Any, Rows, int], list[Tensor]],
    n_targets: Callable[[Any], int],
) -> None:
    """Let skl2onnx's own ``to_onnx`` take these estimators."""

    def set_types(operator: Any) -> None:
        model, outputs = operator.raw_operator, operator.outputs
        is_single = _rows(operator, Graph()).is_single
        number = FloatTensorType if is_single else DoubleTensorType
        if not is_classifier(model):
            outputs[0].type = number([None, n_targets(model)])
            return
        # Maps from labels to probabilities hold only singles.
        if operator.scope_inst.get_options(model, {"zipmap": True})["zipmap"] is True:
            number = FloatTensorType
        is_named = as_labels(model.classes_).dtype == object
        outputs[0].type = (StringTensorType if is_named else Int64TensorType)([None])
        outputs[1].type = number([None, len(model.classes_)])

    convert = _converter(lambda model, rows, _: write(model, rows, n_targets(model)))
    options = {
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [False, True],
    }
    for kind in kinds:
        own = options if hasattr(kind, "predict_proba") else None
        update_registered_converter(
            kind, f"Skde{kind.__name__}", set_types, convert, options=own
        )
