"""Newton's method for smooth losses, as a sequence of least-squares fits."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats
from skde._weights._constraints import Convex
from skde._weights._problem import Problem
from skde._weights.methods._base import ExactMethod, SearchPlan
from skde.losses import LogLoss, SmoothLoss, Tweedie
from skde.optimize import DE

_MAX_STEPS = 200
_ROUNDING = 1e-15


class Smooth(ExactMethod):
    loss: SmoothLoss

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        plan = super().plan(problem, polish)
        return replace(plan, optimizer=DE()) if problem.is_small else plan

    def gradient(self, problem: Problem, w: Floats) -> Floats:
        step = problem.reweighted(self.loss, w)
        return -2 * step.sample_weight * step.residuals(w) @ step.design()

    def importance(self, problem: Problem, w: Floats) -> Floats:
        if self.loss.lowest == -np.inf:
            return problem.reweighted(self.loss, w).sample_weight
        # A prediction that nears the edge of the loss's range acts as a wall.
        room = problem.predictions(w) - self.loss.lowest
        return problem.sample_weight / np.maximum(room, 1e-3 * np.abs(room).mean())

    def solve(self, problem: Problem) -> Floats:
        w = _finite_start(problem)
        for y in self.loss.easier_targets(problem.y):
            w = _descend(replace(problem, y=y), self.loss, w)
        snapped = problem.snap(w)
        return snapped if np.isfinite(problem.objective(snapped[None])[0]) else w


class TweedieDeviance(Smooth):
    """Tweedie deviance, which fits a mean."""

    loss: Tweedie

    @property
    def power(self) -> float:
        return self.loss.power


class Likelihood(Smooth):
    """Log loss, in which only the true class's probability counts."""

    wants_likelihood = True

    def prepare(self, problem: Problem) -> Problem:
        problem = super().prepare(problem)
        if problem.X.ndim == 2:
            return problem
        true_class = problem.X[np.arange(len(problem.y)), problem.y]
        return replace(problem, X=true_class, y=np.ones_like(problem.y))

    def with_prior(self, problem: Problem, shares: Floats) -> Problem:
        """Pull each weight towards its share: a Dirichlet prior, shifted by as much.

        The shift bounds the pull at zero, so a member that the rows speak against
        gets no weight.
        """
        rows = (np.eye(len(shares)) + shares[:, None] / shares.sum()) / 2
        return replace(
            problem,
            X=np.vstack([problem.X, rows]),
            y=np.r_[problem.y, np.ones(len(shares), problem.y.dtype)],
            sample_weight=np.r_[problem.sample_weight, shares],
        )


LOG_LOSS = Likelihood(LogLoss(), is_additive=True)


def _finite_start(problem: Problem) -> Floats:
    """Return weights with a finite loss, if any simple mix has one."""
    if problem.start is not None:
        start = problem.constraint.repair(problem.start[None])
        if np.isfinite(problem.objective(start)[0]):
            return start[0]
    n_weights = problem.n_weights
    if not isinstance(problem.constraint, Convex):
        # The intercept alone, which no wild column can spoil.
        mean = problem.sample_weight @ problem.y
        constants = np.outer([mean, 0], np.eye(1, n_weights))
        return constants[problem.objective(constants).argmin()]
    centre = np.full(n_weights, 1 / n_weights)
    # Interior points come first, as log loss is flat where a probability is zero.
    for share in (1, 1e-2, 1e-6, 0):
        points = np.unique(share * centre + (1 - share) * np.eye(n_weights), axis=0)
        points = problem.constraint.repair(points)
        values = problem.objective(points)
        if np.isfinite(values.min()):
            break
    return points[values.argmin()]


def _descend(problem: Problem, loss: SmoothLoss, w: Floats) -> Floats:
    value = problem.objective(w[None])[0]
    if not np.isfinite(value):
        return w
    for count in range(1, _MAX_STEPS):
        proposal = problem.reweighted(loss, w).least_squares()
        # Early steps stop short of the boundary: one that zeroes a weight which a
        # few rows need is slow to undo.
        length = 1 - 0.1**count
        for _ in range(40):
            trial = w + length * (proposal - w)
            trial_value = problem.objective(trial[None])[0]
            if trial_value <= value + _ROUNDING * abs(value):
                break
            length /= 2
        if not value - trial_value > _ROUNDING * abs(value):
            # The loss is flat to rounding, but the full step still gains digits.
            is_short = np.abs(proposal - w).max() < 1e-6 * np.abs(w).max()
            slack = np.inf if is_short else 1e-13 * abs(value)
            is_as_good = problem.objective(proposal[None])[0] < value + slack
            return proposal if is_as_good else w
        w, value = trial, trial_value
    return w
