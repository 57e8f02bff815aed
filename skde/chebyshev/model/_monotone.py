"""Keep a feature's effect rising or falling over its whole domain, at every level."""

from itertools import groupby

import numpy as np
from numpy.polynomial import chebyshev

from skde._utils import Floats, Ints
from skde._weights import Cone, Constraint, Slopes
from skde.chebyshev.model._basis import polynomials
from skde.chebyshev.model._expansion import Expansion

_POINTS_PER_DEGREE = 40


def monotone_constraint(expansion: Expansion, w: Floats | None = None) -> Constraint:
    """Bound the sign of each constrained feature's slope.

    The bound holds on a fine grid. Given weights ``w``, it holds where their slope
    is most extreme, so that its repair leaves no dip anywhere.
    """
    groups, (bases, terms) = {}, (expansion.bases, expansion.terms)
    for j, own, numbers in terms.by_feature() if bases.directions.any() else ():
        if not bases.directions[j] or numbers.max() < 1:
            continue
        basis, tables = bases[j], _level_tables(expansion, j, own)
        if basis.has_levels:
            values = basis.values(np.arange(basis.n_levels) * 1.0, numbers.max())
            rows = np.diff(values[numbers]).T * (basis.n_levels - 1) / 2
            slopes = Slopes(1 + own, bases.directions[j] * rows, tables)
        else:
            # A column for each coefficient: the derivative of its factor, as a series.
            series = chebyshev.chebder(np.eye(numbers.max() + 1))[:, numbers.clip(0)]
            slopes = _sampled(bases.directions[j] * series, 1 + own, tables, w)
        # The linear main effect, whose slope is one everywhere.
        is_line = (numbers == basis.n_levels + 1) & (terms.orders[own] == 1)
        groups[1 + int(own[is_line][0])] = slopes
    return Cone(groups) if groups else Constraint()


def _level_tables(expansion: Expansion, j: int, own: Ints) -> list[Floats]:
    """Return what multiplies a feature's factor in its terms, at each partner's levels.

    There is a table for its main effect, and one for each column that it interacts
    with.
    """
    pairs = (
        (next((each for each in term if each[0] != j), (-1, 0)), place)
        for place, term in enumerate(expansion.terms[own].listed())
    )
    tables: list[Floats] = []
    for partner, members in groupby(sorted(pairs), lambda pair: pair[0][0]):
        numbers, places = np.array([(k, place) for (_, k), place in members]).T
        values: Floats = np.ones((1, len(places)))
        if partner >= 0:
            basis = expansion.bases[partner]
            codes = np.arange(basis.knots[-1] + 1)
            # An unseen level is a mean of the others, but a missing one has its own
            # term.
            codes = np.r_[codes, np.nan] if numbers.min() < 0 else codes
            values = basis.values(codes, max(numbers.max(), 0))[numbers].T
        table = np.zeros((len(values), len(own)))
        table[:, places] = values
        tables.append(np.unique(table, axis=0))
    return tables


def _sampled(
    series: Floats, places: Ints, tables: list[Floats], w: Floats | None
) -> Slopes:
    def at(points: Floats) -> Slopes:
        return Slopes(places, polynomials(points, len(series) - 1).T @ series, tables)

    slopes = at(chebyshev.chebpts2(_POINTS_PER_DEGREE * (len(series) - 1) + 2))
    if w is None:
        return slopes
    points = [np.array([-1.0, 1])]
    for scales in np.unique(np.r_[slopes.all_scales(), slopes.worst_scales(w)], axis=0):
        curvature = chebyshev.chebder(series @ (scales * w[places]))
        curvature = chebyshev.chebtrim(curvature, 1e-15 * np.abs(curvature).max())
        points.append(chebyshev.chebroots(curvature).real.clip(-1, 1))
    return at(np.concatenate(points))
