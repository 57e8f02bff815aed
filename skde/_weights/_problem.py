"""The one problem that both estimators pose."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skde._utils import EPSILON, Floats, Ints, Mask, blocks
from skde._weights._constraints import Constraint
from skde._weights._linalg import triangle
from skde.losses import Loss, SmoothLoss
from skde.losses._links import IDENTITY, Link

CACHED_VALUES = 2**15
VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Problem:
    """Minimise ``loss(y, link.inverse(A @ w)) + penalty @ w**2`` under ``constraint``.

    The design ``A`` is ``expand(X)``, built only for the rows in use. It has shape
    (n_rows, n_weights), with an axis of classes between the two for multiclass
    losses. ``start`` is a rough answer, found under another loss.
    """

    X: Floats
    y: NDArray[Any]
    sample_weight: Floats
    loss: Loss
    constraint: Constraint
    penalty: Floats | None = None
    start: Floats | None = None
    link: Link = IDENTITY
    expand: Callable[[Floats], Floats] = np.asarray
    #: Whether the loss may be added up over blocks of rows, which fit in the cache.
    by_blocks: bool = False

    def design(self, rows: slice | Ints | Mask = slice(None)) -> Floats:
        return self.expand(self.X[rows])

    @cached_property
    def n_weights(self) -> int:
        return self.design(slice(1)).shape[-1]

    @property
    def is_small(self) -> bool:
        """Whether a search can be relied on: up to 20 weights and an intercept."""
        return self.n_weights <= 21

    @property
    def is_free(self) -> bool:
        return not len(self.constraint.inequalities(self.n_weights))

    def stored(self) -> Self:
        """Return the same problem, with its design built once and for all."""
        return replace(self, X=self.design(), expand=np.asarray)

    def take(self, rows: Ints | Mask) -> Self:
        """Return the problem on some of the rows, with the same total weight."""
        weights = self.sample_weight[rows]
        weights = weights * (self.sample_weight.sum() / weights.sum())
        return replace(self, X=self.X[rows], y=self.y[rows], sample_weight=weights)

    def sample(self, size: int) -> Self:
        """Return the problem on at most ``size`` rows, the same on every call."""
        if len(self.y) <= size:
            return self
        rows = np.random.default_rng(0).choice(len(self.y), size, replace=False)
        return self.take(np.sort(rows))

    def _sums(self, w: Floats) -> Floats:
        parts = blocks(len(self.y), VALUES_AT_ONCE // self.n_weights)
        return np.concatenate([self.design(rows) @ w for rows in parts])

    def predictions(self, w: Floats) -> Floats:
        return self.link.inverse(self._sums(w))

    def residuals(self, w: Floats) -> Floats:
        return self.y - self.predictions(w)

    def reweighted(self, loss: SmoothLoss, w: Floats) -> Self:
        """Return the data whose :meth:`least_squares` is Newton's step from ``w``."""
        sums = self._sums(w)
        slope, curvature = loss.derivatives(self.y, self.link.inverse(sums))
        first, second = self.link.derivatives(sums)
        curvature = curvature * first**2
        # A link can bend the loss downwards, where Newton's step would climb.
        curvature = np.maximum(curvature + slope * second, 1e-3 * curvature)
        return replace(
            self,
            y=sums - slope * first / curvature,
            sample_weight=self.sample_weight * curvature / 2,
            link=IDENTITY,
        )

    def _losses(self, candidates: Floats, rows: slice) -> Floats:
        design = self.design(rows)
        sums = candidates @ design.reshape(-1, self.n_weights).T
        predictions = self.link.inverse(sums.reshape(-1, *design.shape[:-1]))
        return self.loss.evaluate(self.y[rows], predictions, self.sample_weight[rows])

    def losses(self, candidates: Floats) -> Floats:
        """Return the loss of each row of weights, without the penalty."""
        if self.by_blocks:
            parts = blocks(len(self.y), CACHED_VALUES // max(len(candidates), 8))
            return np.sum([self._losses(candidates, rows) for rows in parts], axis=0)
        # Each pass reads the whole design, so even a large one serves a few candidates.
        n_values = math.prod(self.X.shape[:-1])
        size = max(VALUES_AT_ONCE // n_values, min(4 * VALUES_AT_ONCE // n_values, 8))
        parts = blocks(len(candidates), size)
        return np.concatenate([self._losses(candidates[p], slice(None)) for p in parts])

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
        size = max(CACHED_VALUES // n_weights, 12 * n_weights)
        for rows in blocks(len(self.y), size):
            design, y = self.constraint.residual_form(self.design(rows), self.y[rows])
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
        design = self.design(every)
        if design.ndim == 2:
            design, _ = self.constraint.residual_form(design, self.y[every])
        sizes = np.linalg.norm(design.reshape(-1, self.n_weights), axis=0)
        rounding = 16 * EPSILON * float(np.linalg.norm(self.y[every]))
        return self.constraint.snap(w, sizes, rounding)
