"""Calling the user's objective, and checking what it returns."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skde._utils import Floats, check_flag

_ADVICE = "If it is a function of one point, pass vectorized=False."


class Objective:
    """Maps points to one score each, and counts them in ``n_evals``."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Iterable[Any] | None,
        vectorized: bool,
        n_jobs: int | None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"objective must be callable, got {function!r}.")
        if not (args is None or np.iterable(args)):
            raise TypeError(f"args must be a tuple, such as ({args!r},).")
        check_flag(vectorized, "vectorized")
        if n_jobs is not None:
            is_whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
            if not (is_whole and n_jobs):
                raise ValueError(
                    f"n_jobs must be None or an integer other than 0, got {n_jobs!r}."
                )
            if vectorized:
                raise ValueError(
                    "n_jobs needs vectorized=False: a vectorised objective scores a "
                    "whole population in one call."
                )
        self._function = function
        self._args = () if args is None else tuple(args)
        self._vectorized = vectorized
        self._n_jobs = n_jobs
        self.n_evals = 0

    def __call__(self, points: Floats) -> Floats:
        if not self._vectorized:
            scores = self._one_by_one(points)
        elif self.n_evals:
            scores = _check_shape(self._function(points, *self._args), len(points))
        else:
            scores = self._first_call(points)
        self.n_evals += len(points)
        return scores

    def _first_call(self, points: Floats) -> Floats:
        """Score a population, and expose a function that expected one point."""
        size, n_parameters = points.shape
        if size == n_parameters > 1:
            # A sum over the wrong axis of a square array has the right shape.
            return np.r_[self._first_call(points[:1]), self._first_call(points[1:])]
        try:
            scores = self._function(points, *self._args)
        except (TypeError, ValueError, IndexError) as error:
            error.add_note(
                f"objective was given {size} points, one per row of an array of "
                f"shape {points.shape}. {_ADVICE}"
            )
            raise
        return _check_shape(scores, size)

    def _one_by_one(self, points: Floats) -> Floats:
        # Each call gets its own array, as it would in another process.
        rows = [point.copy() for point in points]
        if effective_n_jobs(self._n_jobs) == 1:
            results = [self._function(row, *self._args) for row in rows]
        else:
            call = delayed(self._function)
            results = Parallel(self._n_jobs)(call(row, *self._args) for row in rows)
        return np.array([_one_number(result) for result in results])


def _check_shape(result: Any, size: int) -> Floats:
    scores = np.asarray(result, dtype=np.float64)
    if scores.shape != (size,):
        raise ValueError(
            f"objective must return one score per row, of shape ({size},), got "
            f"shape {scores.shape}. {_ADVICE}"
        )
    return scores


def _one_number(result: Any) -> float:
    score = np.asarray(result)
    if score.size != 1 or result is None:
        raise ValueError(
            f"With vectorized=False, objective must return one number, got {result!r}."
        )
    return float(score.item())
