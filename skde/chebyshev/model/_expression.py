"""Expressions in the cells of one row, which the exports print.

A node's operation is ``where``, one of NumPy's ufuncs, or one of these:

``number``, ``text``
    The cell of the column whose index is ``data``. A missing number is NaN.
``lookup``, ``step``, ``interp``, ``sum``
    As in the functions below.
``chebyshev``
    The polynomial of degree ``data``, within [-1, 1].
``match``
    The number that the ``Levels`` in ``data`` give a text.
``fits``, ``digits``
    Of a text without its outer spaces: whether it fits any of the glob patterns in
    ``data``, and the number that its digits spell at the range of places in ``data``.

A comparison with NaN is false, and ``maximum`` and ``minimum`` keep a first argument
that is NaN. Arithmetic on constants is done at once.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from skde._utils import Floats

#: A node, or a constant.
Value: TypeAlias = Any

#: The second arguments that change nothing.
_NEUTRAL: dict[str, float] = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_NEUTRAL |= {"maximum": -np.inf, "minimum": np.inf}


class Node(NDArrayOperatorsMixin):
    """An operation on values. Operators and ufuncs make further nodes."""

    __slots__ = ("args", "data", "depth", "op")
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, op: str, *args: Value, data: Any = None) -> None:
        self.op, self.args, self.data = op, args, data
        self.depth: int = 1 + max((a.depth for a in only_nodes(args)), default=0)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **_: Any) -> Value:
        op, x, y = ufunc.__name__, args[0], args[-1]
        if op in ("add", "multiply") and not isinstance(x, Node):
            x, y = args = y, x
        if op == "remainder":
            return x - y * np.floor(x / y)
        if op == "subtract" and x is y:
            return 0.0
        if not isinstance(y, Node):
            if y == _NEUTRAL.get(op):
                return x
            if (op, y) in (("multiply", 0), ("divide", np.inf)):
                return 0.0
        return Node(op, *args)


def only_nodes(values: Iterable[Value]) -> list[Node]:
    return [value for value in values if isinstance(value, Node)]


def in_order(values: Iterable[Value]) -> list[Node]:
    """Return the nodes that these values need, each after its arguments."""
    found = list(seen := dict.fromkeys(only_nodes(values)))
    for node in found:
        for arg in only_nodes(node.args):
            if arg not in seen:
                seen[arg] = None
                found.append(arg)
    return sorted(found, key=lambda node: node.depth)


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    if isinstance(condition, Node):
        return Node("where", condition, if_true, if_false)
    return if_true if condition else if_false


def clip(x: Value, low: float, high: float) -> Value:
    return np.minimum(np.maximum(x, low), high)


def lookup(x: Value, keys: Floats, values: Floats, default: float) -> Value:
    """Return the value of the key that equals ``x``, or else the default."""
    keys, values = keys[values != default], values[values != default]
    if len(keys) > 1:
        return Node("lookup", x, data=(keys, values, default))
    return where(np.equal(x, keys[0]), values[0], default) if len(keys) else default


def step(x: Node, edges: Floats, values: Floats) -> Value:
    """Return the value whose index is the number of edges that ``x`` has reached."""
    return Node("step", x, data=(edges, values)) if len(edges) else values[0]


def interp(x: Node, knots: Floats, images: Floats) -> Value:
    """Interpolate linearly, for ``x`` between the first knot and the last."""
    knots, first = np.unique(knots, return_index=True)
    if len(knots) < 2:
        return images[-1]
    images = images[first]
    slopes = np.diff(images) / np.diff(knots)
    if np.ptp(slopes) > 1e-13 * np.abs(slopes).max():
        return Node("interp", x, data=(knots, images, slopes))
    return (x - knots[0]) * slopes[0] + images[0]


def weighted_sums(terms: Sequence[Value], weights: Floats) -> list[Value]:
    """Return a sum for each column of weights. Its data are a constant and weights."""
    varies = np.array([isinstance(term, Node) for term in terms])
    constants = np.array(terms, object)[~varies].astype(float) @ weights[~varies]
    return [
        Node("sum", *only_nodes(terms), data=data) if varies.any() else data[0]
        for data in zip(constants, weights[varies].T, strict=True)
    ]
