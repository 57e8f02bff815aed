"""The sets that weights may lie in, and least squares on each."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from skde._utils import Floats, Ints
from skde._weights._linalg import triangle, unit_columns, whitener

_NEGLIGIBLE = 1e-10
_MAX_COMBINATIONS, _MAX_CUTS = 100, 30


class Constraint:
    """No limit on the weights; the base of the other constraints.

    Where a design has an intercept, it is the first column.
    """

    is_free = True

    def inequalities(self, n_weights: int) -> Floats:
        """Return ``G`` such that feasible weights have ``G @ w >= 0``."""
        return np.empty((0, n_weights))

    def equalities(self, n_weights: int) -> Floats:
        """Return ``E`` such that feasible weights have ``E @ w == 1``."""
        return np.empty((0, n_weights))

    def residual_form(self, design: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return a better conditioned pair with the same residuals ``y - A @ w``."""
        return design, y

    def least_squares(self, factor: Floats, target: Floats) -> Floats:
        """Minimise ``|factor @ w - target|`` for a square, triangular factor."""
        basis = whitener(factor)
        axes = factor @ basis
        w = basis @ (target @ axes)
        # One step of refinement recovers the digits that the inverse loses.
        return w + basis @ ((target - factor @ w) @ axes)

    def repair(self, candidates: Floats) -> Floats:
        """Map each row to feasible weights, leaving feasible rows as they are."""
        return candidates

    def snap(self, w: Floats, column_sizes: Floats, rounding: float) -> Floats:
        """Make a solver's answer feasible, with exact zeros for negligible weights.

        ``rounding`` is the size of a change in the predictions that means nothing.
        """
        return self.repair(w[None])[0]


class Slopes(NamedTuple):
    """The inequalities ``rows @ (scales * w[places]) >= 0``.

    They hold for all ``scales`` that are a sum of one row from each table, as a slope
    keeps its sign at every combination of levels.
    """

    places: Ints
    rows: Floats
    tables: list[Floats]

    def _by_table(self, candidates: Floats) -> list[Floats]:
        own = candidates[:, None, self.places]
        return [(table * own) @ self.rows.T for table in self.tables]

    def lowest(self, candidates: Floats) -> Floats:
        each = [values.min(axis=1) for values in self._by_table(candidates)]
        return np.sum(each, axis=0).min(axis=1)

    def worst_scales(self, w: Floats) -> Floats:
        """Return, for each of the rows, the scales under which it is lowest."""
        pairs = zip(self.tables, self._by_table(w[None]), strict=True)
        return np.sum([table[values[0].argmin(axis=0)] for table, values in pairs], 0)

    def all_scales(self) -> Floats:
        """Return them all or, of too many, each table's beside the others' means."""
        if prod(map(len, self.tables)) <= _MAX_COMBINATIONS:
            return np.sum(list(product(*self.tables)), axis=1)
        centred = [table - table.mean(axis=0) for table in self.tables]
        return np.vstack(centred) + sum(table.mean(axis=0) for table in self.tables)

    def matrix(self, scales: Floats, n_weights: int) -> Floats:
        own = (self.rows * scales).reshape(-1, len(self.places))
        matrix = np.zeros((len(own), n_weights))
        matrix[:, self.places] = own
        return matrix


class Cone(Constraint):
    """Groups of inequalities, each with a weight that can meet them.

    ``groups`` maps the index of that weight to slopes whose entries for it are all 1 or
    all -1.
    """

    is_free = False

    def __init__(self, groups: dict[int, Slopes]) -> None:
        self.groups = groups

    def inequalities(self, n_weights: int) -> Floats:
        groups = self.groups.values()
        return np.vstack([g.matrix(g.all_scales()[:, None], n_weights) for g in groups])

    def least_squares(self, factor: Floats, target: Floats) -> Floats:
        """Add the inequalities that the answer breaks most: a cutting-plane method."""
        w = super().least_squares(factor, target)
        rows: Floats = np.empty((0, len(w)))
        for _ in range(_MAX_CUTS):
            groups = self.groups.values()
            worst = np.vstack([g.matrix(g.worst_scales(w), len(w)) for g in groups])
            limit = -_NEGLIGIBLE * np.abs(w[1:]).max()
            # What the solver leaves of those that it was given is rounding.
            is_cut = worst @ w < min(limit, 2 * (rows @ w).min(initial=0))
            if not is_cut.any():
                break
            rows = np.vstack([rows, worst[is_cut]]) if len(rows) else worst
            w = _project(factor, target, rows)
        return self.repair(w[None])[0]

    def repair(self, candidates: Floats) -> Floats:
        repaired = candidates.copy()
        for index, slopes in self.groups.items():
            sign = slopes.rows[0, slopes.places == index]
            repaired[:, index] -= sign * np.minimum(slopes.lowest(candidates), 0)
        return repaired


def _project(factor: Floats, target: Floats, rows: Floats) -> Floats:
    """Minimise ``|factor @ w - target|`` such that ``rows @ w >= 0``."""
    # In whitened coordinates this is a projection, whose dual is an NNLS. That squares
    # the condition number, so a faint ridge has to bound it.
    sizes = 1e-5 * abs(factor[0, 0]) * np.maximum(np.abs(rows).max(axis=0), 1)
    ridge = np.diag(np.append(sizes, 0))[1:-1]
    damped = triangle(np.vstack([np.column_stack([factor, target]), ridge]))
    factor, target = damped[:-1, :-1], damped[:-1, -1]
    basis = whitener(factor)
    normals = rows @ basis
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    free = target @ (factor @ basis)
    return basis @ (free + _non_negative(normals.T, -free) @ normals)


class NonNegative(Constraint):
    """Non-negative weights, after a free intercept if there is one."""

    is_free = False

    def __init__(self, intercept: bool) -> None:
        self.first = int(intercept)

    def inequalities(self, n_weights: int) -> Floats:
        return np.eye(n_weights)[self.first :]

    def least_squares(self, factor: Floats, target: Floats) -> Floats:
        # Only the triangle's first row involves the intercept, which can zero it.
        first = self.first
        w = self._solve(factor[first:, first:], target[first:])
        return np.r_[(target[0] - factor[0, 1:] @ w) / factor[0, 0], w] if first else w

    def _solve(self, factor: Floats, target: Floats) -> Floats:
        return _non_negative(factor, target)

    def repair(self, candidates: Floats) -> Floats:
        repaired = candidates.copy()
        repaired[:, self.first :] = np.maximum(candidates[:, self.first :], 0)
        return repaired

    def snap(self, w: Floats, column_sizes: Floats, rounding: float) -> Floats:
        effects = w * column_sizes
        useless = effects <= _NEGLIGIBLE * effects[self.first :].sum() + rounding
        # A member with hardly any error has a small effect at any weight.
        useless &= w < 1e-6
        useless[: self.first] = False
        return super().snap(np.where(useless, 0, w), column_sizes, rounding)


class Convex(NonNegative):
    """Non-negative weights that sum to one, after a free intercept if any."""

    def equalities(self, n_weights: int) -> Floats:
        return self.inequalities(n_weights).sum(axis=0, keepdims=True)

    def residual_form(self, design: Floats, y: Floats) -> tuple[Floats, Floats]:
        # The weights sum to one, so the target can move into every column.
        errors = design - y[:, None]
        errors[:, : self.first] = design[:, : self.first]
        return errors, np.zeros(len(y))

    def _solve(self, factor: Floats, target: Floats) -> Floats:
        # The objective is homogeneous in w, so any pull towards a sum of one gives
        # the right direction, and only the length needs correcting.
        errors = factor - target[:, None]
        sizes = np.linalg.norm(errors, axis=0)
        if not sizes.all():
            return (sizes == 0) / np.count_nonzero(sizes == 0)
        matrix = np.vstack([errors, np.full(len(sizes), sizes.min())])
        w = _non_negative(matrix, np.eye(len(matrix))[-1])
        return w / w.sum()

    def repair(self, candidates: Floats) -> Floats:
        repaired = super().repair(candidates)
        members = repaired[:, self.first :]
        members /= members.sum(axis=1, keepdims=True)
        return repaired


def _non_negative(matrix: Floats, target: Floats) -> Floats:
    """Solve NNLS on unit columns, so that its tolerances ignore units."""
    matrix, norms = unit_columns(matrix)
    size = np.linalg.norm(target) or 1.0
    solution, _ = nnls(matrix, target / size, maxiter=50 * len(norms))
    return solution * size / norms
