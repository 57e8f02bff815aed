"""Write ONNX nodes as arithmetic on arrays of doubles.

A graph is plain Python until it is serialised, so that importing needs no ``onnx``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ML = "ai.onnx.ml"
#: The first versions with regular expressions, and with labels of any type.
OPSETS = {"": 20, ML: 4}


class Node(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]
    domain: str
    attributes: dict[str, Any]

    def onnx_attributes(self) -> dict[str, Any]:
        """Return the attributes, with NumPy's arrays and dtypes as ONNX's."""
        from onnx import helper, numpy_helper

        def convert(value: Any) -> Any:
            if isinstance(value, np.dtype):
                return helper.np_dtype_to_tensor_dtype(value)
            is_array = isinstance(value, np.ndarray)
            return numpy_helper.from_array(value) if is_array else value

        return {key: convert(value) for key, value in self.attributes.items()}


class Graph:
    """The nodes and constants so far. New names start with ``prefix``."""

    def __init__(
        self, opset: int = OPSETS[""], prefix: str = "", taken: Iterable[str] = ()
    ) -> None:
        self.opsets, self.prefix, self.names = OPSETS | {"": opset}, prefix, set(taken)
        self.nodes: list[Node] = []
        self.constants: dict[str, NDArray[Any]] = {}
        #: The ONNX functions that another library's nodes call, by name.
        self.functions: dict[str, Any] = {}

    @property
    def opset(self) -> int:
        return self.opsets[""]

    def new_name(self, stem: str) -> str:
        name, count = self.prefix + stem, len(self.names)
        while name in self.names:
            name, count = f"{self.prefix}{stem}_{count}", count + 1
        self.names.add(name)
        return name

    def new_prefix(self) -> str:
        """Return a start that no name has, for the names of another graph."""
        while True:
            prefix = self.new_name("member") + "/"
            if not any(name.startswith(prefix) for name in self.names):
                return prefix

    def constant(self, value: Any) -> "Tensor":
        """Add an array in its own dtype, which may be text."""
        array, name = np.array(value), self.new_name("constant")
        is_text = array.dtype.kind == "U"
        self.constants[name] = array.astype(object) if is_text else array
        return Tensor(self, name)

    def node(
        self, op: str, *inputs: Any, output: str | None = None, **attributes: Any
    ) -> "Tensor":
        """Add a node of one output, as ``node_outputs`` does."""
        return self.node_outputs(op, *inputs, outputs=[output], **attributes)[0]

    def node_outputs(
        self,
        op: str,
        *inputs: Any,
        outputs: Iterable[str | None],
        domain: str = "",
        **attributes: Any,
    ) -> list["Tensor"]:
        """Add a node, with a new name for each output that is None.

        Inputs that are no tensors become constants, of text or else of doubles.
        """
        sources = [self._tensor(x).name for x in inputs]
        names = [self.new_name(op.lower()) if n is None else n for n in outputs]
        self.nodes.append(Node(op, sources, names, domain, attributes))
        return [Tensor(self, name) for name in names]

    def _tensor(self, x: Any) -> "Tensor":
        if isinstance(x, Tensor):
            return x
        is_text = np.asarray(x).dtype.kind == "U"
        return self.constant(x if is_text else np.asarray(x, float))

    def is_nearly_one(self, x: Any) -> bool:
        """Tell whether it is a lone double that rounds to one in single precision."""
        x = self.constants.get(x.name, ()) if isinstance(x, Tensor) else x
        value = np.asarray(x)
        return bool(value.size == 1 and value != 1 and value.astype(np.float32) == 1)

    def needed_for(self, outputs: Iterable[str]) -> tuple[list[Node], dict[str, Any]]:
        """Return the nodes and constants on which these outputs depend."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                nodes.append(node)
        return nodes[::-1], {k: v for k, v in self.constants.items() if k in needed}

    def to_model(
        self, name: str, inputs: dict[str, NDArray[Any]], outputs: dict[str, Any]
    ) -> Any:
        """Return a ``ModelProto``, whose ends are like these arrays but for length."""
        from onnx import helper, numpy_helper

        def declare(arrays: dict[str, NDArray[Any]]) -> list[Any]:
            return [
                helper.make_tensor_value_info(
                    key, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]]
                )
                for key, x in arrays.items()
            ]

        nodes, constants = self.needed_for(outputs)
        graph = helper.make_graph(
            [
                helper.make_node(
                    *node[:3], domain=node.domain, **node.onnx_attributes()
                )
                for node in nodes
            ],
            name,
            declare(inputs),
            declare(outputs),
            [numpy_helper.from_array(x, key) for key, x in constants.items()],
        )
        opsets = [helper.make_opsetid(*each) for each in self.opsets.items()]
        # By default it would be onnx's newest, which runtimes take a while to accept.
        version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        return helper.make_model(
            graph,
            functions=list(self.functions.values()),
            opset_imports=opsets,
            ir_version=version,
            producer_name="skde",
        )


def _operator(op: str, order: int = 1) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: (
        self.apply(op, other) if order > 0 else self.graph.node(op, other, self)
    )


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph, whose first axis is that of the rows."""

    graph: Graph
    name: str

    # So that NumPy leaves ``array * tensor`` to the tensor.
    __array_ufunc__ = None
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", -1)
    __truediv__, __matmul__ = _operator("Div"), _operator("MatMul")
    __gt__, __lt__ = _operator("Greater"), _operator("Less")
    equals = _operator("Equal")
    at_least, at_most = _operator("Max"), _operator("Min")

    def apply(self, op: str, *others: Any, **attributes: Any) -> "Tensor":
        if op in ("Mul", "Div") and self.graph.is_nearly_one(others[0]):
            # onnxruntime would drop it as a one. Doubling loses no digit.
            doubled = self.graph.node("Add", *others, *others)
            return self.graph.node(op, self, doubled) * (2 if op == "Div" else 0.5)
        return self.graph.node(op, self, *others, **attributes)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.at_least(low).at_most(high)

    def cast(self, dtype: Any) -> "Tensor":
        return self.apply("Cast", to=np.dtype(dtype))

    def doubles(self) -> "Tensor":
        return self.cast(np.float64)

    def where(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false)

    def take(self, places: Any, axis: int = -1) -> "Tensor":
        indices = self.graph.constant(np.asarray(places, np.int64))
        return self.apply("Gather", indices, axis=axis)

    def shaped(self, *shape: int) -> "Tensor":
        """Reshape each row."""
        sizes = self.graph.constant(np.r_[-1, shape].astype(np.int64))
        return self.apply("Reshape", sizes)

    def argmax(self) -> "Tensor":
        return self.apply("ArgMax", axis=1, keepdims=0)


def joined(parts: list[Tensor]) -> Tensor:
    """Put tensors side by side, along their last axis."""
    return parts[0].apply("Concat", *parts[1:], axis=-1)


class Block(NamedTuple):
    """Columns of one dtype, which is ``object`` for text."""

    tensor: Tensor
    dtype: Any
    width: int

    def as_singles(self) -> "Block":
        if self.dtype != np.float64:
            return self
        return Block(self.tensor.cast(np.float32), np.float32, self.width)


class Rows(NamedTuple):
    """A model's input: blocks of columns, side by side."""

    blocks: list[Block]

    @classmethod
    def of(cls, X: Tensor, width: int, is_single: bool = False) -> "Rows":
        """Take a matrix of doubles, and round it if the model is given singles."""
        rows = cls([Block(X, np.float64, width)])
        return rows.as_singles() if is_single else rows

    def as_singles(self) -> "Rows":
        return Rows([block.as_singles() for block in self.blocks])

    @property
    def graph(self) -> Graph:
        return self.blocks[0].tensor.graph

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def is_single(self) -> bool:
        dtypes = [block.dtype for block in self.blocks]
        return np.float32 in dtypes and np.float64 not in dtypes

    def split(self) -> "Rows":
        """Give each column a block of its own."""
        return Rows(
            [
                Block(x if width == 1 else x.take([j]), dtype, 1)
                for x, dtype, width in self.blocks
                for j in range(width)
            ]
        )

    def columns(self) -> list[tuple[Tensor, bool]]:
        """Return each column, of doubles or of text, and whether it is text."""
        return [
            (x, True) if np.dtype(dtype).kind == "O" else (x.doubles(), False)
            for x, dtype, _ in self.split().blocks
        ]

    def matrix(self) -> Tensor:
        """Return all the columns as doubles."""
        text = [b.tensor.name for b in self.blocks if np.dtype(b.dtype).kind == "O"]
        if text:
            raise ValueError(f"Numbers are needed, but these inputs hold text: {text}.")
        return joined([block.tensor.doubles() for block in self.blocks])


def as_labels(classes: Any) -> NDArray[Any]:
    """Return them as skl2onnx does: as text, or else as integers."""
    is_text = any(isinstance(label, str) for label in classes)
    return np.asarray(classes, dtype=object if is_text else np.int64)
