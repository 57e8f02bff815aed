"""Fit every member on every fold, and on all rows, in one parallel batch."""

import time
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from skde._data import expecting_new_levels
from skde._progress import Task
from skde._utils import Ints, Seed, make_rng
from skde.stacking._cache import Cache
from skde.stacking._fitted_member import FittedMember
from skde.stacking._fold_average import FoldAverage
from skde.stacking._labels import fit_on_labels
from skde.stacking._outputs import Labels, blame, is_pairwise, member_columns, take

Split = tuple[Ints, Ints]


class Fit(NamedTuple):
    """One job's model if it is kept, and its held-out columns if it has any."""

    model: Any
    classes: Labels
    seconds: float
    columns: NDArray[Any] | None = None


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
class Job:
    """One fit of one member. Without a split, it is on all rows."""

    member: FittedMember
    params: dict[str, Any]
    cache: Cache
    split: Split | None
    occasion: str
    keeps_model: bool

    def attempt(self, X: Any, y: NDArray[Any]) -> Fit | str:
        """Return the fit, or why it failed."""
        try:
            return self(X, y)
        except Exception as error:
            return str(error)

    def __call__(self, X: Any, y: NDArray[Any]) -> Fit:
        with blame(self.member.name, self.occasion):
            if self.keeps_model:
                return self._fit_and_predict(X, y)
            # Cached apart from the model, which is far slower to load.
            key = self.split, self.member.method
            return Fit(*self.cache.recall(key, partial(self._fit_and_predict, X, y)))

    def _fit_and_predict(self, X: Any, y: NDArray[Any]) -> Fit:
        train, test = self.split or (None, None)
        fit = Fit(*self.cache.recall(train, partial(self._fit, X, y, train)))
        if test is None:
            return fit
        X = self._rows(X, test, train, len(y))
        with expecting_new_levels():
            columns = member_columns(
                fit.model, self.member.method, X, fit.classes, _learns(self.member)
            )
        return fit._replace(
            model=fit.model if self.keeps_model else None, columns=columns
        )

    def _rows(self, X: Any, rows: Ints, train: Ints | None, n_rows: int) -> Any:
        X = take(X, rows)
        if train is None or not is_pairwise(self.member.model):
            return X
        if X.shape[1] != n_rows:
            raise ValueError("X should be a square kernel matrix.")
        return take(X, train, axis=1)

    def _fit(self, X: Any, y: NDArray[Any], train: Ints | None) -> Fit:
        params, member = self.params, self.member
        if train is not None:
            params = take_params(params, train, len(y))
            X, y = self._rows(X, train, train, len(y)), y[train]
        start = time.perf_counter()
        model = member.model
        if (
            y.ndim > 1
            and is_regressor(model)
            and not get_tags(model).target_tags.multi_output
            and _learns(member)
        ):
            model = MultiOutputRegressor(model)
        model, classes = fit_on_labels(
            model, y, member.classes, lambda m, y: m.fit(X, y, **params)
        )
        return Fit(model, classes, time.perf_counter() - start)


@dataclass
class Batch:
    """The data and the settings that all of a stack's fits share."""

    X: Any
    y: NDArray[Any]
    splits: list[Split]
    params: dict[str, dict[str, Any]]
    caches: dict[str, Cache]
    n_jobs: int | None
    #: Whether a member's error is recorded in it, and not raised.
    forgives: bool

    @property
    def rows(self) -> Ints:
        """The held-out rows in order, each as often as it is held out."""
        return np.sort(np.concatenate([test for _, test in self.splits]))

    @property
    def unlearnt_share(self) -> float:
        """The share of held-out rows whose class their fold's models never saw."""
        seen = [np.isin(self.y[test], self.y[train]) for train, test in self.splits]
        return float(1 - np.concatenate(seen).mean())

    def run(
        self,
        members: list[FittedMember],
        task: Task,
        *,
        folds: bool,
        refit: bool,
        average: bool = False,
    ) -> None:
        """Give members columns from ``folds``, and a refitted or averaged model."""

        def job(member: FittedMember, split: Split | None, occasion: str) -> Job:
            own = self.params[member.name], self.caches[member.name]
            return Job(member, *own, split, occasion, split is None or average)

        # The refits are the longest jobs, so they go first.
        jobs = [job(member, None, "on all rows") for member in members if refit]
        jobs += [
            job(member, split, f"on fold {fold} of {len(self.splits)}")
            for member in members
            for fold, split in enumerate(self.splits if folds else (), 1)
        ]
        fits = self._run(jobs, task)
        order = np.concatenate([test for _, test in self.splits]).argsort(kind="stable")
        for member in (member for member in members if member.error is None):
            models, classes, seconds, columns = zip(*fits.pop(member.name), strict=True)
            member.numbers_labels = _learns(member)
            member.fit_time += sum(seconds)
            if folds:
                member.columns = np.concatenate(columns[-len(self.splits) :])[order]
            if refit or average:
                member.classes = classes[0]
                member.model = models[0] if refit else self._average(member, models)

    def _run(self, jobs: list[Job], parent: Task) -> dict[str, list[Fit]]:
        task = parent.begin("members", len(jobs))
        is_live = task.is_watched and get_active_backend()[0].supports_return_generator
        parallel = Parallel(self.n_jobs, return_as="generator" if is_live else "list")
        run = delayed(Job.attempt if self.forgives else Job.__call__)
        # As arguments of their own, the data go to a Dask cluster only once.
        results = parallel(run(job, self.X, self.y) for job in jobs)
        fits: dict[str, list[Fit]] = {}
        for job, fit in zip(jobs, results, strict=True):
            member = job.member
            if isinstance(fit, str):
                member.error = member.error or fit
            else:
                fits.setdefault(member.name, []).append(fit)
                task.say(f"fitted {member.name} {job.occasion} in {fit.seconds:.2f} s")
            task.begin(f"{member.name} {job.occasion}").end()
        task.end()
        return fits

    def _average(self, member: FittedMember, models: Any) -> FoldAverage:
        kept = _current_folds(self.splits)
        classes = member.classes if is_classifier(member.model) else None
        rows = [self.splits[i][0] for i in kept] if is_pairwise(member.model) else None
        return FoldAverage([models[i] for i in kept], classes, rows)


def _learns(member: FittedMember) -> bool:
    return not isinstance(member.model, FrozenEstimator)


def _current_folds(splits: list[Split]) -> list[int]:
    """Return the folds whose models no other outdates, as happens in a time series."""
    trains = [train for train, _ in splits]
    if all(train.max() < test.min() for train, test in splits):
        latest = max(train.max() for train in trains)
        return [i for i, train in enumerate(trains) if train.max() == latest]
    largest = max(trains, key=len)
    return [
        i
        for i, train in enumerate(trains)
        if len(train) == len(largest) or not np.isin(train, largest).all()
    ]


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
