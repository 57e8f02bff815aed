"""Print a model's description in SymPy. It is imported only when it is asked for."""

import keyword
import re
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from sympy.core.parameters import distribute
from sympy.printing.c import C99CodePrinter

from skde.chebyshev.model._description import linear_predictors, predictions
from skde.chebyshev.model._expression import Node, in_order
from skde.chebyshev.model._model import ChebyshevModel

#: Beyond this degree, powers would cancel each other's digits.
_MAX_EXPANDED_DEGREE = 8
#: What printed programs call, in Python, NumPy, C and Fortran.
_FUNCTIONS = """abs acos amax amin arccos arcsinh asarray asinh builtins cos dble equal
exp fabs floor fmax fmin functools log math max maximum merge min minimum modulo nan
numpy pow reduce select sign sin sqrt"""
#: With room for a suffix, within Fortran's 63 characters.
_MAX_NAME = 55


class asinh(sympy.asinh):
    """SymPy's own cannot be printed in Fortran."""

    def _fcode(self, printer: Any) -> str:
        z = f"({printer._print(self.args[0])})"
        return f"sign(log(abs({z}) + sqrt({z}**2 + 1)), {z})"


class floor(sympy.floor):
    """Nor can this one, and Fortran's gives an integer."""

    def _fcode(self, printer: Any) -> str:
        z = printer._print(self.args[0])
        return f"({z} - modulo({z}, 1d0))"


class Piecewise(sympy.Piecewise):
    """Within a function, SymPy's own prints a zero as an integer beside a real."""

    def _fcode(self, printer: Any) -> str:
        *cases, (text, _) = (map(printer._print, pair) for pair in self.args)
        for value, condition in reversed(cases):
            text = f"merge(dble({value}), dble({text}), {condition})"
        return text


_OPERATORS = {
    "add": sympy.Add,
    "subtract": lambda x, y: x - y,
    "multiply": sympy.Mul,
    "divide": lambda x, y: x / y,
    "where": lambda condition, x, y: Piecewise(
        (x, condition), (y, True), evaluate=False
    ),
}
#: To simplify these takes SymPy long.
_UNEVALUATED = {
    "arcsinh": asinh,
    "cos": sympy.cos,
    "equal": sympy.Eq,
    "exp": sympy.exp,
    "floor": floor,
    "maximum": sympy.Max,
    "minimum": sympy.Min,
    "sin": sympy.sin,
}


def formulas(model: ChebyshevModel, names: list[str]) -> list[Any]:
    model = _within_domain(model)
    outputs = predictions(model, linear_predictors(model, None), limit=np.inf)
    symbols, printed = _symbols(names), dict[Node, Any]()

    def show(value: Any) -> Any:
        return printed[value] if isinstance(value, Node) else _number(value)

    # Multiplied out, a large origin would take the digits of a column's values.
    with distribute(False):
        for node in in_order(outputs):
            is_cell = node.op == "number"
            args = map(show, node.args)
            printed[node] = symbols[node.data] if is_cell else _print(node, *args)
    return [show(output) for output in outputs]


def _within_domain(model: ChebyshevModel) -> ChebyshevModel:
    """Drop the changes of the clocks beyond it, which would swamp the formula."""
    kept = {}
    for j, (changes, offsets) in model.schema.utc_offsets.items():
        first, last = changes.searchsorted(model.bases.knots[j, [0, -1]], "right")
        kept[j] = changes[first:last], offsets[first : last + 1]
    return replace(model, schema=replace(model.schema, utc_offsets=kept))


def _number(value: float) -> Any:
    """Keep the digits that tell one double from the next."""
    return sympy.Float(float(value), 17)


def _symbols(names: list[str]) -> list[Any]:
    """Printers copy names into programs, so each must be a name and nothing more."""
    reserved = {*_FUNCTIONS.split(), *C99CodePrinter.reserved_words}
    spelt = [re.sub(r"[^0-9A-Za-z_]+", "_", name)[:_MAX_NAME] for name in names]
    taken, symbols = set(), {}
    # A name that needs no change has the first claim to it.
    for j in sorted(range(len(names)), key=lambda j: spelt[j] != names[j]):
        name = spelt[j] if spelt[j].strip("_") else f"x{j}"
        name = name if name[0].isalpha() else f"x_{name}"
        name += "_" * (name.lower() in reserved or keyword.iskeyword(name))
        # Fortran ignores case.
        while name.lower() in taken:
            name = f"{name.rstrip('_')}_{j}"
        taken.add(name.lower())
        symbols[j] = sympy.Symbol(name)
    return [symbols[j] for j in range(len(names))]


def _apply(op: str, *args: Any) -> Any:
    args = tuple(a if isinstance(a, sympy.Basic) else _number(a) for a in args)
    if op in _OPERATORS:
        return _OPERATORS[op](*args)
    return _UNEVALUATED[op](*args, evaluate=False)


def _sum(constant: float, weights: Any, terms: Any) -> Any:
    parts = (_number(w) * term for w, term in zip(weights, terms, strict=True) if w)
    return sympy.Add(_number(constant), *parts)


def _print(node: Node, x: Any, *others: Any) -> Any:
    """Tables become sums, since compilers limit how deep conditions may nest.

    No maximum is with zero, which Fortran would be given as an integer.
    """
    match node.op, node.data:
        case "sum", (constant, weights):
            return _sum(constant, weights, [x, *others])
        case "lookup", (keys, values, default):
            hits = (_apply("where", _apply("equal", x, key), 1, 0) for key in keys)
            return _sum(default, values - default, hits)
        case "step", (edges, values):
            passed = (_apply("floor", x - _number(edge - 2)) for edge in edges)
            steps = (_apply("minimum", _apply("maximum", p, 1), 2) - 1 for p in passed)
            return _sum(values[0], np.diff(values), steps)
        case "interp", (knots, images, slopes):
            hinges = [
                _apply("maximum", x, k or 1e-300) - _number(k) for k in knots[1:-1]
            ]
            jumps = np.diff(slopes, prepend=0)
            return _sum(images[0], jumps, [x - _number(knots[0]), *hinges])
        case "chebyshev", degree if degree <= _MAX_EXPANDED_DEGREE:
            stand_in = sympy.Dummy()
            return sympy.chebyshevt_poly(degree, stand_in).xreplace({stand_in: x})
        case "chebyshev", degree:
            within = _apply("maximum", _apply("minimum", x, 1), -1)
            return _apply("cos", degree * sympy.acos(within, evaluate=False))
    return _apply(node.op, x, *others)
