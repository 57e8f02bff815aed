"""The one problem that both estimators pose."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from skde._utils import EPSILON, Floats, Ints, Mask, blocks
from skde._weights._constraints import Constraint
from skde._weights._linalg import triangle
from skde.losses import Loss, RowLoss

CACHED_VALUES = 2**15
_VALUES_AT_ONCE = 2**21


class Design(Protocol):
    """A matrix that hands out its rows on request, as an array does."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice | Ints | Mask, /) -> Floats: ...


@dataclass(frozen=True)
class Problem:
    """Minimise ``loss(y, design @ w) + penalty @ w**2`` under ``constraint``.

    ``design`` has shape (n_rows, n_weights), with an axis of classes between the
    two for multiclass losses. ``start`` is a rough answer, found under another
    loss, around which to look.
    """

    design: Design
    y: NDArray[Any]
    sample_weight: Floats
    loss: Loss
    constraint: Constraint
    penalty: Floats | None = None
    start: Floats | None = None

    @property
    def n_weights(self) -> int:
        return self.design.shape[-1]

    def take(self, rows: Ints | Mask) -> Self:
        """Return the problem on some of the rows, with the same total weight."""
        weights = self.sample_weight[rows]
        return replace(
            self,
            design=self.design[rows],
            y=self.y[rows],
            sample_weight=weights * (self.sample_weight.sum() / weights.sum()),
        )

    def sample(self, size: int) -> Self:
        """Return the problem on at most ``size`` rows, the same on every call."""
        if len(self.y) <= size:
            return self
        rows = np.random.default_rng(0).choice(len(self.y), size, replace=False)
        return self.take(np.sort(rows))

    def simplified(self) -> Self:
        """Return an equal problem whose loss offers as much structure as it can."""
        if (loss := self.loss.regression_form) is self.loss:
            return self
        design, y, weights = self.loss.as_regression(
            self.design[:], self.y, self.sample_weight
        )
        return replace(self, design=design, y=y, sample_weight=weights, loss=loss)

    def residuals(self, w: Floats) -> Floats:
        size = _VALUES_AT_ONCE // self.n_weights
        fitted = [self.design[rows] @ w for rows in blocks(len(self.y), size)]
        return self.y - np.concatenate(fitted)

    def losses(self, candidates: Floats) -> Floats:
        """Return the loss of each row of weights, without the penalty."""
        y, weights, loss = self.y, self.sample_weight, self.loss
        if isinstance(loss, RowLoss):
            size = CACHED_VALUES // max(len(candidates), 8)
            return np.sum(
                [
                    loss.evaluate(
                        y[rows], candidates @ self.design[rows].T, weights[rows]
                    )
                    for rows in blocks(len(y), size)
                ],
                axis=0,
            )
        design = self.design[:]
        flat, shape = design.reshape(-1, self.n_weights), design.shape[:-1]
        # Each pass reads the whole design, so even a large one serves a few candidates.
        size = max(
            _VALUES_AT_ONCE // len(flat), min(4 * _VALUES_AT_ONCE // len(flat), 8)
        )
        return np.concatenate(
            [
                loss.evaluate(
                    y, (candidates[some] @ flat.T).reshape(-1, *shape), weights
                )
                for some in blocks(len(candidates), size)
            ]
        )

    def penalties(self, candidates: Floats) -> Floats | float:
        return 0.0 if self.penalty is None else candidates**2 @ self.penalty

    def objective(self, candidates: Floats) -> Floats:
        return self.losses(candidates) + self.penalties(candidates)

    @cached_property
    def compressed(self) -> tuple[Floats, Floats, float]:
        """``R, b, c`` with penalised squared error ``|R @ w - b|**2 + c``."""
        n_weights = self.n_weights
        factor: Floats = np.empty((0, n_weights + 1))
        if self.penalty is not None:
            factor = np.diag(np.sqrt(np.append(self.penalty, 0)))[:-1]
        for rows in blocks(
            len(self.y), max(CACHED_VALUES // n_weights, 12 * n_weights)
        ):
            design, y = self.constraint.residual_form(self.design[rows], self.y[rows])
            stacked = np.empty((len(y) + len(factor), n_weights + 1), order="F")
            block = stacked[: len(y)]
            block[:, :-1], block[:, -1] = design, y
            block *= np.sqrt(self.sample_weight[rows])[:, None]
            stacked[len(y) :] = factor
            factor = triangle(stacked)
        return factor[:-1, :-1], factor[:-1, -1], float(factor[-1, -1] ** 2)

    def least_squares(self) -> Floats:
        """Return the weights that would be best under squared error."""
        factor, target, _ = self.compressed
        return self.constraint.least_squares(factor, target)

    def rough_answer(self) -> Floats:
        return self.least_squares() if self.start is None else self.start

    def snap(self, w: Floats) -> Floats:
        """Give exactly zero to the weights that a solver left negligible."""
        every = slice(None, None, len(self.y) // 1000 + 1)
        design = self.design[every]
        if design.ndim == 2:
            design, _ = self.constraint.residual_form(design, self.y[every])
        sizes = np.linalg.norm(design.reshape(-1, self.n_weights), axis=0)
        rounding = 16 * EPSILON * float(np.linalg.norm(self.y[every]))
        return self.constraint.snap(w, sizes, rounding)
