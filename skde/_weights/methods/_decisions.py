"""Metrics on labels: the weights follow log loss, and the metric gets the decisions.

A decision adds an offset to each class's log-probability. Weights fitted to the steps
of the metric itself did worse on fresh rows.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from skde._utils import EPSILON, Floats, Ints
from skde._weights._constraints import Constraint
from skde._weights._problem import VALUES_AT_ONCE, Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import Method, Objective, SearchPlan
from skde._weights.methods._smooth import LOG_LOSS
from skde.losses import LabelLoss
from skde.optimize import LSHADE, Box

#: A row is shared among the classes whose log-probabilities are about this close.
_SOFTNESS = 0.15
#: The share of each label that is replaced by the calibrated probabilities.
_TRUST = 0.75
_FEW_CLASSES = 10
_MAX_ROWS = 100_000
_FIRST_SPREAD = 2.0


@dataclass(frozen=True)
class Deciding(Method):
    """Its problem has log-probabilities for a design, and offsets for weights."""

    #: The problem on a model's own training rows, beside that on held-out ones.
    second: Problem | None = None
    #: Whether the metric is known to jump. Finding where takes all rows, and longer.
    has_cliff: bool = False
    #: Starts along each axis, since a metric may be flat all around the origin.
    _steps: ClassVar[tuple[int, ...]] = (-2, -1, 1, 2)
    wants_likelihood = decides = True

    def also_on(self, problem: Problem | None) -> Self:
        return replace(self, second=problem)

    def for_weights(self) -> Method:
        return LOG_LOSS

    def decision_problem(self, logs: Floats, y: Ints, weights: Floats) -> Problem:
        size = min(_MAX_ROWS, VALUES_AT_ONCE // logs.shape[1])
        problem = Problem(logs, y, weights, self.loss, Constraint())
        return problem if self.has_cliff else problem.sample(size)

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        n_classes = problem.n_weights
        axes = _FIRST_SPREAD * np.eye(n_classes)[1:]
        if n_classes > _FEW_CLASSES:
            # Too many to find one by one. Most metrics favour classes by their rarity.
            shares = problem.sample_weight @ np.exp(problem.X)
            axes = np.vstack([np.log(shares / shares[0]), axes / n_classes])
        box = Box(-np.ones(len(axes)), 1, bounded=False)
        far = [step * np.eye(len(axes)) for step in self._steps]
        init = np.vstack([np.zeros(len(axes)), *far])
        return Space(box, lambda points: points @ axes, init)

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        n_classes = problem.n_weights
        budget = 120 if self.has_cliff else min(20 * n_classes, 120)
        return SearchPlan(LSHADE(min(10 + 6 * n_classes, 50)), budget)

    def _rater(self, problem: Problem) -> Objective:
        if self.second is None:
            return _stepped(problem)
        held_out, own = _stepped(problem), _stepped(self.second)
        if len(problem.y) < len(self.second.y):
            # That sample favours rare classes, and a user's metric may ignore weights.
            return own
        # The optimum may lie at a cliff, such as a quota, and must clear it in both.
        return lambda offsets: np.maximum(held_out(offsets), own(offsets))


class DecidingByTotals(Deciding):
    """A metric of the confusion matrix, which can be smoothed."""

    loss: LabelLoss
    _steps = ()

    def regrets(self, n_classes: int) -> Floats | None:
        return self.loss.regrets(n_classes)

    def _rater(self, problem: Problem) -> Objective:
        return _smoothed(problem, self.loss)


def _stepped(problem: Problem) -> Objective:
    """Rate the labels that the offsets give. Of equals, the least change wins."""
    y, weights = problem.y, problem.sample_weight

    def rate(offsets: Floats) -> float:
        shifted = softmax(problem.X + offsets, axis=1)
        prediction = shifted[:, 1] if len(offsets) == 2 else shifted
        value = problem.loss.evaluate(y, prediction[None], weights)[0]
        return float(value + 1e-9 * abs(value) * np.ptp(offsets))

    return lambda candidates: np.array(list(map(rate, candidates)))


def _smoothed(problem: Problem, loss: LabelLoss) -> Objective:
    """Rate soft labels against soft truths, which quietens the noise in the steps."""
    logs, weights = problem.X, problem.sample_weight
    truths = _TRUST * np.exp(logs)
    truths[np.arange(len(logs)), problem.y] += 1 - _TRUST
    truths *= weights[:, None]
    if (regrets := loss.regrets(logs.shape[1])) is not None:
        logs = -np.log(np.exp(logs) @ regrets + EPSILON**2)
    actual, powers = truths.sum(axis=0), softmax(logs / _SOFTNESS, axis=1)
    gained = powers * (truths @ loss.gains(len(actual)))
    weighted = powers * weights[:, None]

    def rate(offsets: Floats) -> Floats:
        # A softmax of sums is a ratio of products, so matrices can do the work.
        factors = np.maximum(softmax(offsets / _SOFTNESS, axis=1), 1e-250)
        scales = 1 / (factors @ powers.T)
        hits, predicted = factors * (scales @ gained), factors * (scales @ weighted)
        return loss.from_totals(hits, predicted, actual)

    return rate
