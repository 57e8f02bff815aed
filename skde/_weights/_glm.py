"""A generalised linear model with a ridge penalty, fitted by Newton's method (IRLS)."""

from typing import Any, Self

import numpy as np

from skde._utils import Floats, Ints
from skde._weights._constraints import Constraint
from skde._weights._design import Design
from skde._weights._families import Family
from skde._weights._linalg import inverse_root, times_triangle, triangle, whitener

_MAX_HALVINGS = 40
_MAX_CONJUGATE_STEPS = 25
#: The Hessian's diagonal is raised by these shares, so that twin columns can be solved
#: for. The second keeps coefficients with no penalty from drifting.
_DAMPING, _DAMPING_WHEN_FREE = 1e-15, 1e-10
#: One less a leverage is not known more finely than this.
LEAST_COMPLEMENT = 1e-11
#: A Hessian that takes more multiplications than this is measured in single precision,
#: unless a variance inflation factor above the limit would cost it most of its digits.
_COSTLY, _MAX_INFLATION = 4 * 10**6, 1e4
#: For classes, it is then kept until the rows' weights in it change by this share.
#: Under a deviance, a few large claims' leverages could change far more than that.
_STALE = 0.05


class PenalizedGLM:
    """Minimises ``weights @ family.losses(y, eta) + penalties @ coef**2``.

    ``coef`` has a row for each linear predictor in ``eta``, with the intercept first.
    ``eta`` includes any offset. Derivatives are halved, as in least squares. With
    several linear predictors, the Hessian that is factorised is block diagonal.

    A large Hessian is measured in single precision. The gradient never is, so the
    optimum is the same.
    """

    def __init__(
        self,
        family: Family,
        design: Design,
        y: Floats,
        weights: Floats,
        start: Floats | None = None,
        offset: Floats | float = 0.0,
        may_round: bool = True,
        hessian: tuple[Floats, Floats] | None = None,
    ) -> None:
        """Start from these coefficients, unless the best constant does better.

        ``hessian`` has the rows' weights and the Gram matrices, if they are known to
        single precision.
        """
        self.family, self.design, self.y, self.weights = family, design, y, weights
        intercepts = family.intercepts(y, weights, offset)
        width = (
            len(next(iter(design))[1])
            if start is None
            else start.size // len(intercepts)
        )
        options: list[tuple[Floats, Floats]] = [
            (intercepts * np.eye(1, width), intercepts.repeat(len(y), 1) + offset)
        ]
        if start is not None:
            start = start.reshape(-1, width)
            options.append((start, design.predict(start) + offset))
        self._move(*min(((*o, self._loss(o[1])) for o in options), key=lambda o: o[2]))
        # Single precision also has a narrower range.
        self._whitened: Floats | None = None
        self.may_round = may_round and 1e-15 < self.curvature.mean() < 1e15
        self._is_costly = hessian is not None or self.eta.size * width**2 > _COSTLY
        if hessian is None:
            self._measure_hessian()
        else:
            self.hessian_weights, self.grams = hessian

    @property
    def is_single(self) -> bool:
        return self.may_round and self._is_costly

    @property
    def rounded(self) -> Design:
        """The design in the precision of the Hessian."""
        return self.design.single if self.is_single else self.design

    def _loss(self, eta: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weights @ self.family.losses(self.y, eta))

    def _move(self, coef: Floats, eta: Floats, loss: float) -> None:
        self.coef, self.eta, self.loss = coef, eta, loss
        self.score, self.curvature = self.family.derivatives(self.y, eta)

    def _measure_hessian(self) -> None:
        self.hessian_weights = self.weights * self.curvature
        self.grams = self.rounded.grams(self.hessian_weights)

    def penalize(self, penalties: Floats) -> Self:
        """Set the penalties, and ``roots``: an inverse Hessian is ``root @ root.T``."""
        self.penalties, self._whitened = penalties, None
        kind: Any = np.float32 if self.is_single else np.float64
        self._roots = roots = self.grams.astype(kind)
        shares = np.where(penalties, _DAMPING * len(penalties), _DAMPING_WHEN_FREE)
        shares[0] = _DAMPING if len(self.coef) == 1 else _DAMPING_WHEN_FREE
        self._damped = penalties + shares * np.einsum("kii->ki", self.grams) + 1e-300
        try:
            for hessian, own in zip(roots, self._damped, strict=True):
                hessian.flat[:: len(own) + 1] += own.clip(0, np.finfo(kind).max / 2)
                hessian[:] = inverse_root(hessian)
            self.roots = roots.astype(np.float64, copy=False)
            if not self.is_single or self._has_digits():
                return self
        except np.linalg.LinAlgError:
            if not self.is_single:
                raise
        self.may_round = False
        self._measure_hessian()
        return self.penalize(penalties)

    def _has_digits(self) -> bool:
        """Tell whether single precision resolves the covariance and the leverages."""
        diagonals = np.einsum("kii->ki", self.grams)
        inflation = diagonals * np.vecdot(self.roots, self.roots)
        # A term that rests on one row gives it a leverage with these odds.
        row, least = diagonals[:, 0].max() / len(self.y), self.penalties[1:].min()
        return bool(inflation.max() < _MAX_INFLATION and row < _MAX_INFLATION * least)

    def retarget(self, y: Floats) -> Self:
        """Go on with other targets, for which the Hessian is taken to be the same."""
        self.y = y
        self._move(self.coef, self.eta, self._loss(self.eta))
        return self

    def refresh(self) -> None:
        """Measure the Hessian here. A stale one serves for steps, not for leverages."""
        change = np.abs(self.weights * self.curvature - self.hessian_weights).sum()
        allowed = _STALE * (self.is_single and self.family.is_for_classes)
        if change > allowed * self.hessian_weights.sum():
            self._measure_hessian()
            self.penalize(self.penalties)

    @property
    def objective(self) -> float:
        return self.loss + float(np.sum(self.coef**2 @ self.penalties))

    def descent(self) -> Floats:
        """Return minus the gradient."""
        totals = self.design.totals(self.weights * self.score)
        return totals - self.penalties * self.coef

    def _precondition(self, vectors: Floats) -> Floats:
        length = np.linalg.norm(vectors) or 1.0
        roots, vectors = self._roots, (vectors / length).astype(self._roots.dtype)
        return length * (roots @ (roots.mT @ vectors[..., None]))[..., 0]

    def _hessian_product(self, direction: Floats) -> Floats:
        total = self._damped * direction
        # At length one, nothing underflows in single precision.
        length = np.linalg.norm(direction) or 1.0
        for rows, block in self.rounded:
            here = self.y[rows], (self.score[:, rows], self.curvature[:, rows])
            moves = (direction / length).astype(block.dtype) @ block
            changes = self.family.hessian_product(*here, moves) * self.weights[rows]
            total += length * (changes.astype(block.dtype) @ block.T)
        return total

    def _newton_step(self, constraint: Constraint | None) -> Floats:
        """Return it by conjugate gradients, which mend a rough or stale Hessian."""
        rest = self.descent()
        if constraint is not None:
            factor = np.linalg.inv(self.roots[0])
            target = factor @ self.coef[0] + rest[0] @ self.roots[0]
            return constraint.least_squares(factor, target) - self.coef
        direction = self._precondition(rest)
        if self.family.is_quadratic:
            return direction
        step = np.zeros_like(direction)
        first = size = np.vdot(rest, direction)
        for _ in range(_MAX_CONJUGATE_STEPS):
            product = self._hessian_product(direction)
            if not (curvature := np.vdot(direction, product)) > 0:
                break
            step += size / curvature * direction
            rest -= size / curvature * product
            solved = self._precondition(rest)
            earlier, size = size, np.vdot(rest, solved)
            if size < 1e-3 * first:
                break
            direction = solved + size / earlier * direction
        return step

    def line_search(self, step: Floats) -> float:
        """Take as much of a step as lowers the objective, and return the gain."""
        moves, before = self.design.predict(step), self.objective
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            coef, eta = self.coef + length * step, self.eta + length * moves
            loss = self._loss(eta)
            after = loss + np.sum(coef**2 @ self.penalties)
            if after <= before * (1 + 1e-15) or self.family.is_quadratic:
                self._move(coef, eta, loss)
                return float(before - after)
        return 0.0

    def iterate(
        self, tolerance: float, max_steps: int, constraint: Constraint | None = None
    ) -> None:
        """Take Newton's steps while they gain this share of the objective."""
        for _ in range(max_steps):
            gain = self.line_search(self._newton_step(constraint))
            # What least squares has left to gain is owed to rounding alone.
            left = 1e-4 * self.is_single if self.family.is_quadratic else 1
            if left * gain <= tolerance * self.objective:
                return
            if gain > 0.1 * self.objective or constraint is not None:
                self.refresh()

    def fit(self, penalties: Floats) -> Self:
        """Converge, and leave the Hessian at the optimum."""
        least = penalties[1:].min(initial=np.inf)
        if self.family.is_quadratic and least <= 1e-8 * self.grams[0].diagonal().max():
            self._solve_by_qr(penalties)
        else:
            self.penalize(penalties).iterate(1e-5 if self.is_single else 1e-7, 50)
            self.refresh()
        return self

    def _solve_by_qr(self, penalties: Floats) -> None:
        """A Gram matrix cannot resolve the tiny penalties that noiseless data need."""
        matrix, self.may_round, self._whitened = self.design.matrix(), False, None
        weighted = matrix * np.sqrt(self.weights)[:, None]
        stacked = np.vstack([weighted, np.diag(np.sqrt(penalties))])
        first = whitener(triangle(stacked))
        nearly = stacked @ first
        root = first @ inverse_root(nearly.T @ nearly)
        self.penalties, self.roots, whitened = penalties, root[None], matrix @ root
        self._roots = self.roots
        step = self.weights * self.score @ whitened - penalties * self.coef @ root
        eta = self.eta + step @ whitened.T
        self._move(self.coef + step @ root.T, eta, self._loss(eta))

    @property
    def edf(self) -> Floats:
        """The effective degrees of freedom of each column but the intercept."""
        shrinkage = (self.penalties * np.vecdot(self.roots, self.roots))[:, 1:]
        return self.family.identified * np.maximum(1 - shrinkage, 1e-12).sum(axis=0)

    def whitened(self, k: int = 0) -> Floats:
        """Return the design in the basis where a predictor's Hessian is identity."""
        parts = [self._whiten(block, k) for _, block in self.rounded]
        return np.vstack(parts) if parts[1:] else parts[0]

    def _whiten(self, block: Floats, k: int) -> Floats:
        if self._whitened is not None:
            return self._whitened
        if self.is_single:
            return times_triangle(block.T, self.roots[k])
        return block.T @ self.roots[k]

    def leverages(self, whitened: Floats, k: int = 0) -> Floats:
        found = self.hessian_weights[k] * np.einsum("ij,ij->i", whitened, whitened)
        return np.minimum(found, 1 - LEAST_COMPLEMENT)

    def optimism(self, units: Ints) -> Floats:
        """Return what each row's own unit adds to ``eta``. No unit may span two blocks.

        That is one Newton step without the unit: approximate leave-one-out (Rad and
        Maleki, 2020), which is exact for least squares.
        """
        residuals = self.score / (self.curvature + 1e-300)
        errors = np.empty_like(residuals)
        for rows, block in self.rounded:
            for k in range(len(self.roots)):
                own = self.hessian_weights[k, rows], units[rows], residuals[k, rows]
                errors[k, rows] = _left_out(whitened := self._whiten(block, k), *own)
        if len(whitened) == errors.size:
            self._whitened = whitened
        return errors - residuals


def _left_out(
    whitened: Floats, weights: Floats, units: Ints, residuals: Floats
) -> Floats:
    """Return each row's residual from the least-squares fit without its unit."""
    sizes, leverages = (
        np.bincount(units),
        weights * np.einsum("ij,ij->i", whitened, whitened),
    )
    errors = residuals / np.maximum(1 - leverages, LEAST_COMPLEMENT)
    order, n_axes = units.argsort(kind="stable"), whitened.shape[1]
    for size in np.unique(sizes[sizes > 1]):
        rows = order[sizes[units[order]] == size].reshape(-1, size)
        own, misses = whitened[rows].astype(float), residuals[rows][..., None]
        weighted = (own * weights[rows][..., None]).mT
        # Woodbury's identity gives two forms, of which the smaller is solved.
        identity = (1 + LEAST_COMPLEMENT) * np.eye(min(size, n_axes))
        if size <= n_axes:
            misses = np.linalg.solve(identity - own @ weighted, misses)
        else:
            inner = np.linalg.solve(identity - weighted @ own, weighted @ misses)
            misses = misses + own @ inner
        errors[rows] = misses[..., 0]
    return errors
