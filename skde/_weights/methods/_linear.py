"""Piecewise linear and minimax losses, which are linear programmes.

Few rows decide either optimum, so a large problem is solved on a working set of rows,
which grows until the answer holds for all the others.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import norm

from skde._utils import Floats, Mask, robust_scale, weighted_quantile
from skde._weights._problem import Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import ExactMethod, Objective, Robustness, SearchPlan
from skde._weights.methods._interior_point import Program
from skde._weights.methods._screening import ScreenedObjective
from skde.losses import Loss, PiecewiseLinearLoss
from skde.optimize import LSHADE

_WORST_ROWS = 500


class Linear(ExactMethod):
    loss: PiecewiseLinearLoss

    def _slopes(self, problem: Problem) -> tuple[Floats, Floats]:
        """Return each row's weighted cost per unit too low, and too high."""
        too_low, too_high = self.loss.slopes(problem.y)
        return too_low * problem.sample_weight, too_high * problem.sample_weight

    def robustness(self, y: Floats, weights: Floats) -> Robustness:
        slopes = np.add(*self.loss.slopes(y)) * np.ones(len(y))
        level = self.level or 0.5
        return replace(
            super().robustness(y, weights),
            emphasis=np.minimum(slopes / weighted_quantile(slopes, weights, 0.9), 1),
            inefficiency=float(level * (1 - level) / norm.pdf(norm.ppf(level)) ** 2),
        )

    def objective(self, problem: Problem, space: Space) -> Objective:
        screened = ScreenedObjective(problem, *self._slopes(problem))
        return lambda points: screened(space.decode(points))

    def gradient(self, problem: Problem, w: Floats) -> Floats:
        too_low, too_high = self._slopes(problem)
        return np.where(problem.residuals(w) > 0, -too_low, too_high) @ problem.design()

    def importance(self, problem: Problem, w: Floats) -> Floats:
        # Only a row whose residual may change sign is more than a slope.
        sizes = np.abs(problem.residuals(w))
        near = np.quantile(sizes[:: len(sizes) // 1000], 0.1) or 1.0
        return np.add(*self._slopes(problem)) / (1 + (sizes / near) ** 2)

    def solve(self, problem: Problem) -> Floats:
        size = _working_size(problem)
        if size < len(problem.y):
            return self._solve_from(problem, self.solve(problem.sample(size)))
        return self._solve_from(problem, problem.rough_answer())

    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        if problem.is_small:
            return self._solve_from(problem, space.decode(point[None])[0])
        return self.solve(problem)

    def _solve_from(self, problem: Problem, w: Floats) -> Floats:
        n_rows, size = len(problem.y), _working_size(problem)
        residuals = problem.residuals(w)
        working = np.zeros(n_rows, dtype=bool)
        working[np.argpartition(np.abs(residuals), size - 1)[:size]] = True
        some = slice(None, None, n_rows // 2000 + 1)
        scale = robust_scale(residuals[some], problem.sample_weight[some])
        scale = scale or np.abs(residuals).mean()
        if scale == 0:
            return problem.snap(w)

        too_low, too_high = self._slopes(problem)
        above = residuals > 0
        while True:
            program = _hinge_program(problem, too_low, too_high, working, above)
            answer = program.solve(w, scale)
            residuals = problem.residuals(answer)
            wrong = ~working & ((residuals > 0) != above)
            overlooked = np.abs(residuals[wrong]) @ (too_low + too_high)[wrong]
            if overlooked <= 1e-13 * scale * too_low.sum():
                return problem.snap(answer)
            working |= wrong


def _working_size(problem: Problem) -> int:
    """Return Portnoy and Koenker's size, or that of all rows if they are few."""
    n_rows = len(problem.y)
    size = max(int(1.2 * (n_rows**2 * problem.n_weights) ** (1 / 3)), 1500)
    return size if n_rows > 3 * size else n_rows


def _hinge_program(
    problem: Problem, too_low: Floats, too_high: Floats, working: Mask, above: Mask
) -> Program:
    """Pose the working rows, plus one mean row for the others on each side."""
    design, y = problem.design(working), problem.shifted_y[working]
    low, high = too_low[working], too_high[working]
    for slopes, is_above in ((too_low * above, True), (too_high * ~above, False)):
        slopes[working] = 0
        if total := slopes.sum():
            design = np.vstack([design, slopes @ problem.design() / total])
            y = np.append(y, slopes @ problem.shifted_y / total)
            low = np.append(low, total * is_above)
            high = np.append(high, total * (not is_above))
    design, y = problem.constraint.residual_form(design, y)
    # A row costs (low + high) * max(r, 0) - high * r for its residual r.
    return Program(design, y, low + high, high @ design, *_side_terms(problem))


class _WorstRow(Loss):
    """The largest error, whatever weights a sample gives the rows that it draws."""

    def evaluate(self, y: Floats, predictions: Floats, weights: Floats) -> Floats:
        return np.abs(y - predictions).max(axis=1)


class Minimax(ExactMethod):
    def prepare(self, problem: Problem) -> Problem:
        """Scale each row by its weight, after which all rows count alike."""
        problem, weights = super().prepare(problem), problem.sample_weight
        if np.ptp(weights):
            scales = weights / weights.max()
            problem = replace(
                problem,
                X=scales[:, None] * problem.X,
                y=scales * problem.shifted_y,
                offset=None,
                sample_weight=np.full(len(weights), weights.mean()),
            )
        return replace(problem, loss=_WorstRow())

    def rate(self, problem: Problem, candidates: Floats) -> Floats:
        # A user's own form may need the weights, which a prepared problem has lost.
        values = replace(problem, loss=self.loss).losses(candidates)
        return self.report(values, problem.y, problem.sample_weight)

    def robustness(self, y: Floats, weights: Floats) -> Robustness:
        # A probe would take large errors on light rows for forgiven ones.
        return Robustness(False, weights**2 / (weights @ weights), np.ones(len(y)))

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        plan = super().plan(problem, polish)
        # Its ridges are too sharp for DE, even on the simplex.
        return replace(plan, optimizer=LSHADE()) if problem.is_small else plan

    def importance(self, problem: Problem, w: Floats) -> Floats:
        sizes = np.abs(problem.residuals(w))
        return 1.0 * (sizes >= np.partition(sizes, -_WORST_ROWS)[-_WORST_ROWS])

    def solve(self, problem: Problem) -> Floats:
        w = problem.rough_answer()
        errors = np.abs(problem.residuals(w))
        scale = errors.max()
        if scale == 0:
            return problem.snap(w)
        size = min(max(20 * problem.n_weights, 1000), len(errors))
        working = np.zeros(len(errors), dtype=bool)
        # The error bound is one more variable, placed last.
        penalty, inequalities, equalities = (
            np.insert(term, problem.n_weights, 0, axis=-1)
            for term in _side_terms(problem)
        )
        bound_only = np.eye(len(penalty))[-1]
        while errors.max() > errors[working].max(initial=0) * (1 + 1e-12):
            working[np.argpartition(errors, -size)[-size:]] = True
            design, y = problem.constraint.residual_form(
                problem.design(working), problem.shifted_y[working]
            )
            rows = np.column_stack([np.vstack([design, -design]), np.ones(2 * len(y))])
            program = Program(
                rows, np.r_[y, -y], None, bound_only, penalty, inequalities, equalities
            )
            answer = program.solve(np.append(w, scale), scale)[:-1]
            errors = np.abs(problem.residuals(answer))
        return problem.snap(answer)


def _side_terms(problem: Problem) -> tuple[Floats, Floats, Floats]:
    """Return the last three fields of a program for this problem."""
    n, limits = problem.n_weights, problem.constraint
    penalty = np.zeros(n) if problem.penalty is None else problem.penalty
    return penalty, limits.inequalities(n), limits.equalities(n)
