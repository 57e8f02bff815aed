"""Newton's method under a link, on a design that need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np

from skde._utils import Floats
from skde._weights._families import Family
from skde._weights._linalg import inverse_root

#: A design of more values than this is built anew, block by block, on every pass.
KEPT_VALUES = 2 * 10**7
_MAX_HALVINGS = 40
_MAX_CONJUGATE_STEPS = 25
#: Curvatures are raised by these shares, so that twin columns can be solved for. The
#: first is for each weight; the second keeps weights with no penalty from drifting.
_DAMPING, _DAMPING_WHEN_FREE = 1e-15, 1e-10


class Columns:
    """A design with a row per weight. ``build`` returns it for a slice of the rows."""

    def __init__(
        self, build: Callable[[slice], Floats], parts: Iterable[slice], n_values: int
    ) -> None:
        self._parts = parts = list(parts)

        def block(index: int) -> Floats:
            return build(parts[index])

        self._block = cache(block) if n_values <= KEPT_VALUES else block

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        return ((rows, self._block(i)) for i, rows in enumerate(self._parts))

    def sums(self, w: Floats) -> Floats:
        return np.hstack([w @ block for _, block in self])

    def totals(self, values: Floats) -> Floats:
        """Return each column's sum over the rows, weighted by each row of values."""
        return np.sum([values[:, rows] @ block.T for rows, block in self], axis=0)

    def grams(self, weights: Floats) -> Floats:
        grams = None
        for rows, block in self:
            if grams is None:
                grams = np.zeros((len(weights), len(block), len(block)))
            for gram, roots in zip(grams, np.sqrt(weights[:, rows]), strict=True):
                scaled = block * roots
                gram += scaled @ scaled.T
        assert grams is not None
        return grams


class Descent:
    """Lowers ``weights @ family.losses + penalties @ w**2``, with a row of w per sum.

    Slopes and curvatures are all halved, as in least squares.
    """

    def __init__(
        self, family: Family, columns: Columns, y: Floats, weights: Floats, w: Floats
    ) -> None:
        self.family, self.columns, self.y, self.weights = family, columns, y, weights
        sums = columns.sums(w)
        self._arrive(w, sums, self._loss(sums))
        self.renew()

    def _loss(self, sums: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weights @ self.family.losses(self.y, sums))

    def _arrive(self, w: Floats, sums: Floats, loss: float) -> None:
        self.w, self.sums, self.loss = w, sums, loss
        self.pulls, self.curvatures = self.family.slopes(self.y, sums)

    def renew(self) -> None:
        """Measure the curvature here. It serves until the next call."""
        self.bends = self.weights * self.curvatures
        self.grams = self.columns.grams(self.bends)

    def penalise(self, penalties: Floats) -> None:
        """Set the penalties, and the ``roots`` of each sum's inverse curvature."""
        self.penalties, self.roots = penalties, np.empty_like(self.grams)
        shares = np.where(penalties, _DAMPING * len(penalties), _DAMPING_WHEN_FREE)
        shares[0] = _DAMPING if len(self.w) == 1 else _DAMPING_WHEN_FREE
        self._damped = penalties + shares * np.einsum("kii->ki", self.grams) + 1e-300
        for root, gram, own in zip(self.roots, self.grams, self._damped, strict=True):
            root[:] = inverse_root(gram + np.diag(own))

    @property
    def value(self) -> float:
        return self.loss + float(np.sum(self.w**2 @ self.penalties))

    def gradient(self) -> Floats:
        return self.columns.totals(self.weights * self.pulls) - self.penalties * self.w

    def _solve(self, vectors: Floats) -> Floats:
        return (self.roots @ (self.roots.mT @ vectors[..., None]))[..., 0]

    def _bend(self, direction: Floats) -> Floats:
        total = self._damped * direction
        for rows, block in self.columns:
            here = self.sums[:, rows], self.curvatures[:, rows]
            changes = self.family.bend(*here, direction @ block)
            total += changes * self.weights[rows] @ block.T
        return total

    def newton_step(self) -> Floats:
        """Return it by conjugate gradients, which mend a rough or stale curvature."""
        rest = self.gradient()
        direction = self._solve(rest)
        if self.family.is_quadratic:
            return direction
        step = np.zeros_like(direction)
        first = size = np.vdot(rest, direction)
        for _ in range(_MAX_CONJUGATE_STEPS):
            bent = self._bend(direction)
            if not (curvature := np.vdot(direction, bent)) > 0:
                break
            step += size / curvature * direction
            rest -= size / curvature * bent
            solved = self._solve(rest)
            earlier, size = size, np.vdot(rest, solved)
            if size < 1e-3 * first:
                break
            direction = solved + size / earlier * direction
        return step

    def advance(self, step: Floats) -> float:
        """Take as much of a step as lowers the objective, and return the gain."""
        moves, before = self.columns.sums(step), self.value
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            w, sums = self.w + length * step, self.sums + length * moves
            loss = self._loss(sums)
            after = loss + np.sum(w**2 @ self.penalties)
            if after <= before * (1 + 1e-15) or self.family.is_quadratic:
                self._arrive(w, sums, loss)
                return float(before - after)
        return 0.0

    def settle(self, tolerance: float, max_steps: int) -> None:
        """Take Newton's steps while they gain this share of the objective."""
        for _ in range(max_steps):
            gain = self.advance(self.newton_step())
            if self.family.is_quadratic or gain <= tolerance * self.value:
                return
            if gain > 0.1 * self.value:
                self.renew()
                self.penalise(self.penalties)


def descend(
    family: Family, columns: Columns, y: Floats, weights: Floats, w: Floats | None
) -> Descent:
    """Start at these weights or, without any that do better, at the best constant."""
    width = len(next(iter(columns))[1])
    constant = np.outer(family.constant(y, weights), np.eye(1, width))
    if w is not None:
        w = w.reshape(constant.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = [
                weights @ family.losses(y, columns.sums(a)) for a in (w, constant)
            ]
        if losses[0] < losses[1]:
            return Descent(family, columns, y, weights, w)
    return Descent(family, columns, y, weights, constant)
