"""Write ONNX nodes as arithmetic on arrays of doubles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper


@dataclass(frozen=True)
class Graph:
    """skl2onnx's record of the names in use, and of the nodes so far."""

    scope: Any
    container: Any

    def constant(self, value: Any, name: str | None = None) -> "Tensor":
        array = np.asarray(value)
        kind, cells = (
            helper.np_dtype_to_tensor_dtype(array.dtype),
            array.ravel().tolist(),
        )
        name = name or self.scope.get_unique_variable_name("constant")
        self.container.add_initializer(name, kind, array.shape, cells)
        return Tensor(self, name)

    def node(
        self, op: str, *inputs: Any, output: str | None = None, **attributes: Any
    ) -> "Tensor":
        """Add a node. Inputs that are no tensors become constants of doubles."""
        names = [
            (x if isinstance(x, Tensor) else self.constant(np.asarray(x, float))).name
            for x in inputs
        ]
        output = output or self.scope.get_unique_variable_name(op.lower())
        label = self.scope.get_unique_operator_name(op)
        self.container.add_node(op, names, [output], name=label, **attributes)
        return Tensor(self, output)


def _operator(op: str, order: int = 1) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: self.graph.node(op, *(self, other)[::order])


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
        return self.graph.node(op, self, *others, **attributes)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.at_least(low).at_most(high)

    def doubles(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def where(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false)

    def take(self, places: Any) -> "Tensor":
        """Pick along the last axis."""
        indices = self.graph.constant(np.asarray(places, np.int64))
        return self.apply("Gather", indices, axis=-1)

    def shaped(self, *shape: int) -> "Tensor":
        """Reshape each row."""
        return self.apply(
            "Reshape", self.graph.constant(np.r_[-1, shape].astype(np.int64))
        )


def joined(parts: list[Tensor]) -> Tensor:
    """Put tensors side by side, along their last axis."""
    return parts[0].apply("Concat", *parts[1:], axis=-1)
