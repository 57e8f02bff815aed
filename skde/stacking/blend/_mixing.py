"""Weights over members' predictions: constraint, shrinkage and cross-fitting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skde._utils import Floats, Ints, Mask, robust_scale, weighted_quantile
from skde._weights import (
    Constraint,
    Convex,
    NonNegative,
    Problem,
    SearchSettings,
    fit_weights,
    has_solver,
    solve,
)
from skde.losses import AbsoluteError, LogLoss, Loss

#: From the most constrained to the least.
CONSTRAINTS = ("convex", "nonnegative", "free")
_SHRINKAGES = np.linspace(0, 1, 11)
_N_FOLDS = 10
_CROSS_FIT_BUDGET = 60
_MAX_PILOT_ROWS = 20_000


@dataclass(frozen=True)
class Blend:
    """Members' predictions, with the members on the last axis, and their target.

    A *mix* is an intercept followed by one weight per member.
    """

    predictions: Floats
    y: NDArray[Any]
    sample_weight: Floats
    loss: Loss
    is_classification: bool

    @property
    def n_members(self) -> int:
        return self.predictions.shape[-1]

    def take(self, rows: Mask) -> Self:
        weights = self.sample_weight[rows]
        return replace(
            self,
            predictions=self.predictions[rows],
            y=self.y[rows],
            sample_weight=weights / weights.sum(),
        )

    def with_loss_scale(self) -> Self:
        """Give the loss the scale of the least-absolute-error blend's residuals."""
        if not self.loss.needs_scale:
            return self
        pilot = Problem(
            self.predictions, self.y, self.sample_weight, AbsoluteError(), Convex(False)
        ).sample(_MAX_PILOT_ROWS)
        scale = robust_scale(pilot.residuals(solve(pilot)), pilot.sample_weight)
        return replace(self, loss=self.loss.with_scale(scale))

    def predict(self, mix: Floats) -> Floats:
        return floored(self.predictions @ mix[1:] + mix[0], self.floor)

    @property
    def floor(self) -> float | None:
        """What to predict in place of zero or less, if the loss forbids that."""
        return (
            1e-6 * float(self.sample_weight @ self.y) if self.loss.needs_link else None
        )

    def rate(self, prediction: Floats) -> float:
        value = self.loss.evaluate(self.y, prediction[None], self.sample_weight)
        return float(self.loss.report(value, self.y, self.sample_weight)[0])

    def plain_losses(self) -> Floats:
        """Return the loss of each member, and then of their mean."""
        n_members = self.n_members
        mixes = np.vstack([np.eye(n_members), np.full(n_members, 1 / n_members)])
        y, weights = self.y, self.sample_weight
        problem = Problem(self.predictions, y, weights, self.loss, Constraint())
        return self.loss.report(problem.losses(mixes), y, weights)

    @cached_property
    def _twins(self) -> Ints:
        """For each member, the first member that predicts the same, to rounding."""
        columns = self.predictions.reshape(-1, self.n_members)
        few = columns[:: len(columns) // 64 + 1]
        twins = np.arange(self.n_members)
        tolerances = 1e-11 * np.ptp(few, axis=0) + 1e-15 * np.abs(few).max(axis=0)
        for member, tolerance in enumerate(tolerances):
            gaps = np.abs(few[:, :member] - few[:, [member]]).max(axis=0)
            for other in np.flatnonzero(gaps <= tolerance):
                if np.abs(columns[:, other] - columns[:, member]).max() <= tolerance:
                    twins[member] = twins[other]
                    break
        return twins

    def pose(self, constraint: str) -> tuple[Problem, Callable[[Floats], Floats]]:
        """Return the problem to solve, and the map from its weights to a mix."""
        # Twins are fitted as one and share its weight, or any split would do.
        distinct, owners, counts = np.unique(
            self._twins, return_inverse=True, return_counts=True
        )
        design = self.predictions
        if len(distinct) < self.n_members:
            design = design[..., distinct]
        has_intercept = constraint != "convex" or self.loss.quantile_level is not None
        centres = np.zeros(len(distinct))
        if constraint != "convex":
            # Counted from a row, a constant member centres to exactly zero.
            centres = design[0] + self.sample_weight @ (design - design[0])
        if has_intercept:
            design = np.column_stack([np.ones(len(design)), design - centres])

        def to_mix(w: Floats) -> Floats:
            weights = w[int(has_intercept) :]
            intercept = w[0] - weights @ centres if has_intercept else 0.0
            return np.r_[intercept, (weights / counts)[owners]]

        limits = {
            "convex": Convex(has_intercept),
            "nonnegative": NonNegative(intercept=True),
            "free": Constraint(),
        }[constraint]
        problem = Problem(design, self.y, self.sample_weight, self.loss, limits)
        if self.loss.is_stepwise and self.is_classification:
            # A stepwise loss is mostly flat, so a smooth one shows where to look.
            problem = replace(problem, start=solve(replace(problem, loss=LogLoss())))
        return problem, to_mix

    def shrink(self, mix: Floats, shrinkage: float) -> Floats:
        """Pull a mix towards the plain mean."""
        if shrinkage == 0:
            return mix
        shrunk = np.r_[0, (1 - shrinkage) * mix[1:] + shrinkage / self.n_members]
        if (level := self.loss.quantile_level) is not None:
            residuals = self.y - self.predict(shrunk)
            shrunk[0] = weighted_quantile(residuals, self.sample_weight, level)
        elif mix[0]:
            # The intercept keeps the mean prediction where it was.
            means = self.sample_weight @ self.predictions
            shrunk[0] = mix[0] + means @ (mix - shrunk)[1:]
        return shrunk

    def folds(self) -> Iterator[tuple[Self, Self, Mask]]:
        """Yield the training rows, the held-out rows and their mask.

        Folds are runs of rows, within each class, so that neighbours in time and
        repeats of a row stay on one side.
        """
        strata = self.y if self.is_classification else np.zeros(len(self.y))
        labels = np.empty(len(self.y), dtype=np.intp)
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            labels[rows] = np.arange(len(rows)) * _N_FOLDS // len(rows)
        for label in np.unique(labels) if labels.any() else ():
            held_out = labels == label
            yield self.take(~held_out), self.take(held_out), held_out

    def quick_mix(self, constraint: str, settings: SearchSettings) -> Floats:
        """Fit for cross-fitting: by the solver if there is one, else a short search."""
        problem, to_mix = self.pose(constraint)
        if has_solver(self.loss):
            return to_mix(solve(problem))
        short = replace(settings, max_iter=_CROSS_FIT_BUDGET)
        return to_mix(fit_weights(problem, short).weights)

    def choose_constraint(self, settings: SearchSettings) -> str:
        """Return the best constraint, or convex if it is within a standard error."""
        losses = [
            [test.rate(test.predict(train.quick_mix(c, settings))) for c in CONSTRAINTS]
            for train, test, _ in self.folds()
        ]
        return CONSTRAINTS[
            _first_within_noise(np.array(losses), margin=np.array([1.0, 0, 0]))
        ]

    def choose_shrinkage(self, constraint: str, settings: SearchSettings) -> float:
        """Return the shrinkage with the lowest cross-fitted loss."""
        losses = []
        for train, test, _ in self.folds():
            mix = train.quick_mix(constraint, settings)
            shrunk = (train.shrink(mix, shrinkage) for shrinkage in _SHRINKAGES)
            losses.append([test.rate(test.predict(option)) for option in shrunk])
        return float(_SHRINKAGES[_first_within_noise(np.array(losses), margin=0)])


def floored(prediction: Floats, floor: float | None) -> Floats:
    return prediction if floor is None else np.where(prediction > 0, prediction, floor)


def _first_within_noise(losses: Floats, margin: float | Floats) -> int:
    """Pick a column of per-fold losses; ``margin`` counts standard errors."""
    if len(losses) < 2:
        return 0
    options = np.flatnonzero(np.isfinite(losses).all(axis=0))
    if not len(options):
        return 0
    margins = np.broadcast_to(margin, losses.shape[1])[options]
    losses = losses[:, options]
    excess = losses - losses[:, [losses.mean(axis=0).argmin()]]
    noise = margins * excess.std(axis=0, ddof=1) / np.sqrt(len(losses))
    rounding = 1e-12 * np.abs(losses.mean(axis=0))
    return int(options[np.argmax(excess.mean(axis=0) <= noise + rounding)])
