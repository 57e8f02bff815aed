"""Fit every member on every fold, and on all rows, in one parallel batch."""

import pickle
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import joblib
import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.parallel import Parallel, delayed

from skde._progress import Task
from skde._utils import Ints, Seed, make_rng
from skde.stacking._fitted_member import FittedMember
from skde.stacking._fold_average import FoldAverage
from skde.stacking._labels import number_class_weights
from skde.stacking._outputs import Labels, blame, is_pairwise, member_columns, take

T = TypeVar("T")
Split = tuple[Ints, Ints]
#: One job's model if it is kept, its held-out columns if any, and its seconds.
Fit = tuple[Any, NDArray[Any] | None, float]


def make_splits(
    splitter: Any, X: Any, y: NDArray[Any], params: dict[str, Any], seed: Seed
) -> list[Split]:
    """Split once, so that all members see the same folds."""
    splitter = deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = int(make_rng(seed).integers(2**31))
    rows = np.arange(len(y))
    splits = [
        (rows[np.asarray(train)], rows[np.asarray(test)])
        for train, test in splitter.split(X, y, **params)
        if len(test)
    ]
    if not splits:
        raise ValueError("cv holds no rows out, so there is nothing to blend on.")
    return splits


@dataclass
class Batch:
    """The data that all of a stack's fits share."""

    X: Any
    y: NDArray[Any]
    labels: Labels
    refit: bool
    memory: Any
    data_key: str | None = None

    def run(
        self,
        members: list[FittedMember],
        params: dict[str, dict[str, Any]],
        splits: list[Split],
        n_jobs: int | None,
        parent: Task,
    ) -> Ints:
        """Give each member its model, columns and time; return the columns' rows."""
        if self.memory is not None:
            data = (self.X, self.y, self.labels, sklearn.__version__)
            self.data_key = joblib.hash(data)
        # The refits are the longest jobs, so they go first.
        jobs: list[tuple[FittedMember, Split | None, str]] = [
            (member, None, "on all rows") for member in members if self.refit
        ]
        jobs += [
            (member, split, f"on fold {fold} of {len(splits)}")
            for member in members
            for fold, split in enumerate(splits, 1)
        ]
        task = parent.begin("members", len(jobs))
        # Not every backend can hand results back as they come.
        parallel = Parallel(
            n_jobs, return_as="generator" if task.is_watched else "list"
        )
        results = parallel(
            delayed(self.run_one)(member, params[member.name], split, occasion)
            for member, split, occasion in jobs
        )
        fits: dict[str, list[Fit]] = {member.name: [] for member in members}
        for (member, _, occasion), fit in zip(jobs, results, strict=True):
            fits[member.name].append(fit)
            task.say(f"fitted {member.name} {occasion} in {fit[-1]:.2f} s")
            task.begin(f"{member.name} {occasion}").end()
        task.end()

        rows = np.concatenate([test for _, test in splits])
        order = rows.argsort(kind="stable")
        for member in members:
            models, columns, seconds = zip(*fits.pop(member.name), strict=True)
            member.model = models[0] if self.refit else _average(member, models, splits)
            member.columns = np.concatenate(columns[-len(splits) :])[order]
            member.fit_time = sum(seconds)
        return rows[order]

    def run_one(
        self,
        member: FittedMember,
        params: dict[str, Any],
        split: Split | None,
        occasion: str,
    ) -> Fit:
        train, test = split or (None, None)

        def fit_and_predict(model: Any) -> Fit:
            key = (model, params, train)
            model, seconds = self._remember(key, partial(self._fit, *key))
            if test is None:
                return model, None, seconds
            X = self._rows(member.model, test, train)
            columns = member_columns(model, member.method, X, member.classes)
            return None if self.refit else model, columns, seconds

        with blame(member.name, occasion):
            model = clone(member.model)
            if split is None or not self.refit:
                return fit_and_predict(model)
            # Cached apart from the model, which is far slower to load.
            key = (model, params, train, test, member.method)
            return self._remember(key, partial(fit_and_predict, model))

    def _remember(self, key: Any, compute: Callable[[], T]) -> T:
        if self.memory is None:
            return compute()
        cached = self.memory.cache(_pickled_result, ignore=["compute"])
        try:
            digest = joblib.hash((self.data_key, key))
        except pickle.PicklingError as error:
            raise ValueError(
                "memory needs members that can be pickled. Replace any lambda or "
                "local function in it by a named one."
            ) from error
        return pickle.loads(cached(digest, compute))

    def _rows(self, estimator: Any, rows: Ints, train: Ints | None) -> Any:
        X = take(self.X, rows)
        if train is None or not is_pairwise(estimator):
            return X
        if X.shape[1] != len(self.y):
            raise ValueError("X should be a square kernel matrix.")
        return take(X, train, axis=1)

    def _fit(
        self, model: Any, params: dict[str, Any], train: Ints | None
    ) -> tuple[Any, float]:
        X, y = self.X, self.y
        if train is not None:
            X, y = self._rows(model, train, train), y[train]
            params = take_params(params, train, len(self.y))
        start = time.perf_counter()
        if self.labels is not None:
            number_class_weights(model, self.labels, y)
        model.fit(X, y, **params)
        return model, time.perf_counter() - start


def _average(member: FittedMember, models: Any, splits: list[Split]) -> FoldAverage:
    classes = member.classes if is_classifier(member.model) else None
    rows = [train for train, _ in splits] if is_pairwise(member.model) else None
    return FoldAverage(list(models), classes, rows)


def _pickled_result(key: str, compute: Callable[[], Any]) -> bytes:
    """Give joblib bytes to cache: its own pickler is far slower on tree ensembles."""
    return pickle.dumps(compute())


def take_params(params: dict[str, Any], rows: Ints, n_rows: int) -> dict[str, Any]:
    """Slice the fit parameters that have one value per row."""

    def is_per_row(value: Any) -> bool:
        if isinstance(value, list | tuple | range):
            return len(value) == n_rows
        return getattr(value, "shape", ())[:1] == (n_rows,)

    return {
        name: take(value, rows) if is_per_row(value) else value
        for name, value in params.items()
    }
