"""Fit every member on every fold, and on all rows, in one parallel batch."""

import pickle
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import joblib
import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from skde._progress import Task
from skde._utils import Ints, Seed, make_rng
from skde.stacking._labels import number_class_weights
from skde.stacking._outputs import blame, is_pairwise, member_columns, take

T = TypeVar("T")
Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class Member:
    """An unfitted member, and how to fit and call it."""

    name: str
    estimator: Any
    method: str
    params: dict[str, Any]
    #: The labels that its predictions refer to, as in ``member_columns``.
    classes: NDArray[Any] | None


@dataclass
class Fits:
    """What one member's fits produced."""

    refitted: Any = None
    fold_models: list[Any] = field(default_factory=list)
    held_out: list[NDArray[Any]] = field(default_factory=list)
    seconds: float = 0.0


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


@dataclass(frozen=True)
class Batch:
    """The data that all of a stack's fits share."""

    X: Any
    y: NDArray[Any]
    labels: NDArray[Any] | None
    refit: bool
    memory: Any
    data_key: str | None = None

    def run(
        self,
        members: list[Member],
        splits: list[Split],
        n_jobs: int | None,
        parent: Task,
    ) -> list[Fits]:
        key = self.memory and joblib.hash(
            (self.X, self.y, self.labels, sklearn.__version__)
        )
        whole = replace(self, data_key=key)
        # Some sparse formats cannot be sliced by row.
        sliceable = replace(whole, X=indexable(self.X)[0])
        # The refits are the longest jobs, so they go first.
        jobs: list[tuple[int, Batch, Split | None, str]] = [
            (i, whole, None, "on all rows") for i in range(len(members)) if self.refit
        ]
        jobs += [
            (i, sliceable, split, f"on fold {fold} of {len(splits)}")
            for i in range(len(members))
            for fold, split in enumerate(splits, 1)
        ]
        task = parent.begin("members", len(jobs))
        # Not every backend can hand results back as they come.
        parallel = Parallel(
            n_jobs, return_as="generator" if task.is_watched else "list"
        )
        results = parallel(
            delayed(batch.run_one)(members[i], split, occasion)
            for i, batch, split, occasion in jobs
        )
        fits = [Fits() for _ in members]
        for (i, _, split, occasion), result in zip(jobs, results, strict=True):
            model, columns, seconds = result
            fits[i].seconds += seconds
            if split is None:
                fits[i].refitted = model
            else:
                fits[i].fold_models.append(model)
                fits[i].held_out.append(columns)
            task.say(f"fitted {members[i].name} {occasion} in {seconds:.2f} s")
            task.begin(f"{members[i].name} {occasion}").end()
        task.end()
        return fits

    def run_one(
        self, member: Member, split: Split | None, occasion: str
    ) -> tuple[Any, NDArray[Any] | None, float]:
        """Return the model if it is kept, its held-out columns, and the time taken."""
        train, test = split or (None, None)

        def fit() -> tuple[Any, float]:
            key = (clone(member.estimator), member.params, train)
            return self._remember(key, lambda: self._fit(member, train))

        def fit_and_predict() -> tuple[Any, NDArray[Any] | None, float]:
            model, seconds = fit()
            if test is None:
                return model, None, seconds
            X = self._rows(member, test, train)
            columns = member_columns(model, member.method, X, member.classes)
            return None if self.refit else model, columns, seconds

        with blame(member.name, occasion):
            if split is None or not self.refit:
                return fit_and_predict()
            # Cached apart from the model, which is far slower to load.
            key = (clone(member.estimator), member.params, train, test, member.method)
            return self._remember(key, fit_and_predict)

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

    def _rows(self, member: Member, rows: Ints, train: Ints | None) -> Any:
        X = take(self.X, rows)
        if train is None or not is_pairwise(member.estimator):
            return X
        if X.shape[1] != len(self.y):
            raise ValueError("X should be a square kernel matrix.")
        return take(X, train, axis=1)

    def _fit(self, member: Member, train: Ints | None) -> tuple[Any, float]:
        X, y, params = self.X, self.y, member.params
        if train is not None:
            X, y = self._rows(member, train, train), y[train]
            params = take_params(params, train, len(self.y))
        start = time.perf_counter()
        model = clone(member.estimator)
        if self.labels is not None:
            number_class_weights(model, self.labels, y)
        model.fit(X, y, **params)
        return model, time.perf_counter() - start


def _pickled_result(key: str, compute: Callable[[], Any]) -> bytes:
    """Give joblib bytes to cache: its own pickler is far slower on tree ensembles."""
    return pickle.dumps(compute())


def take_params(params: dict[str, Any], rows: Ints, n_rows: int) -> dict[str, Any]:
    """Slice the fit parameters that have one value per row."""

    def is_per_row(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return len(value) == n_rows
        return getattr(value, "shape", ())[:1] == (n_rows,)

    return {
        name: take(indexable(value)[0], rows) if is_per_row(value) else value
        for name, value in params.items()
    }
