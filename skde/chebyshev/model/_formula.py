"""A fitted network as SymPy expressions. It is imported only when it is asked for."""

import keyword
import re
from typing import Any

import numpy as np
import sympy

from skde.chebyshev.model._basis import MISSING, FeatureBasis, warp
from skde.chebyshev.model._model import ChebyshevModel

#: Beyond this degree, powers would cancel each other's digits.
_MAX_EXPANDED_DEGREE = 8
#: Names that printed programs use for functions.
_TAKEN = {"acos", "asinh", "cos", "exp", "fabs", "fmax", "fmin", "pow", "math", "numpy"}


def formulas(model: ChebyshevModel, names: list[str]) -> list[Any]:
    symbols, (listed, slots) = _symbols(names), model.terms.factors
    mapped = {
        j: None if model.bases.has_levels[j] else _mapped(model.bases[j], symbols[j])
        for j in model.terms.highest()
    }
    factors = [1, *(_factor(k, symbols[j], mapped[j]) for j, k in listed[1:].tolist())]
    products = [1, *(sympy.Mul(*(factors[i] for i in term)) for term in slots)]
    predictors = (
        sympy.Add(*(_number(w) * p for w, p in zip(own, products, strict=True) if w))
        for own in model.coef.T
    )
    return [
        _predicted(eta, model.link, ceiling)
        for eta, ceiling in zip(predictors, model.active_ceilings, strict=True)
    ]


def _number(value: float) -> Any:
    """Keep the digits that tell one double from the next."""
    return sympy.Float(float(value), 17)


def _symbols(names: list[str]) -> list[Any]:
    """Printers copy names into programs, so each must be a name and nothing more."""
    taken, symbols = set(_TAKEN), []
    for name in names:
        name = re.sub(r"[^0-9A-Za-z_]+", "_", name)
        name = name if name[:1].isalpha() else f"x_{name}"
        while name in taken or keyword.iskeyword(name):
            name += "_"
        taken.add(name)
        symbols.append(sympy.Symbol(name))
    return symbols


def _mapped(basis: FeatureBasis, x: Any) -> Any:
    knots = basis.knots
    if basis.width < np.inf:
        x = sympy.asinh(_scaled(x, basis.centre, 1 / basis.width), evaluate=False)
        knots = warp(knots, basis.centre, basis.width)
    knots, first = np.unique(knots, return_index=True)
    if len(knots) < 2:
        return _number(basis.mapped_knots[-1])
    images = basis.mapped_knots[first]
    slopes = np.diff(images) / np.diff(knots)
    u = _scaled(x, knots[0], slopes[0]) + _number(images[0])
    for knot, jump in zip(knots[1:-1], np.diff(slopes), strict=True):
        if abs(jump) > 1e-12 * slopes[0]:
            u += _number(jump) * sympy.Max(0, x - _number(knot), evaluate=False)
    return u


def _scaled(x: Any, origin: float, factor: float) -> Any:
    # Multiplied out, a large origin would take the digits of x.
    return sympy.Mul(_number(factor), x - _number(origin), evaluate=False)


def _factor(number: int, x: Any, u: Any) -> Any:
    if number == MISSING:
        return sympy.Integer(0)
    if u is None:
        return sympy.Piecewise((1, sympy.Eq(x, number - 1)), (0, True))
    if number <= _MAX_EXPANDED_DEGREE:
        stand_in = sympy.Dummy()
        return sympy.chebyshevt_poly(number, stand_in).xreplace({stand_in: u})
    within = sympy.Max(-1, sympy.Min(1, u, evaluate=False), evaluate=False)
    return sympy.cos(number * sympy.acos(within, evaluate=False), evaluate=False)


def _predicted(total: Any, link: str, ceiling: float) -> Any:
    """Undo a regressor's link, with the straight line past its ceiling."""
    if link not in ("sqrt", "log"):
        return total
    if link == "sqrt":
        total = sympy.Max(0, total, evaluate=False)
    below = total
    if ceiling < np.inf:
        below = sympy.Min(total, _number(ceiling), evaluate=False)
    if link == "sqrt":
        return below * (2 * total - below)
    return sympy.exp(below, evaluate=False) * (1 + total - below)
