"""Metrics on grades: the weights follow squared error, and the metric gets cut points.

A regressor's predictions vary less than the grades do, so rounding them seldom gives
the extreme ones.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skde._utils import Floats
from skde._weights._constraints import Constraint
from skde._weights._problem import Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import Method, Objective, SearchPlan
from skde._weights.methods._decisions import DecidingByTotals
from skde._weights.methods._quadratic import LEAST_SQUARES
from skde.losses import LabelLoss, Loss
from skde.optimize import LSHADE, Box

_N_BINS = 1000
#: The smoothing's bandwidth, as a share of Scott's for the predictions' density.
_BANDWIDTH = 0.5


class Rounded(Loss):
    """A loss on labels, for predictions that are rounded to the nearest grade."""

    def __init__(self, loss: Loss, grades: Floats) -> None:
        self.loss, self.grades, self.row_groups = loss, grades, loss.row_groups

    @property
    def midpoints(self) -> Floats:
        return (self.grades[1:] + self.grades[:-1]) / 2

    def as_probabilities(self, predictions: Floats) -> Floats:
        places = self.midpoints.searchsorted(predictions)
        n_grades = len(self.grades)
        return 1.0 * places if n_grades == 2 else np.eye(n_grades)[places]

    def evaluate(self, y: Floats, predictions: Floats, weights: Floats) -> Floats:
        places = self.grades.searchsorted(y)
        each = map(self.as_probabilities, predictions)
        return np.array([self.loss.evaluate(places, p[None], weights)[0] for p in each])

    def with_groups(self, groups: NDArray[Any] | None) -> Self:
        return type(self)(self.loss.with_groups(groups), self.grades)


@dataclass(frozen=True)
class Grading(Method):
    """Its problem has predictions for a design, and cut points for weights."""

    loss: Rounded
    #: The loss on labels, if it is a function of the confusion matrix.
    totals: LabelLoss | None = None

    @classmethod
    def of(cls, method: Method, grades: Floats) -> Self:
        """Take the method of a loss on labels, which number these grades."""
        loss, given, check = Rounded(method.loss, grades), method.given, method.holds_at
        return cls(
            loss,
            given=given and Rounded(given, grades),
            totals=method.loss if isinstance(method, DecidingByTotals) else None,
            convert=method.convert,
            holds_at=check and (lambda found: check(loss.as_probabilities(found))),
        )

    @property
    def grades(self) -> Floats:
        return self.loss.grades

    def for_weights(self) -> Method:
        return LEAST_SQUARES

    def decision_problem(self, mixed: Floats, y: Any, weights: Floats) -> Problem:
        return Problem(mixed[:, None], y, weights, self.loss, Constraint())

    def space(self, problem: Problem, rng: np.random.Generator) -> Space:
        """Start from plain rounding."""
        edges, start = _edges(problem), self.loss.midpoints
        box = Box(np.full(len(start), edges[0]), edges[-1])
        init = start.clip(edges[0], edges[-1])[None]
        return Space(box, np.sort, init)

    def plan(self, problem: Problem, polish: bool) -> SearchPlan:
        n_cuts = len(self.grades) - 1
        optimizer = LSHADE(min(10 + 4 * n_cuts, 100))
        budget = (2 + n_cuts) * (50 if self.totals else 15)
        # Finer gains than these are far below the noise in a score.
        return SearchPlan(optimizer, budget, tol_factor=1000)

    def _rater(self, problem: Problem) -> Objective:
        if self.totals is not None:
            return _smoothed(problem, self.totals, self.grades)

        values, ranks = np.unique(problem.X[:, 0], return_inverse=True)

        # A user's metric is slow, and most candidates part the rows as others did.
        @cache
        def rate(*places: int) -> float:
            found = self.grades[np.searchsorted(places, ranks, "right")]
            return self.loss.evaluate(problem.y, found[None], problem.sample_weight)[0]

        return lambda cuts: np.array(
            [rate(*own) for own in values.searchsorted(cuts, "right")]
        )


def _edges(problem: Problem) -> Floats:
    """Return bins that reach past the predictions, though not past wild ones."""
    low, high = np.quantile(problem.X, [0.001, 0.999])
    margin = 0.2 * (high - low or np.ptp(problem.y))
    return np.linspace(low - margin, high + margin, _N_BINS + 1)


def _smoothed(problem: Problem, loss: LabelLoss, grades: Floats) -> Objective:
    """Rate the confusion matrix of each grade's kernel density of predictions."""
    edges, weights = _edges(problem), problem.sample_weight
    mixed = problem.X[:, 0].clip(edges[1], edges[-2])
    bins = edges, np.r_[grades, np.inf]
    table = np.histogram2d(mixed, problem.y, bins, weights=weights)[0]
    width = _BANDWIDTH * mixed.std() * (weights @ weights) ** 0.2
    table = gaussian_filter1d(table, width / (edges[1] - edges[0]) + 0.1, axis=0)
    below = np.vstack([np.zeros(len(grades)), table.cumsum(axis=0)])
    gains = loss.gains(len(grades))

    def rate(cuts: Floats) -> Floats:
        bounds = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        totals = np.array([np.interp(bounds, edges, own) for own in below.T])
        # By true grade, candidate and predicted grade.
        confusion = np.diff(totals)
        hits = np.sum(confusion * gains[:, None], axis=0)
        return loss.from_totals(hits, confusion.sum(axis=0), below[-1])

    return rate
