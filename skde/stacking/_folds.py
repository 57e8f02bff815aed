"""Fit every member on every fold, and on all rows, in one parallel batch."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.parallel import Parallel, delayed

from skde._progress import Task
from skde._utils import Floats, Ints, Seed, make_rng
from skde.stacking._cache import Cache
from skde.stacking._defaults import is_near_interpolation
from skde.stacking._early_stopping import can_stop_early
from skde.stacking._fitted_member import FittedMember
from skde.stacking._fold_average import FoldAverage
from skde.stacking._job import Fit, Job, Split
from skde.stacking._outputs import is_pairwise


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
    """The data and the settings that all of a stack's fits share."""

    X: Any
    y: NDArray[Any]
    weights: Floats | None
    splits: list[Split]
    #: Whether the folds stand for new rows, as a member's own left-out ones do.
    is_k_fold: bool
    params: dict[str, dict[str, Any]]
    caches: dict[str, Cache]
    #: The stack, for its ``n_jobs``, ``on_error``, ``refit`` and ``early_stopping``.
    stack: Any

    @property
    def rows(self) -> Ints:
        """The held-out rows in order, each as often as it is held out."""
        return np.sort(np.concatenate([test for _, test in self.splits]))

    @property
    def unlearnt_share(self) -> float:
        """The share of held-out rows whose class their fold's models never saw."""
        seen = [np.isin(self.y[test], self.y[train]) for train, test in self.splits]
        return float(1 - np.concatenate(seen).mean())

    def run(self, members: list[FittedMember], task: Task, refits_now: bool) -> None:
        """Give the members their columns and, unless refits must wait, their models."""
        once = [m for m in members if self._validates_itself(m)]
        averaged = [m for m in members if not self.stack.refit or self._stops_early(m)]
        whole = [m for m in members if m not in averaged] if refits_now else once
        self._fit(whole, [m for m in members if m not in once], averaged, task)
        lacking = [m for m in once if not (m.error or self._take_own_columns(m))]
        self._fit([], lacking, [], task.aside())
        self._avoid_double_descent(whole, task)

    def finish(self, members: list[FittedMember], task: Task) -> None:
        """Make the refits that had to wait."""
        waiting = [m for m in members if not isinstance(m.model, FoldAverage)]
        waiting = [m for m in waiting if not self._validates_itself(m)]
        self._fit(waiting, [], [], task)
        self._avoid_double_descent(waiting, task)

    def _avoid_double_descent(self, refitted: list[FittedMember], task: Task) -> None:
        """Put the mean of the fold models in place of a refit that may be far worse."""
        n_rows = len(self.y) if self.weights is None else np.count_nonzero(self.weights)
        risky = [m for m in refitted if is_near_interpolation(m.model, int(n_rows))]
        self._fit([], risky, risky, task.aside())

    def _validates_itself(self, member: FittedMember) -> bool:
        is_able = member.learns and getattr(member.model, "store_cv_predictions", False)
        return bool(is_able) and self.is_k_fold and self.stack.refit

    def _take_own_columns(self, member: FittedMember) -> bool:
        """Tell whether they are those that the folds would give, for every row."""
        own = member.model.cv_predictions_.reshape(len(self.y), -1)
        member.columns = own[:, 1:] if member.n_classes == 2 else own
        is_alike = member.method == ("predict_proba" if member.n_classes else "predict")
        has_all_classes = member.n_classes in (0, own.shape[1])
        return is_alike and has_all_classes and not np.isnan(own).any()

    def _stops_early(self, member: FittedMember) -> bool:
        """Tell whether a member stops early on each fold, and so has no refit."""
        if not (member.learns and can_stop_early(member.model)):
            return False
        if self.stack.early_stopping or not hasattr(member.model, "averages_folds"):
            return self.stack.early_stopping
        # In a time series, only a refit sees every row.
        seen = [self.splits[i][0] for i in _current_folds(self.splits)]
        n_seen = len(np.unique(np.concatenate(seen)))
        return n_seen == len(self.y) or not self.stack.refit

    def _fit(
        self,
        whole: list[FittedMember],
        folded: list[FittedMember],
        averaged: list[FittedMember],
        task: Task,
    ) -> None:
        """Fit some members on all rows, and some on the folds, which some keep."""

        def job(member: FittedMember, split: Split | None, occasion: str) -> Job:
            own = self.params[member.name], self.caches[member.name]
            keeps_model = split is None or member in averaged
            stops = member in stopping
            return Job(member, *own, split, occasion, keeps_model, stops, self.weights)

        stopping = list(filter(self._stops_early, averaged))
        # The refits are the longest jobs, so they go first.
        jobs = [job(member, None, "on all rows") for member in whole]
        jobs += [
            job(member, split, f"on fold {fold} of {len(self.splits)}")
            for member in folded
            for fold, split in enumerate(self.splits, 1)
        ]
        fits = self._run(jobs, task) if jobs else {}
        order = np.concatenate([test for _, test in self.splits]).argsort(kind="stable")
        for member in (m for m in dict.fromkeys(whole + folded) if m.error is None):
            models, classes, seconds, columns = zip(*fits.pop(member.name), strict=True)
            member.numbers_labels = member.learns
            member.fit_time += sum(seconds)
            if member in folded:
                member.columns = np.concatenate(columns[-len(self.splits) :])[order]
            if member in whole + averaged:
                member.classes = classes[0]
                is_whole = member in whole
                member.model = models[0] if is_whole else self._average(member, models)

    def _run(self, jobs: list[Job], parent: Task) -> dict[str, list[Fit]]:
        task = parent.begin("members", len(jobs))
        is_live = task.is_watched and get_active_backend()[0].supports_return_generator
        form = "generator" if is_live else "list"
        parallel = Parallel(self.stack.n_jobs, return_as=form)
        run = delayed(Job.attempt if self.stack.on_error == "drop" else Job.__call__)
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
