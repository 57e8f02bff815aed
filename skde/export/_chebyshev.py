"""Print a Chebyshev model's description as ONNX nodes.

Like nodes of one depth share an operator. Each is a row of its tensor, which has a
column for each row of the table, so that to pick nodes is to copy whole rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from skde._data import Schema
from skde._utils import feature_names
from skde.chebyshev.model._cells import Cells
from skde.chebyshev.model._description import linear_predictors, predictions
from skde.chebyshev.model._expression import Node, Value, in_order
from skde.export._graph import Rows, Tensor
from skde.export._text import Text, table_at

_OPERATORS = {
    "absolute": "Abs",
    "add": "Add",
    "cos": "Cos",
    "divide": "Div",
    "equal": "Equal",
    "exp": "Exp",
    "floor": "Floor",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "multiply": "Mul",
    "sin": "Sin",
    "subtract": "Sub",
    "where": "Where",
}
_ELEMENTWISE = {*_OPERATORS, "arcsinh", "maximum", "minimum"}


def predict_network(estimator: Any, rows: Rows) -> Tensor:
    """Return a regressor's predictions or a classifier's log-odds, by output.

    Any columns after the features are offsets.
    """
    model, names = estimator.model_, feature_names(estimator)
    columns, is_text = zip(*rows.columns(), strict=True)
    sums = linear_predictors(model, Cells(model.schema, names, is_text))
    offsets = [Node("number", data=j) for j in range(len(names), len(columns))]
    return _Printer(columns).print(predictions(model, sums, offsets))


def read_levels(schema: Schema, names: list[str], rows: Rows) -> Tensor:
    """Return the table's own columns as ``Schema.transform`` does."""
    columns, is_text = zip(*rows.columns(), strict=True)
    cells = Cells(schema, names, is_text)
    return _Printer(columns).print([cells.read(j) for j in range(len(columns))])


class _Printer:
    def __init__(self, columns: Sequence[Tensor]) -> None:
        self.columns, self.graph = columns, columns[0].graph
        self.places: dict[Node, tuple[Tensor, int]] = {}
        self.texts: dict[Node, Text] = {}

    def print(self, values: Sequence[Value]) -> Tensor:
        """Return the values, with a row for each of the table's."""
        batches = defaultdict(list)
        for node in in_order(values):
            is_batched = node.op in _ELEMENTWISE or node.op == "sum"
            form = tuple(isinstance(arg, Node) for arg in node.args)
            batches[(node.depth, node.op, form) if is_batched else node].append(node)
        for nodes in batches.values():
            if (node := nodes[0]).op == "text":
                self.texts[node] = Text(self.columns[node.data])
            else:
                tensor = self._print(nodes)
                self.places |= {node: (tensor, i) for i, node in enumerate(nodes)}
        shape = self.columns[0].apply("Transpose").apply("Shape")
        rows = [
            self._pick([value])
            if isinstance(value, Node)
            else self._pick([value]).apply("Expand", shape)
            for value in values
        ]
        return self.graph.node("Concat", *rows, axis=0).apply("Transpose")

    def _pick(self, values: Sequence[Value]) -> Tensor:
        """Return a row for each value. All are nodes, or all are constants."""
        if not isinstance(values[0], Node):
            return self.graph.constant(np.c_[list(values)].astype(float))
        sources = defaultdict(list)
        for i, node in enumerate(values):
            sources[self.places[node][0]].append((i, self.places[node][1]))
        parts = [x.take([row for _, row in own], 0) for x, own in sources.items()]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort([i for own in sources.values() for i, _ in own])
        return self.graph.node("Concat", *parts, axis=0).take(order, 0)

    def _print(self, nodes: list[Node]) -> Tensor:
        node, graph = nodes[0], self.graph
        match node.op, node.data:
            case "number", j:
                return self.columns[j].apply("Transpose")
            case "sum", _:
                constants, weights = zip(*(each.data for each in nodes), strict=True)
                sums = graph.node("MatMul", weights, self._pick(node.args))
                return sums + self._pick(constants)
            case "match" | "fits" | "digits", data:
                text = self.texts[node.args[0]]
                return text.by_row(getattr(text, node.op)(data))
        x, *others = map(self._pick, zip(*(each.args for each in nodes), strict=True))
        match node.op, node.data:
            case "lookup", (keys, values, default):
                hits = x.equals(keys[:, None]).doubles()
                places = graph.node("MatMul", [np.arange(len(keys)) + 1], hits)
                return table_at([default, *values], places)
            case "step", (edges, values):
                hits = (x < edges[:, None]).doubles()
                places = graph.node("MatMul", [np.ones(len(edges))], hits)
                return table_at(values[::-1], places)
            case "interp", (knots, images, slopes):
                lengths = (x - knots[:-1, None]).clip(0, np.diff(knots)[:, None])
                return graph.node("MatMul", [slopes], lengths) + images[0]
            case "arcsinh", _:
                # Runtimes lack it in double precision.
                size = (x.apply("Abs") + (x * x + 1).apply("Sqrt")).apply("Log")
                return x.apply("Sign") * size
            case "maximum", _:
                return (x < others[0]).where(others[0], x)
            case "minimum", _:
                return (x > others[0]).where(others[0], x)
        return x.apply(_OPERATORS[node.op], *others)
