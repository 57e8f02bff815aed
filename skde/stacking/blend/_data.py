"""Members' predictions and their target, posed as a problem in the weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skde._utils import Floats, Ints, Mask, robust_scale, weighted_quantile
from skde._weights import (
    LEAST_SQUARES,
    LOG_LOSS,
    MEDIAN,
    Constraint,
    Convex,
    Method,
    NonNegative,
    Prober,
    Problem,
)
from skde.stacking.blend._calibration import count_rows
from skde.stacking.blend._floor import floored

CONSTRAINTS = ("convex", "nonnegative", "ridge", "free")
_MAX_PILOT_ROWS = 20_000


class Choice(NamedTuple):
    """The settings that cross-fitting may choose, once they are settled."""

    constraint: str
    alpha: float = 0.0
    shrinkage: float = 0.0


@dataclass(frozen=True)
class BlendData:
    """Members' predictions, with the members on the last axis, and their target.

    A *mix* is an intercept followed by one weight per member.
    """

    predictions: Floats
    y: NDArray[Any]
    weights: Floats
    method: Method
    is_classification: bool
    groups: Ints | None = None
    #: What to predict in place of zero or less, if the loss forbids that.
    floor: float | None = None
    #: How many rows of evidence speak for equal weights beforehand.
    prior_rows: float = 0.0
    #: Whether weights go halfway to those of log loss, which follow noise less.
    averages_with_log_loss: bool = False

    @property
    def n_members(self) -> int:
        return self.predictions.shape[-1]

    def take(self, rows: Mask) -> Self:
        return replace(
            self,
            predictions=self.predictions[rows],
            y=self.y[rows],
            weights=self.weights[rows] / self.weights[rows].sum(),
            groups=None if self.groups is None else self.groups[rows],
            method=self.method.take(rows),
        )

    def select(self, members: Ints) -> Self:
        if len(members) == self.n_members:
            return self
        return replace(self, predictions=self.predictions[..., members])

    def _problem(self, design: Floats, limits: Constraint) -> Problem:
        return Problem(design, self.y, self.weights, self.method.loss, limits)

    def residual_scale(self) -> float:
        """Return the robust scale of the least-absolute-error blend's residuals."""
        pilot = self._problem(self.predictions, Convex(False)).sample(_MAX_PILOT_ROWS)
        return robust_scale(pilot.residuals(MEDIAN.solve(pilot)), pilot.sample_weight)

    def predict(self, mix: Floats) -> Floats:
        return floored(self.predictions @ mix[1:] + mix[0], self.floor)

    def loss(self, mix: Floats) -> float:
        """Return the value on which choices are made, the same for any form of loss."""
        loss = self.method.for_weights().loss
        return loss.evaluate(self.y, self.predict(mix)[None], self.weights)[0]

    def rate(self, prediction: Floats) -> float:
        """Return the value that users see."""
        return self.method.rate_predictions(self.y, prediction, self.weights)

    def _least_loss(self, method: Method) -> float:
        """Return the loss of perfect predictions."""
        n_classes = self.predictions.shape[1] if self.predictions.ndim == 3 else 2
        y, weights = self.y, self.weights
        prober = Prober(y, weights, n_classes if self.is_classification else None)
        perfect = prober.with_labels(y) if self.is_classification else y
        return prober.rate(method.loss, perfect)

    def is_score(self) -> bool:
        """Tell whether the loss is minus a score, and so negative at its best."""
        best = np.array([self._least_loss(self.method)])
        return bool(self.method.report(best, self.y, self.weights)[0] < -1e-9)

    def plain_losses(self) -> Floats:
        """Return the loss of each member, and then of their mean."""
        n_members = self.n_members
        mixes = np.vstack([np.eye(n_members), np.full(n_members, 1 / n_members)])
        return self.method.rate(self._problem(self.predictions, Constraint()), mixes)

    @cached_property
    def _originals(self) -> Ints:
        """For each member, the first member that predicts the same, to rounding."""
        columns = self.predictions.reshape(-1, self.n_members)
        few = columns[:: len(columns) // 64 + 1]
        originals = np.arange(self.n_members)
        tolerances = 1e-11 * np.ptp(few, axis=0) + 1e-15 * np.abs(few).max(axis=0)
        # One row rules out nearly every pair.
        is_close = np.abs(few[-1] - few[-1, :, None]) <= tolerances[:, None]
        for member, other in zip(*is_close.nonzero(), strict=True):
            if other < member == originals[member] and all(
                np.abs(rows[:, other] - rows[:, member]).max() <= tolerances[member]
                for rows in (few, columns)
            ):
                originals[member] = originals[other]
        return originals

    def pose(self, choice: Choice) -> tuple[Problem, Callable[[Floats], Floats]]:
        """Return the problem to solve, and the map from its weights to a mix."""
        # Duplicates are fitted as one and share its weight, or any split would do.
        distinct, owners, counts = np.unique(
            self._originals, return_inverse=True, return_counts=True
        )
        design = self.predictions
        if len(distinct) < self.n_members:
            design = design[..., distinct]
        method, constraint = self.method.for_weights(), choice.constraint
        has_intercept = constraint != "convex" or self.method.level is not None
        centres = np.zeros(len(distinct))
        if constraint != "convex":
            # Counted from a row, a constant member centres to exactly zero.
            centres = design[0] + self.weights @ (design - design[0])
        if has_intercept:
            design = np.column_stack([np.ones(len(design)), design - centres])
        origin = self._convex_mix if constraint == "ridge" else 0.0

        def to_mix(w: Floats) -> Floats:
            weights = w[int(has_intercept) :]
            intercept = w[0] - weights @ centres if has_intercept else 0.0
            return origin + np.r_[intercept, (weights / counts)[owners]]

        limits = {
            "convex": Convex(has_intercept),
            "nonnegative": NonNegative(intercept=True),
        }.get(constraint, Constraint())
        problem = self._problem(design, limits)
        if constraint == "ridge":
            penalty = np.r_[0, choice.alpha * self._penalties()[distinct]]
            offset = self.predict(self._convex_mix)[:, None]
            problem = replace(problem, penalty=penalty, offset=offset)
        problem = method.prepare(problem)
        if self.prior_rows:
            total = self.prior_rows / count_rows(self.weights)
            problem = method.with_prior(problem, total * counts / self.n_members)
        return problem, to_mix

    def solve(self, choice: Choice) -> Floats:
        """Return the best mix, under a loss with a solver."""
        problem, to_mix = self.pose(choice)
        return to_mix(self.method.for_weights().solve(problem))

    @cached_property
    def _convex_mix(self) -> Floats:
        """The solver's convex mix, under the usual loss if this one has no solver."""
        data = self
        if not self.method.has_solver:
            usual = LOG_LOSS if self.is_classification else LEAST_SQUARES
            data = replace(self, method=usual)
        return data.solve(Choice("convex"))

    def _penalties(self) -> Floats:
        """Return the cost of moving each weight by one: a row of its member's errors.

        So a poor member moves less, and the units of the target do not matter.
        """
        errors = np.column_stack([self.y, self.predictions - self.y[:, None]])
        variances = self.weights @ (errors - self.weights @ errors) ** 2
        variances = np.maximum(variances[1:], 1e-12 * variances[0] or 1.0)
        # What a unit of squared error is worth under this loss.
        squared = self.weights @ (self.y - self.predict(self._convex_mix)) ** 2
        least = self._least_loss(self.method.for_weights())
        excess = abs(self.loss(self._convex_mix) - least)
        rate = excess / squared if squared and 0 < excess < np.inf else 1.0
        return rate * variances / count_rows(self.weights)

    def shrink(self, mix: Floats, shrinkage: float) -> Floats:
        """Pull a mix towards the plain mean."""
        if self.averages_with_log_loss:
            mix = (mix + self._convex_mix) / 2
        if shrinkage == 0:
            return mix
        shrunk = np.r_[0, (1 - shrinkage) * mix[1:] + shrinkage / self.n_members]
        if (level := self.method.level) is not None:
            residuals = self.y - self.predict(shrunk)
            shrunk[0] = weighted_quantile(residuals, self.weights, level)
        elif mix[0]:
            # The intercept keeps the mean prediction where it was.
            means = self.weights @ self.predictions
            shrunk[0] = mix[0] + means @ (mix - shrunk)[1:]
        return shrunk
