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
from skde._weights._design import Design
from skde._weights._linalg import triangle
from skde.losses import Loss, SmoothLoss
from skde.losses._links import IDENTITY, Link

CACHED_VALUES = 2**15
VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Problem:
    """Minimise ``loss(y, link.inverse(A @ w)) + penalty @ w**2`` under ``constraint``.

    The design ``A`` is ``expand(X)``, built only for the rows in use. It has shape
    (n_rows, n_weights), with an axis of classes between the two for a multiclass
    blend. Under several linear predictors, ``w`` holds their weights in turn.
    ``start`` is a rough answer, found under another loss.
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
    #: What is added to ``A @ w``, with a column for each linear predictor.
    offset: Floats | None = None

    @cached_property
    def shifted_y(self) -> Floats:
        """What ``A @ w`` is to meet, under the identity link."""
        return self.y if self.offset is None else self.y - self.offset[:, 0]

    def offsets(self, rows: slice = slice(None)) -> Floats | float:
        """Return them with a row for each linear predictor."""
        return 0.0 if self.offset is None else self.offset[rows].T

    def design(self, rows: slice | Ints | Mask = slice(None)) -> Floats:
        return self.expand(self.X[rows])

    @cached_property
    def n_weights(self) -> int:
        return self.design(slice(1)).shape[-1] * self.link.n_predictors

    @property
    def is_small(self) -> bool:
        """Whether a search can be relied on: up to 20 weights and an intercept."""
        return self.n_weights <= 21

    @property
    def is_free(self) -> bool:
        return self.constraint.is_free

    def stored(self) -> Self:
        """Return the same problem, with its design built once and for all."""
        return replace(self, X=self.design(), expand=np.asarray)

    def take(self, rows: Ints | Mask) -> Self:
        """Return the problem on some of the rows, with the same total weight."""
        weights = self.sample_weight[rows]
        weights = weights * (self.sample_weight.sum() / weights.sum())
        X, offset = self.X[rows], None if self.offset is None else self.offset[rows]
        return replace(self, X=X, y=self.y[rows], sample_weight=weights, offset=offset)

    def sample(self, size: int) -> Self:
        """Return the problem on at most ``size`` rows, the same on every call.

        A metric on groups keeps all its rows, so that it sees no group in part.
        """
        if len(self.y) <= size or self.loss.row_groups is not None:
            return self
        rows = np.random.default_rng(0).choice(len(self.y), size, replace=False)
        return self.take(np.sort(rows))

    def blocked_design(self) -> Design:
        width = self.n_weights // self.link.n_predictors
        parts = blocks(len(self.y), VALUES_AT_ONCE // width)
        return Design(lambda rows: self.design(rows).T, parts, len(self.y) * width)

    def _predict(self, candidates: Floats, rows: slice) -> Floats:
        design, n_predictors = self.design(rows), self.link.n_predictors
        width = design.shape[-1]
        eta = candidates.reshape(-1, width) @ design.reshape(-1, width).T
        if self.offset is not None:
            eta += np.tile(self.offsets(rows), (len(candidates), 1))
        if n_predictors > 1:
            return self.link.inverse(eta.reshape(len(candidates), n_predictors, -1).mT)
        return self.link.inverse(eta.reshape(-1, *design.shape[:-1]))

    def predictions(self, w: Floats) -> Floats:
        parts = blocks(len(self.y), VALUES_AT_ONCE // self.n_weights)
        return np.concatenate([self._predict(w[None], rows)[0] for rows in parts])

    def residuals(self, w: Floats) -> Floats:
        return self.y - self.predictions(w)

    def reweighted(self, loss: SmoothLoss, w: Floats) -> Self:
        """Return the data whose :meth:`least_squares` is Newton's step from ``w``."""
        predictions = self.predictions(w)
        slope, curvature = loss.derivatives(self.y, predictions)
        weights = self.sample_weight * curvature / 2
        return replace(self, y=predictions - slope / curvature, sample_weight=weights)

    def _losses(self, candidates: Floats, rows: slice) -> Floats:
        predictions = self._predict(candidates, rows)
        return self.loss.evaluate(self.y[rows], predictions, self.sample_weight[rows])

    def losses(self, candidates: Floats) -> Floats:
        """Return the loss of each row of weights, without the penalty."""
        if self.by_blocks:
            parts = blocks(len(self.y), CACHED_VALUES // max(len(candidates), 8))
            return np.sum([self._losses(candidates, rows) for rows in parts], axis=0)
        # Each pass reads the whole design, so even a large one serves a few candidates.
        n_values = math.prod(self.X.shape[:-1]) * self.link.n_predictors
        size = max(
            2 * CACHED_VALUES // n_values, min(4 * VALUES_AT_ONCE // n_values, 8)
        )
        parts = blocks(len(candidates), size)
        return np.concatenate([self._losses(candidates[p], slice(None)) for p in parts])

    def penalties(self, candidates: Floats) -> Floats | float:
        return 0.0 if self.penalty is None else candidates**2 @ self.penalty

    def objective(self, candidates: Floats) -> Floats:
        return self.losses(candidates) + self.penalties(candidates)

    @cached_property
    def compressed(self) -> tuple[Floats, Floats, float]:
        """``R, b, c`` with penalised squared error ``|R @ w - b|**2 + c``."""
        factor = self._by_gram() if self._is_well_posed() else self._by_reflections()
        return factor[:-1, :-1], factor[:-1, -1], float(factor[-1, -1] ** 2)

    def _is_well_posed(self) -> bool:
        """Tell whether it is large, and so penalised that a Gram matrix will do."""
        if self.penalty is None or len(self.y) * self.n_weights < VALUES_AT_ONCE // 8:
            return False
        sample = self.design(slice(None, None, len(self.y) // 100 + 1))
        size = np.max(sample**2) * self.sample_weight.sum()
        return bool(self.penalty[1:].min(initial=np.inf) > 1e-8 * size)

    def _by_gram(self) -> Floats:
        """Square the condition number, for several times the speed."""
        assert self.penalty is not None
        gram = np.diag(np.append(self.penalty, 0))
        # Without its mean, the target keeps its digits. The intercept takes it back.
        mean = np.average(self.shifted_y, weights=self.sample_weight)
        for rows in blocks(len(self.y), VALUES_AT_ONCE // self.n_weights):
            design = self.design(rows).T
            block = np.vstack([design, self.shifted_y[rows] - mean * design[0]])
            block *= np.sqrt(self.sample_weight[rows])
            gram += block @ block.T
        gram[-1, -1] += 1e-300
        factor = np.linalg.cholesky(gram).T
        factor[:, -1] += mean * factor[:, 0]
        return factor

    def _by_reflections(self) -> Floats:
        n_weights = self.n_weights
        factor: Floats = np.empty((0, n_weights + 1))
        if self.penalty is not None:
            factor = np.diag(np.sqrt(np.append(self.penalty, 0)))[:-1]
        size = max(CACHED_VALUES // n_weights, 12 * n_weights)
        for rows in blocks(len(self.y), size):
            design, y = self.constraint.residual_form(
                self.design(rows), self.shifted_y[rows]
            )
            stacked = np.empty((len(y) + len(factor), n_weights + 1), order="F")
            block = stacked[: len(y)]
            block[:, :-1], block[:, -1] = design, y
            block *= np.sqrt(self.sample_weight[rows])[:, None]
            stacked[len(y) :] = factor
            factor = triangle(stacked)
        return factor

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
        sizes = np.linalg.norm(design.reshape(-1, design.shape[-1]), axis=0)
        rounding = 16 * EPSILON * float(np.linalg.norm(self.y[every]))
        return self.constraint.snap(w, sizes, rounding)
